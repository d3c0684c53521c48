"""Translates entries of OpenCode, Goose, Continue and Cline into the form that the rest share, and back.

Each dialect is known by keys that only it has, so a file may lie anywhere.
"""

from collections.abc import Mapping

from probeid.errors import UsageError
from probeid.model.values import JsonObject

_GOOSE = {"cmd": "command", "uri": "url", "envs": "env", "env_keys": "env_vars"}
_OPENCODE = {"environment": "env"}
_IN_TRANSPORT = ("type", "command", "args", "cwd", "env", "url", "headers")


def is_goose(entry: JsonObject) -> bool:
    return bool(entry.keys() & {"cmd", "uri"}) and not entry.keys() & {"command", "url"}


def is_opencode(entry: JsonObject) -> bool:
    return isinstance(entry.get("command"), list) or entry.get("type") == "remote"


def in_common_form(entry: JsonObject) -> JsonObject:
    if _is_nested(entry):
        return replacing(entry, {"transport": entry["transport"]})
    if is_goose(entry):
        return _renamed(entry, _GOOSE)
    if is_opencode(entry):
        words = entry.get("command")
        if not isinstance(words, list) or not words:
            return _renamed(replacing(entry, {"command": {}}), _OPENCODE)
        command = {"command": words[0], "args": [*words[1:], *_listed(entry.get("args"))]}
        return _renamed(replacing(entry, {"args": {}, "command": command}), _OPENCODE)
    return _from_continue(entry)


def in_form_of(written: JsonObject, common: JsonObject) -> JsonObject:
    """`common`, spelled as the client of `written` reads it."""
    if _is_nested(written):
        inside = {key: common[key] for key in common if key in _IN_TRANSPORT or key in written["transport"]}
        first = next(iter(inside))
        return replacing(common, {key: {} for key in inside} | {first: {"transport": inside}})
    if is_goose(written):
        required: JsonObject = {"args": []} if "command" in common and "args" not in common else {}
        return _renamed(common | required, _reversed(_GOOSE))
    if is_opencode(written):
        members: dict[str, JsonObject] = {"args": {}}
        if "command" in common:
            words = [common["command"], *common.get("args", ())]
            members |= {"command": {"command": words}, "type": {"type": "local"}}
        return _renamed(replacing(common, members), _reversed(_OPENCODE))
    return _to_continue(common)


def replacing(entry: JsonObject, replacements: Mapping[str, JsonObject]) -> JsonObject:
    """Each replaced member gives its place to any number of others."""
    result: JsonObject = {}
    for key, value in entry.items():
        result |= replacements.get(key, {key: value})
    return result


def _is_nested(entry: JsonObject) -> bool:
    """As Cline's command line writes it, and Continue did at first."""
    return isinstance(transport := entry.get("transport"), dict) and bool(
        transport.keys() & {"command", "url"}
    )


def _from_continue(entry: JsonObject) -> JsonObject:
    """What the headers were taken from stays as `True`, so that they can be put back."""
    options, key = entry.get("requestOptions"), entry.get("apiKey")
    if "url" not in entry or "headers" in entry:
        return entry
    headers: JsonObject = {}
    if isinstance(options, dict) and isinstance(options.get("headers"), dict) and options["headers"]:
        headers |= options["headers"]
        entry = entry | {"requestOptions": options | {"headers": True}}
    if isinstance(key, str) and key:
        headers["Authorization"] = f"Bearer {key}"
        entry = entry | {"apiKey": True}
    return entry | {"headers": headers} if headers else entry


def _to_continue(common: JsonObject) -> JsonObject:
    options = common.get("requestOptions")
    in_options = isinstance(options, dict) and options.get("headers") is True
    if not in_options and common.get("apiKey") is not True:
        return common
    headers, members = dict(common.get("headers", {})), dict[str, JsonObject](headers={})
    if common.get("apiKey") is True:
        is_key = headers.get("Authorization", "").startswith("Bearer ")
        members["apiKey"] = {"apiKey": headers.pop("Authorization").removeprefix("Bearer ")} if is_key else {}
    if in_options or headers:
        common = common | {"requestOptions": (options or {}) | {"headers": headers}}
    return replacing(common, members)


def _listed(arguments: object) -> list[object]:
    if arguments is not None and not isinstance(arguments, list):
        raise UsageError("`args` must be a list of strings.")
    return arguments or []


def _renamed(entry: JsonObject, names: Mapping[str, str]) -> JsonObject:
    return {names.get(key, key): value for key, value in entry.items()}


def _reversed(names: Mapping[str, str]) -> dict[str, str]:
    return {new: old for old, new in names.items()}
