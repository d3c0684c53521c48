"""How the official SDKs spell one tool for the two protocol generations. No I/O.

Before 2026, structured output had to be an object, so any other value is wrapped in `{"result": ...}`.
"""

from probeid.model.values import Json, JsonObject

_WRAPPER = frozenset({"type", "properties", "required"})
_OF_THE_DOCUMENT = frozenset({"$schema", "$id", "$defs"})  # May have been lifted out of the wrapped schema.
_WRAPPED_ROOT = "#/properties/result"


def stateless_definitions(tool: JsonObject) -> list[JsonObject]:
    """What a definition from the handshake generation may become in the stateless one."""
    current = {key: value for key, value in tool.items() if key != "execution"}  # Tasks became an extension.
    unwrapped = _unwrapped(tool.get("outputSchema"))
    return [current] if unwrapped is None else [current, current | {"outputSchema": unwrapped}]


def handshake_result(result: JsonObject) -> JsonObject:
    """A result from the stateless generation, with its structured content wrapped."""
    if "structuredContent" not in result:
        return result
    return result | {"structuredContent": {"result": result["structuredContent"]}}


def _unwrapped(schema: Json) -> JsonObject | None:
    if not isinstance(schema, dict) or schema.keys() - _OF_THE_DOCUMENT != _WRAPPER:
        return None
    properties = schema["properties"]
    inner = properties.get("result") if isinstance(properties, dict) and len(properties) == 1 else None
    if not isinstance(inner, dict) or inner.get("type") == "object":
        return None
    lifted = {key: value for key, value in schema.items() if key in _OF_THE_DOCUMENT}
    return lifted | {key: _repointed(value, key) for key, value in inner.items()}


def _repointed(value: Json, key: str = "") -> Json:
    """With references that start from the wrapped schema, and no longer from its wrapper."""
    if isinstance(value, dict):
        return {name: _repointed(child, name) for name, child in value.items()}
    if isinstance(value, list):
        return [_repointed(child) for child in value]
    if key in ("$ref", "$dynamicRef") and isinstance(value, str) and value.startswith(_WRAPPED_ROOT):
        return "#" + value.removeprefix(_WRAPPED_ROOT)
    return value
