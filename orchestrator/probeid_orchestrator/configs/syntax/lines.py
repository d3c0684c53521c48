"""Finds the line on which a key stands. The text has been parsed before, and its lines end in LF."""

import tomllib
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from probeid.model.values import Json, JsonPath
from probeid_orchestrator.configs.syntax.json_edits import members_of
from probeid_orchestrator.configs.syntax.jsonc import as_plain_json
from probeid_orchestrator.configs.syntax.yaml_nodes import root_of

LineFinder = Callable[[JsonPath], int]


def json_lines(text: str) -> LineFinder:
    plain = as_plain_json(text)
    members = cache(partial(members_of, plain))

    def line_of(keys: JsonPath) -> int:
        start = value_start = len(plain) - len(plain.lstrip())
        for key in keys:
            item = members(value_start)[key]
            start, value_start = item.start, item.value_start
        return plain.count("\n", 0, start) + 1

    return line_of


def toml_lines(text: str) -> LineFinder:
    """The parser keeps no positions, so each statement is parsed by itself. A key's first one counts."""
    found: dict[JsonPath, int] = {}
    table: JsonPath = ()
    for number, is_header, values in _statements(text.split("\n")):
        paths = list(_paths(values, () if is_header else table))
        if is_header:
            table = paths[-1]
        for path in paths:
            found.setdefault(path, number)
    return lambda keys: found.get(keys, 1)


def yaml_lines(text: str) -> LineFinder:
    root = root_of(text)
    return lambda keys: text.count("\n", 0, root.nearest(keys).first) + 1


def _statements(lines: Sequence[str]) -> Iterator[tuple[int, bool, Json]]:
    start = 0
    for end, line in enumerate(lines, 1):
        if end > start + 1 and not any(closer in line for closer in ("]", "}", '"""', "'''")):
            continue
        try:
            values = tomllib.loads("\n".join(lines[start:end]))
        except tomllib.TOMLDecodeError:
            continue  # The value goes on in the next line.
        yield start + 1, lines[start].lstrip().startswith("["), values
        start = end


def _paths(value: Json, keys: JsonPath) -> Iterator[JsonPath]:
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield (*keys, key)
        yield from _paths(inner, (*keys, key))
