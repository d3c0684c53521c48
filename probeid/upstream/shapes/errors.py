"""Mends a shape from why the server threw. Error text needs no hook, so this serves any language."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from probeid.model.values import Json, JsonObject, JsonPath
from probeid.upstream.shapes.names import kind_of
from probeid.upstream.shapes.shape import UNBOUNDED, Bounds, Kind, Shape

_KIND_WORDS: dict[Kind, str] = {
    "array": r"array|list|tuple|set|sequence|\[\].*",
    "object": r"object|record|dict|model|map|struct|dataclass",
    "integer": r"u?int\w*|[iu]\d+",
    "number": r"number|float\d*|decimal|f\d\d",
    "boolean": r"bool(ean)?",
    "null": r"null|none",
    "string": r"str(ing)?|datetime|date|url|uuid",
}
_PYDANTIC = re.compile(r"^([\w.@-]+)\n +(.*?) \[type=(\w+)", re.MULTILINE)
_GO = re.compile(r"cannot unmarshal \w+ into Go (?:struct field \w*\.([\w.]+)|value) of type (\S+)")
_MISSING = re.compile(
    r"(?:KeyError:?|missing (?:field|key)|: ) ?['\"`]([\w@-]{1,60})['\"`](?:$|\s+at line)|^'([\w@-]{1,60})'$",
    re.M,
)
_WRONG_TYPE: dict[Kind, re.Pattern[str]] = {
    "array": re.compile(
        r"(\w+)\??\.(?:map|forEach|filter|find|flatMap|reduce|join) is not a|(\w+) is not iterable"
    ),
    "string": re.compile(r"(\w+)\??\.(?:split|trim|replace|to\w+Case|substring|startsWith) is not a"),
    "number": re.compile(r"(\w+)\??\.toFixed is not a"),
}
# These name no field, so they are put down to the one that was added last.
_NOT_AN_OBJECT = re.compile(
    r"string indices must be"
    r"|'(?:str|int|float)' object (?:has no attribute '(?:get|items)'|is not subscriptable)"
)
_LIST_FOR_OBJECT = re.compile(r"list indices must be|'list' object has no attribute '(?:get|items)'")
_NOT_A_NUMBER = re.compile(
    r"could not convert string to float|Unknown format code 'f'|invalid literal for int"
)


class Complaint(NamedTuple):
    """What a validator or an exception says of one place. Its path may start anywhere in the reply."""

    path: JsonPath
    kind: Kind | None = None
    options: Sequence[Json] = ()
    format: str = ""
    bounds: Bounds = UNBOUNDED
    is_inclusive: bool = True
    length: Bounds = UNBOUNDED
    is_forbidden: bool = False
    overrides: bool = False  # The server failed on the kind that was there.


class _Issue(msgspec.Struct):
    """What zod 3 or 4 says of one place."""

    code: str
    path: list[str | int] = []
    expected: Json = None
    keys: list[str] = []
    options: list[Json] = []
    values: list[Json] = []
    type: Json = None
    origin: Json = None
    minimum: float | None = None
    maximum: float | None = None
    inclusive: bool = True
    validation: Json = None
    format: Json = None


def zod_complaints(found: JsonObject) -> Iterator[Complaint]:
    try:
        issue = msgspec.convert(found, _Issue)
    except msgspec.ValidationError:
        return
    path = tuple(key if isinstance(key, str) else 0 for key in issue.path)
    code, expected = issue.code, issue.expected
    if code == "invalid_type" and isinstance(expected, str) and "'" in expected:
        yield Complaint(path, options=re.findall(r"'([^']*)'", expected))
    elif code == "invalid_type":
        yield Complaint(path, _kind_named(str(expected)))
    elif code == "unrecognized_keys":
        yield from (Complaint((*path, key), is_forbidden=True) for key in issue.keys)
    elif code in ("too_small", "too_big"):
        kind, bounds = _kind_named(str(issue.type or issue.origin)), (issue.minimum, issue.maximum)
        if kind in ("array", "string"):
            yield Complaint(path, kind, length=bounds)
        else:
            yield Complaint(path, bounds=bounds, is_inclusive=issue.inclusive)
    elif options := issue.options or issue.values or [expected] * (code == "invalid_literal"):
        yield Complaint(path, options=options)
    elif isinstance(format := issue.validation or issue.format, str):
        yield Complaint(path, "string", format=format)


def complaints_in(text: str, shapes: Sequence[Shape], *, traced: bool) -> Iterator[Complaint]:
    """Where a hook has `traced` the reads no key is missing, so a vague error is about something else."""
    for start in re.finditer(r"\[\s*\{", text):
        with suppress(ValueError, RecursionError):
            for issue in json.JSONDecoder().raw_decode(text, start.start())[0]:
                yield from zod_complaints(issue)
    for place, words, code in _PYDANTIC.findall(text):
        path = tuple(0 if key.isdecimal() else key for key in place.split("."))
        word = code.partition("_")[0]
        options = re.findall(r"'([^']*)'", words) if word in ("enum", "literal") else []
        format = word if word in ("datetime", "date", "url", "uuid") else ""
        yield Complaint(
            path, _kind_named(word), options, format, is_forbidden=word == "extra", overrides=True
        )
    for place, kind_name in _GO.findall(text):
        yield Complaint(
            tuple(filter(None, place.split("."))), _kind_named(kind_name) or "object", overrides=True
        )
    for kind, pattern in _WRONG_TYPE.items():
        yield from (Complaint(("".join(m.groups("")),), kind, overrides=True) for m in pattern.finditer(text))
    if not traced:
        yield from _unplaced(text, shapes)


def _unplaced(text: str, shapes: Sequence[Shape]) -> Iterator[Complaint]:
    places = [each for shape in shapes[-1:] for each in shape.walk()]
    for found in _MISSING.finditer(text):
        name = "".join(found.groups(""))
        lacking = [path for path, place in places if _may_hold(place, path) and name not in place.fields]
        yield from (Complaint((*path, name)) for path in lacking)
    unknown = [path for path, place in _newest(places) if path and not place.kind]
    if _NOT_A_NUMBER.search(text):
        yield from (Complaint(path, "number") for path in unknown)
    if _LIST_FOR_OBJECT.search(text):
        yield from (Complaint(path, "object") for path in unknown)
    if _NOT_AN_OBJECT.search(text):
        for path, place in _newest(places):
            # A loop over an object gives its keys, so one that fails so should have been a list.
            is_list = not path or place.kind == "object" or kind_of(str(path[-1])) == "array"
            yield Complaint((*path, 0) if is_list else path, "object")


def _newest(places: Sequence[tuple[JsonPath, Shape]]) -> list[tuple[JsonPath, Shape]]:
    """A missing key is added to every object, so the last one may stand in several places."""
    bare = [
        (path, place)
        for path, place in places
        if place.kind in (None, "object") and not place.fields and path[-1:] != (0,)
    ]
    return sorted((each for each in bare if each[0][-1:] == bare[-1][0][-1:]), key=lambda each: len(each[0]))


def _may_hold(place: Shape, path: JsonPath) -> bool:
    return place.kind == "object" or (place.kind is None and not path)


def mend(shapes: Sequence[Shape], complaint: Complaint) -> None:
    """`shapes` are those of the replies that the call got, in order."""
    place = _place_of(shapes, complaint.path)
    if place is None:
        return
    if complaint.is_forbidden:
        place.is_present = False
        return
    place.is_required = True
    if (place.fields and complaint.kind != "array") or (
        place.options and complaint.kind in ("object", "array")
    ):
        return  # Another branch of a union, or a complaint about the call's arguments.
    if complaint.kind and complaint.overrides and not place.item:
        place.kind, place.fields = complaint.kind, place.fields if complaint.kind == "object" else {}
    elif complaint.kind:
        place.settle(complaint.kind)
    if complaint.options and not place.is_closed:
        place.options, place.is_closed = [], True
        place.offer(*complaint.options)
    place.format = complaint.format or place.format
    place.limit(*complaint.bounds, inclusive=complaint.is_inclusive)
    if place.kind == complaint.kind:
        place.limit_length(*complaint.length)


def _place_of(shapes: Sequence[Shape], path: JsonPath) -> Shape | None:
    """Of the places whose path ends so, the least known, and then the highest in the latest reply."""
    for known in (path, path[:-1]):
        found = [
            (known == path and bool(place.kind), len(whole), -order, place)
            for order, shape in enumerate(shapes)
            for whole, place in shape.walk()
            if whole[len(whole) - len(known) :] == known
        ]
        if found:
            return min(found, key=lambda each: each[:3])[3].at(path[len(known) :])
    return shapes[-1].at(path) if shapes else None


def _kind_named(word: str) -> Kind | None:
    return next((kind for kind, pattern in _KIND_WORDS.items() if re.fullmatch(pattern, word.lower())), None)
