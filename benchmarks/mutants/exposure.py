"""Whether runs of a witness tell a mutant from the original. No bank or mask has a say."""

import re
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from probeid.model.calls import Observation
from probeid.model.values import Json

Run: TypeAlias = Sequence[Observation]
_Place: TypeAlias = tuple[str | int, ...]
_TOKEN = re.compile(r"\w+|\W")


def exposes(original: tuple[Run, Run], mutant: tuple[Run, Run]) -> bool:
    """Whether there is a place where each agrees with itself, and they disagree with each other."""
    a, b, c, d = (dict(_places([seen.tree() for seen in run], ())) for run in (*original, *mutant))
    return any(a.get(place) == b.get(place) != c.get(place) == d.get(place) for place in {*a, *c})


def _places(value: Json, place: _Place) -> Iterator[tuple[_Place, str]]:
    """Text is split, so that a clock in a sentence leaves its other words steady."""
    if isinstance(value, str):
        yield from (((*place, at), token) for at, token in enumerate(_TOKEN.findall(value)))
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _places(item, (*place, key))
    yield place, type(value).__name__ if isinstance(value, str | dict | list) else repr(value)
