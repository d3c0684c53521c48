"""Grows a shape from what a hook saw the server read of a reply.

A hook reports lines of `[route, path, use, detail]`. It knows a reply by the route's number, which
`marked` spells in white space after the opening bracket.
"""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import msgspec

from probeid.model.values import Json, JsonPath
from probeid.upstream.shapes import names
from probeid.upstream.shapes.shape import Kind, Shape

_MARK_BITS = 12
_STAND_IN_CLASS = "_Blank"
_LITERAL = r"""(?:"[^"\\\n]{0,60}"|'[^'\\\n]{0,60}'|-?\d{1,9}\b)"""
_LITERALS = rf"[\[({{]\s*((?:{_LITERAL}\s*,?\s*){{1,12}})[\])}}]"
# The rest of `["name"]` or `.get("name", "")`, and a change of case.
_AFTER_NAME = r"""(?:["'][^()\[\]\n]{0,20}[\])])?(?:\??\.\w*[cC]ase\(\)|\.lower\(\))?"""
_SOURCE_CHARACTERS = 4_000
_CASES_CHARACTERS = 600
_KINDS: dict[str, Kind] = {
    "object": "object",
    "array": "array",
    "string": "string",
    "number": "number",
    "integer": "integer",
    "boolean": "boolean",
}
_HINT_ORDER = (None, "boolean", "integer", "number", "string", "object", "array")  # The later one wins.


class Read(NamedTuple):
    """One thing that a server did with one place of a reply."""

    route: int
    path: tuple[str | int, ...] | None
    use: str
    detail: Json = None


def marked(body: str, route: int) -> str:
    bits = f"{route:0{_MARK_BITS}b}".replace("0", " ").replace("1", "\t")
    return f"{body[:1]}\r{bits}\r{body[1:]}"


def parse_reads(report: bytes) -> Iterator[Read]:
    for line in report.splitlines():
        with suppress(ValueError, RecursionError):  # The last may be half written.
            yield msgspec.convert(json.loads(line), Read)


def apply_reads(shape: Shape, reads: list[Read]) -> None:
    """`reads` are those of this shape's route."""
    methods = {read.path for read in reads if read.use == "called"}
    for _, path, use, detail in reads:
        if path is None or use == "issue" or path in methods:
            continue
        if (
            _is_within_stand_in(shape, path[:-1] if use == "read" else path)
            or (place := shape.at(path)) is None
        ):
            continue
        if use in ("array", "iterated") and names.are_failures(place.fields):
            place.kind, place.fields = "array", {}  # It is an object only when something went wrong.
        name = next((key for key in reversed(path) if isinstance(key, str)), "")
        if use == "read" and isinstance(detail, str):
            kinds, values = _read_source(name, detail[:_SOURCE_CHARACTERS])
            _suggest(place, *kinds)
            place.offer(*values)
        elif use == "schema":
            place.add_schema(detail)
        elif use == "compared":
            place.offer(detail)
        elif use == "enumerated":
            place.is_enumerated = True
        elif use in _KINDS:
            place.settle(_KINDS[use])
        else:
            _suggest(place, _suggested(use, detail, name))


def settle_rejected(shape: Shape, path: JsonPath, error: str) -> None:
    """Python's error gives the type that it met, but not the place. That is `path`, which was read last."""
    if _STAND_IN_CLASS in error:  # Compiled functions take no stand-in for text.
        kind: Kind = "string"
    elif "string indices must be" in error and names.is_passed_on(str(path[-1])):
        kind = "object"
    else:
        return  # Looking the place up would make it, though it may be a method's name.
    if place := shape.at(path):
        place.settle(kind)


def _is_within_stand_in(shape: Shape, path: JsonPath) -> bool:
    """What a library does with the stand-in for an address, or a handler with an error, is no guide."""
    place: Shape | None = shape
    for key in path:
        place = place and (place.item if isinstance(key, int) else place.fields.get(key))
        is_skipped = isinstance(key, str) and (names.is_passed_on(key) or names.role_of(key) == "failure")
        if is_skipped and not (place and place.kind):
            return True
    return False


def _suggested(use: str, detail: Json, name: str) -> Kind | None:
    guess = names.kind_of(name)
    if names.is_scalar(name) and detail not in ("string", "integer"):
        return None
    if use == "numeric":  # Dates are compared and subtracted too.
        return "number" if guess == "number" else "integer"
    if use == "iterated" or (use == "sized" and (guess == "array" or not name)):
        return "array"
    return _KINDS.get(detail) if use == "hint" and isinstance(detail, str) else None


def _suggest(place: Shape, *kinds: Kind | None) -> None:
    place.hint = max((place.hint, *kinds), key=_HINT_ORDER.index)


@lru_cache(maxsize=8192)
def _read_source(name: str, source: str) -> tuple[list[Kind | None], list[Json]]:
    """The kinds and values that it is tested for. JavaScript cannot be made to report a comparison."""
    if len(name) < 2 or name not in source:
        return [], []
    field = rf"(?<![\w$]){re.escape(name)}{_AFTER_NAME}"
    tests = re.findall(rf"""typeof\s+[\w$.?]*{field}\s*[!=]==?\s*["'](\w+)""", source)
    kinds = [
        _KINDS.get(kind)
        for kind in tests + ["array"] * bool(re.search(rf"isArray\([\w$.?]*{field}\)", source))
    ]
    source = re.sub(r"typeof\s+[\w$.?]+|[\"']\w+[\"']\s*[!=]==?\s*typeof", "", source)
    found = [
        *re.findall(rf"{field}\s*[!=]==?\s*({_LITERAL})", source),
        *re.findall(rf"({_LITERAL})\s*[!=]==?\s*[\w$.?]{{0,60}}{field}(?![\w$.])", source),
        *re.findall(rf"{field}\s+(?:not\s+)?in\s+{_LITERALS}", source),
        *re.findall(rf"{_LITERALS}\.(?:includes|has)\([\w$.?(]{{0,60}}{field}(?![\w$.])", source),
    ]
    for switch in re.finditer(rf"switch\s*\([\w$.?]*{field}\)|match [\w.\[(\"']*{field}:", source):
        found += re.findall(rf"case\s*({_LITERAL})", source[switch.end() :][:_CASES_CHARACTERS])
    values = []
    for literal in re.findall(_LITERAL, " ".join(found)):
        with suppress(ValueError, SyntaxError):
            values.append(ast.literal_eval(literal))
    return kinds, [value for value in values if value != ""]
