"""The values of one parameter that are each worth a call: what its schema lists, and what the code names."""

import math
from collections.abc import Iterator
from random import Random

from probeid import limits
from probeid.code.literals.index import CodeLiteral
from probeid.exploration.arguments import patterns
from probeid.exploration.arguments.builder import Length, Level, Presence
from probeid.exploration.arguments.numbers import is_wait
from probeid.exploration.knowledge.draft import Draft, Place
from probeid.exploration.knowledge.slot import Slot
from probeid.model.values import Json, JsonPath, value_at

_LONGEST_LIST = 128
_PATTERN_SAMPLES = (0, 2, 6)  # How far a repeat runs on in each.
_FILLER = "probe text "
_INHERITED_KEY = "constructor"  # Every JavaScript object that serves as a table already has it.


def choices(place: Place) -> Iterator[Level]:
    """The cases that a schema names. These are also tried in pairs."""
    if place.is_optional:
        yield from Presence
    for slot in _declared(place.slot):
        members = slot.schema.get("enum") or ([True, False] if slot.types == ["boolean"] else [])
        yield from (one for one in members[: limits.BRANCH_LITERALS] if not isinstance(one, dict | list))


def edges(place: Place) -> Iterator[Level]:
    if place.is_optional and not _declared(place.slot):
        yield True  # A field of no known type is often only tested for being set.
    for slot in _declared(place.slot):
        if "enum" in slot.schema or is_wait(slot):
            continue
        bounds = (slot.schema.get(key) for key in ("minimum", "maximum"))
        numbers = [
            0,
            -1,
            1,
            1.5,
            *(one for one in bounds if one is not None and abs(one) <= limits.LARGEST_EDGE),
        ]
        names = [_INHERITED_KEY] * slot.is_identifier
        yield from (one for one in (*numbers, "", *names, None) if slot.fits(one))
        if slot.types == ["array"]:
            yield from map(Length, range(int(slot.schema.get("minItems", 0)), 3))


def held(draft: Draft, path: JsonPath) -> Iterator[Level]:
    """Every level that the value at a place amounts to."""
    if path not in draft.filled:
        yield Presence.OMITTED
        return
    yield Presence.GIVEN
    value = value_at(draft.arguments, path)
    if isinstance(value, str | list):
        yield Length(len(value))
    if not isinstance(value, dict | list):
        yield value


def around(literal: CodeLiteral, slot: Slot, present: Json, rng: Random) -> list[Level]:
    """What would meet a literal in that place, and just miss it. `present` is the value that is there."""
    slots = [one for one in slot.branches or [slot] if "enum" not in one.schema and not is_wait(one)]
    value = literal.value
    if literal.use == "key":
        return []
    if isinstance(value, str):
        found = _texts(literal, value, present if isinstance(present, str) else "", rng)
    elif literal.use == "length":
        kinds = {kind for one in slots for kind in one.types}
        most = limits.PROBE_CHARACTERS if "string" in kinds else _LONGEST_LIST * ("array" in kinds)
        sizes = range(max(int(abs(value)) - 1, 0), int(abs(value)) + 2)
        return [Length(size) for size in sizes if size < most]
    else:
        step = 1 if isinstance(value, int) else 10 ** math.floor(math.log10(abs(value)) - 1)
        found = [value, round(value - step, 12), round(value + step, 12)]
        if isinstance(present, str) and present.lstrip("-").replace(".", "", 1).isdecimal():
            found = [str(one) for one in found]
    return [one for one in found if any(each.fits(one) for each in slots)]


def _texts(literal: CodeLiteral, value: str, present: str, rng: Random) -> list[Json]:
    present = present or _FILLER
    if literal.use == "pattern":
        samples = [patterns.matching(value, rng, stretch) for stretch in _PATTERN_SAMPLES]
        return [*dict.fromkeys(filter(None, samples)), *(f"{present} {one} x" for one in samples[1:2] if one)]
    if literal.use == "prefix":
        return [value + present]
    if literal.use == "suffix":
        return [present + value]
    return [present + value + present] if literal.use == "part" else [value]


def _declared(slot: Slot) -> list[Slot]:
    """A slot that allows anything has guessed branches, which name no cases."""
    return slot.branches or [slot] if slot.types or {"anyOf", "enum"} & slot.schema.keys() else []
