"""Checks values against a server's schema, in bounded time and without fetching anything."""

import math
import re
from collections.abc import Iterator
from itertools import islice

import jsonschema_rs

from probeid import limits
from probeid.exploration.schema.reader import resolve
from probeid.model.values import Json, JsonObject, leaves

_SAME_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_SAME_VALUE_MAPS = ("dependentSchemas", "dependencies")
_INNER_VALUE = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
)
_INNER_VALUE_MAPS = ("properties", "patternProperties")
_UNFOLLOWED = ("$dynamicRef", "$recursiveRef", "$id")
_MAY_BACKTRACK = re.compile(r"\(\?(?:[=!>]|<[=!])|\\[1-9k]")  # Other patterns are matched in linear time.


class Validity:
    """Checks values against one schema. If it cannot be compiled, or could take too long, all values pass."""

    def __init__(self, schema: Json) -> None:
        self._validator = None
        try:
            if not _is_small(schema):
                return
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


def _is_small(schema: Json) -> bool:
    """Whether compiling it is cheap."""
    found = list(islice(leaves(schema), limits.SCHEMA_CHECK_VALUES + 1))
    patterns = {path: str(value) for path, value in found if path[-1:] == ("pattern",)}
    for path, _ in found:
        keyed = (at + 1 for at, key in enumerate(path[:-1]) if key == "patternProperties")
        patterns |= {path[: at + 1]: str(path[at]) for at in keyed}
    return (
        len(found) <= limits.SCHEMA_CHECK_VALUES
        and sum(path[-1:] == ("$ref",) for path, _ in found) <= limits.SCHEMA_CHECK_REFERENCES
        and len(patterns) <= limits.SCHEMA_CHECK_PATTERNS
        and all(len(pattern) <= limits.PROBE_CHARACTERS for pattern in patterns.values())
    )


def _local(root: Json, node: Json) -> Json:
    """A copy with only those references that `resolve` follows, so that `_Cost` sees all there is."""
    if isinstance(node, list):
        return [_local(root, child) for child in node]
    if not isinstance(node, dict):
        return node
    dropped = [key for key in _UNFOLLOWED if isinstance(node.get(key), str)]
    if isinstance(node.get("$ref"), str) and resolve(root, node["$ref"]) == {}:
        dropped.append("$ref")
    return {key: _local(root, child) for key, child in node.items() if key not in dropped}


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
            alike = sum(self.of(part, levels) for part in same)
            self._known[key] = _own_cost(node) + alike + max(named, default=0) + sum(others)
        return self._known[key]


def _own_cost(node: JsonObject) -> int:
    keyed = node.get("patternProperties")
    patterns = [node.get("pattern"), *(keyed if isinstance(keyed, dict) else ())]
    slow = sum(isinstance(each, str) and bool(_MAY_BACKTRACK.search(each)) for each in patterns)
    return 1 + slow * limits.PATTERN_BACKTRACKS


def _parts(node: Json, keywords: tuple[str, ...], maps: tuple[str, ...]) -> Iterator[Json]:
    for keyword in keywords:
        if keyword in node:
            yield from node[keyword] if isinstance(node[keyword], list) else [node[keyword]]
    for keyword in maps:
        if isinstance(node.get(keyword), dict):
            yield from node[keyword].values()
