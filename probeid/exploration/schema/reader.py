"""Reads a JSON Schema that may be wrong or hostile. Only local references are followed."""

import math
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from probeid import limits
from probeid.model.values import Json, JsonObject

TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")

_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_KEYWORD_TYPES: dict[str, Any] = {
    **dict.fromkeys((*_LOWER_BOUNDS, *_UPPER_BOUNDS, "multipleOf"), int | float),
    **dict.fromkeys(("description", "title", "format", "pattern", "$ref", "contentEncoding"), str),
    **dict.fromkeys(("enum", "required", "examples", "allOf", "anyOf", "oneOf", "prefixItems"), list),
    **dict.fromkeys(("properties", "patternProperties", "dependentRequired"), dict),
}
_IMPLYING_KEYWORDS = {
    "object": ("properties", "required", "additionalProperties", "patternProperties"),
    "array": ("items", "prefixItems", "minItems"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    "string": ("pattern", "format", "minLength", "maxLength"),
}
_PYTHON_TYPES = dict(zip((str, float, int, bool, list, dict, type(None)), TYPES, strict=True))


def type_of(value: Json) -> str:
    return _PYTHON_TYPES.get(type(value), "null")


def is_name(name: Json) -> bool:
    """Whether a probe may have a field of that name."""
    return isinstance(name, str) and len(name) <= limits.PROBE_NAME_CHARACTERS


def resolve(root: Json, reference: str) -> Json:
    """What a `$ref` points to. One that is remote or leads nowhere allows anything."""
    if reference != "#" and not reference.startswith("#/"):
        return {}
    target = root
    for part in unquote(reference).split("/")[1:]:
        key = part.replace("~1", "/").replace("~0", "~")
        try:
            target = target[int(key) if isinstance(target, list) else key]
        except (LookupError, TypeError, ValueError):
            return {}
    return target


class Reader:
    """Reads the parts of one schema, for only so long: references can make a small one endless."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._steps_left = limits.SCHEMA_READ_STEPS

    def flatten(self, *schemas: Json) -> JsonObject:
        """One schema for them all, with well-typed keywords, `type` a list, and no `$ref` or `allOf`."""
        flat: JsonObject = {}
        waiting = list(schemas)
        for _ in range(limits.SCHEMA_MERGES):
            if not waiting or self._steps_left <= 0:
                break
            part = _well_typed(waiting.pop(0))
            if "$ref" in part:
                waiting.append(resolve(self._root, part.pop("$ref")))
            waiting += part.pop("allOf", [])[: limits.SCHEMA_MERGES]
            for keyword, value in part.items():
                if keyword not in flat:
                    flat[keyword] = value
                elif keyword in _MERGES:
                    flat[keyword] = _MERGES[keyword](flat[keyword], value)
                self._steps_left -= 1 + (len(value) if isinstance(value, list | dict) else 0)
            self._steps_left -= 1
        return flat


def types(flat: JsonObject) -> list[str]:
    """Empty if the schema does not say."""
    implied = [name for name, words in _IMPLYING_KEYWORDS.items() if any(word in flat for word in words)]
    return flat.get("type") or implied[:1]


def _well_typed(schema: Json) -> JsonObject:
    if not isinstance(schema, dict):
        return {}
    part = {key: value for key, value in schema.items() if isinstance(value, _KEYWORD_TYPES.get(key, object))}
    for key in (*_LOWER_BOUNDS, *_UPPER_BOUNDS, "multipleOf"):
        if key in part and not abs(part[key]) < 1e300:
            del part[key]
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(part.get(exclusive), bool) and part.pop(exclusive) and bound in part:  # Draft 4.
            part[exclusive] = part.pop(bound)
    if isinstance(part.get("items"), list):  # Draft 7.
        part["prefixItems"], part["items"] = part["items"], part.get("additionalItems", {})
    if "const" in part:
        part["enum"] = [part.pop("const")]
    if "oneOf" in part:
        part.setdefault("anyOf", part.pop("oneOf"))
    if "required" in part:
        part["required"] = list(filter(is_name, part["required"]))
    named = part.pop("type", [])
    if known := [name for name in TYPES if name in (named if isinstance(named, list) else [named])]:
        part["type"] = known
    return part


def _common_types(first: list[str], second: list[str]) -> list[str]:
    def allows(names: list[str], name: str) -> bool:
        return name in names or (name == "integer" and "number" in names)

    return [name for name in TYPES if allows(first, name) and allows(second, name)] or first


def _common_multiple(first: float, second: float) -> float:
    both = math.lcm(first, second) if isinstance(first, int) and isinstance(second, int) else first
    return both if both <= limits.PROBE_INTEGER else first


def _both(first: Json, second: Json) -> Json:
    return {"allOf": [first, second]}


_MERGES: dict[str, Callable[[Any, Any], Json]] = {
    **dict.fromkeys(_LOWER_BOUNDS, max),
    **dict.fromkeys(_UPPER_BOUNDS, min),
    "type": _common_types,
    "items": _both,
    "required": lambda first, second: list(dict.fromkeys(first + second)),
    "multipleOf": _common_multiple,
    "enum": lambda a, b: [value for value in a[: limits.SCHEMA_FIELDS] if value in b] or a,
    "properties": lambda a, b: a | b | {name: _both(a[name], b[name]) for name in a.keys() & b.keys()},
}
