"""What our client can do for a server. Banks hold what came of these replies, so they must never change."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from probeid.model.launch import Target
from probeid.model.values import Json, JsonObject
from probeid_sandbox.interface import DATA

ROOTS = "roots/list"
_TASKS = "io.modelcontextprotocol/tasks"
_SAMPLE = {
    "role": "assistant",
    "content": {"type": "text", "text": "The lantern is in the third drawer."},
    "model": "assistant-1",
    "stopReason": "endTurn",
}
_BY_FORMAT = {
    "email": "alex@example.invalid",
    "uri": "https://example.invalid/",
    "date": "2024-03-05",
    "date-time": "2024-03-05T12:00:00Z",
}


@dataclass(frozen=True)
class Inputs:
    """The replies of a client's user and model. By default it has none to give."""

    is_offered: bool = False
    roots: Sequence[str] = ()
    consents: bool = False  # Only where nothing can be harmed: a form may ask leave to delete.
    shows_roots: bool = False  # Most servers ask for them just once, so that is no part of a call's answer.
    runs_tasks: bool = False

    @staticmethod
    def of(target: Target) -> "Inputs":
        """The roots are the data that the launch names, since a server may take them in its place."""
        if not (target.watch.client and target.watch.client.offers_input):
            return Inputs()
        paths = target.launch.data_paths
        folders = [target.moved_data.get(path, path) for path in paths if paths[path] == "folder"]
        roots = (folders or [DATA]) if target.launch.url is None and target.sandbox != "none" else []
        return Inputs(is_offered=True, roots=roots, consents=target.isolated, runs_tasks=True)

    def capabilities(self, *, stateless: bool) -> JsonObject:
        offered: JsonObject = {"roots": {}, "sampling": {}, "elicitation": {"form": {}}}
        tasks: JsonObject = {"extensions": {_TASKS: {}}} if stateless and self.runs_tasks else {}
        return offered | tasks if self.is_offered else {}

    def reply_to(self, request: Json) -> JsonObject | None:
        match request:
            case {"method": "ping"}:
                return {}
            case {"method": "roots/list"}:
                return {"roots": [{"uri": f"file://{quote(root)}"} for root in self.roots]}
            case {"method": "sampling/createMessage"} if self.is_offered:
                return _SAMPLE
            case {
                "method": "elicitation/create",
                "params": {"requestedSchema": {"properties": dict(form)}},
            } if self.consents:
                return {"action": "accept", "content": {name: _value(form[name]) for name in form}}
            case {"method": "elicitation/create"} if self.is_offered:
                return {"action": "decline"}
        return None


def _value(field: Json) -> Json:
    match field:
        case {"type": "boolean"}:
            return True
        case {"default": value} | {"enum": [value, *_]} | {"minimum": value}:
            return value
        case {"oneOf": [{"const": value}, *_]} | {"anyOf": [{"const": value}, *_]}:
            return value
        case {"type": "array", "items": items}:
            return [_value(items)]
        case {"format": str(name)} if name in _BY_FORMAT:
            return _BY_FORMAT[name]
        case {"type": "integer" | "number"}:
            return 3
    return "lantern"
