"""Changes to try on a guess when the server rejects its reply and does not say why."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from probeid.upstream.learning.guess import RouteGuess
from probeid.upstream.shapes import names
from probeid.upstream.shapes.shape import Shape

_DEEPEST = 4
_DECIDING_ROLES = ("status", "cursor")
_STATUSES = ("completed", "success", "OK", "COMPLETED", "done", 0, 200, 1)


class Repair(NamedTuple):
    """New values for some attributes of a guess, or of a place in its shape."""

    subject: RouteGuess | Shape
    values: Mapping[str, object]

    def apply(self) -> "Repair":
        """Returns the repair that undoes this one."""
        before = {name: getattr(self.subject, name) for name in self.values}
        vars(self.subject).update(self.values)
        return Repair(self.subject, before)


def repairs(guesses: Sequence[RouteGuess], error: str) -> Iterator[Repair]:
    """The likeliest first: what was read last is what the server stopped at."""
    for guess in reversed(guesses):
        for path, place in guess.shape.walk():
            if path and f"{names.spaced(str(path[-1])).replace(' ', '-')}-" in error:  # It quotes our value.
                yield from (Repair(place, {"format": format}) for format in ("date-time", "digits", "uri"))
        if not guess.is_traced:
            for first in guess.formats[1:]:
                yield Repair(guess, {"formats": sorted(guess.formats, key=lambda each: each != first)})
            yield Repair(guess, {"shape": Shape("array")})
        places = [(path, place) for path, place in guess.shape.walk() if 0 < len(path) <= _DEEPEST]
        places.reverse()
        for path, place in sorted(
            places, key=lambda each: (0 in each[0], names.role_of(str(each[0][-1])) not in _DECIDING_ROLES)
        ):
            if isinstance(name := path[-1], str):
                yield from (Repair(place, values) for values in _changes(name, place))


def _changes(name: str, place: Shape) -> Iterator[Mapping[str, object]]:
    role = names.role_of(name)
    if role == "cursor" and not place.is_required:
        yield {"is_required": True}  # The last page then has it as null.
    options: Sequence[object] = place.options or (_STATUSES if role == "status" else ())
    if (place.kind or place.hint or names.kind_of(name)) == "boolean":
        options = (False, True)
    if not (place.fields or place.item):
        yield from ({"options": [option], "is_closed": True, "is_present": True} for option in options)
    if place.is_present is None and not place.is_required:
        yield {"is_present": role == "failure"}
    if place.kind is None:
        yield from ({"kind": kind} for kind in ("integer", "string", "array") if kind != names.kind_of(name))
