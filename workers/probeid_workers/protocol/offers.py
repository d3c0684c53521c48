"""Lists a server's prompts, resources and templates, and makes a request out of a call to one."""

from contextlib import suppress

from probeid import limits
from probeid.model import offers
from probeid.model.values import JsonObject
from probeid_workers.protocol.session import RejectedError, Session

_TRIES = 3  # A list that fails is taken for empty, and one passing failure must not cause that.


def list_offers(session: Session, seconds: float) -> tuple[list[JsonObject], list[str]]:
    """Their definitions, and the URIs of some resources. Clients ask only for what a server declares."""

    def listed(capability: str, method: str, key: str) -> list[JsonObject]:
        for _ in range(_TRIES if session.declared(capability) is not None else 0):
            with suppress(RejectedError):
                return [one for one in session.list_all(method, key, seconds) if isinstance(one, dict)]
        return []

    prompts = listed("prompts", "prompts/list", "prompts")
    templates = listed("resources", "resources/templates/list", "resourceTemplates")
    uris = [str(one.get("uri")) for one in listed("resources", offers.LIST_RESOURCES, "resources")]
    definitions = [
        *(offers.as_definition(offers.PROMPT, one) for one in prompts),
        *(offers.as_definition(offers.TEMPLATE, one) for one in templates),
        *(offers.RESOURCES if uris else ()),
    ]
    return definitions, uris[: limits.PROBED_RESOURCES]


def call_offer(session: Session, name: str, arguments: JsonObject, seconds: float) -> JsonObject:
    if name == offers.LIST_RESOURCES:
        return {"resources": session.list_all(name, "resources", seconds)}
    if name.startswith(offers.PROMPT):
        return session.call(
            "prompts/get", {"name": name.removeprefix(offers.PROMPT), "arguments": arguments}, seconds
        )
    if name.startswith(offers.TEMPLATE):
        from uritemplate import expand  # Few servers have templates.

        values = {key: str(value).encode(errors="replace").decode() for key, value in arguments.items()}
        with suppress(ValueError):  # The server then rejects a request with no URI.
            arguments = {"uri": expand(name.removeprefix(offers.TEMPLATE), dict(values))}
    return session.call(offers.READ_RESOURCE, arguments, seconds)
