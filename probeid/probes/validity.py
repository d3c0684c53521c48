"""Checks values against a server's schema, in bounded time and without fetching anything."""

import math
from collections.abc import Iterator

import jsonschema_rs

from probeid import limits
from probeid.probes.schema import resolve
from probeid.values import Json

_SAME_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_SAME_VALUE_MAPS = ("dependentSchemas", "dependencies")
_INNER_VALUE = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
)
_INNER_VALUE_MAPS = ("properties", "patternProperties")
_UNFOLLOWED = ("$dynamicRef", "$recursiveRef", "$id")


class Validity:
    """Where the schema cannot be compiled, or could take too long to apply, every value passes."""

    def __init__(self, schema: Json) -> None:
        self._validator = None
        try:
            local = _local(schema, schema)
            if _Cost(local).of(local, limits.PROBE_LEVELS) <= limits.SCHEMA_CHECK_STEPS:
                self._validator = jsonschema_rs.validator_for(
                    local,
                    offline=True,
                    validate_formats=False,
                    pattern_options=jsonschema_rs.FancyRegexOptions(
                        backtrack_limit=limits.PATTERN_BACKTRACKS, size_limit=limits.PATTERN_BYTES
                    ),
                )
        except (ValueError, RecursionError, jsonschema_rs.ReferencingError):
            pass

    def allows(self, value: Json) -> bool:
        try:
            return self._validator is None or self._validator.is_valid(value)
        except ValueError:
            return False


def _local(root: Json, node: Json) -> Json:
    """A copy with only those references that `resolve` follows, so that `_Cost` sees all there is."""
    if isinstance(node, list):
        return [_local(root, child) for child in node]
    if not isinstance(node, dict):
        return node
    return {
        key: _local(root, child)
        for key, child in node.items()
        if not (
            isinstance(child, str) and (key in _UNFOLLOWED or (key == "$ref" and resolve(root, child) == {}))
        )
    }


class _Cost:
    """The most subschemas that apply along one path into a value. References can make that exponential."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._known: dict[tuple[int, int], float] = {}

    def of(self, node: Json, levels: int) -> float:
        if not isinstance(node, dict) or levels < 0:
            return 1
        key = (id(node), levels)
        if key not in self._known:
            self._known[key] = math.inf  # Met again before it is known, it refers to itself without end.
            same = list(_parts(node, _SAME_VALUE, _SAME_VALUE_MAPS))
            if isinstance(node.get("$ref"), str):
                same.append(resolve(self._root, node["$ref"]))
            named = (self.of(part, levels - 1) for part in _parts(node, (), _INNER_VALUE_MAPS[:1]))
            others = (self.of(part, levels - 1) for part in _parts(node, _INNER_VALUE, _INNER_VALUE_MAPS[1:]))
            self._known[key] = (
                1 + sum(self.of(part, levels) for part in same) + max(named, default=0) + sum(others)
            )
        return self._known[key]


def _parts(node: Json, keywords: tuple[str, ...], maps: tuple[str, ...]) -> Iterator[Json]:
    for keyword in keywords:
        if keyword in node:
            yield from node[keyword] if isinstance(node[keyword], list) else [node[keyword]]
    for keyword in maps:
        if isinstance(node.get(keyword), dict):
            yield from node[keyword].values()
