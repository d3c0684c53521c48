"""New inputs, made by editing those that came nearest to a change.

Coverage steers exploration only while new code runs. Code that has run may still differ on other values.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from random import Random

from probeid import limits
from probeid.code.changes.difference import Change
from probeid.code.changes.mentions import Mentions
from probeid.exploration.guidance import texts
from probeid.model.calls import WORD, Call
from probeid.model.turns import in_turns
from probeid.model.values import Json, JsonPath, leaves, value_at, with_value
from probeid.updates.inputs import Tried, nearest
from probeid.updates.runs import Input

_NAMED_VALUES = 4
_NAMED_PARENTS = 3
_RANDOM_PARENTS = 32
_RENAMED_PLACES = 8
_EDITS = (1, 1, 2, 2, 3, 4)
_LAST_CALL_CHANCE = 0.6
# Marks that need escaping, and names that every JavaScript or Python object has.
_EDGE_TEXTS = ("", "a.b", "a b", "a(b", "a$b", "a\\b", "a/b", "é", "0", "constructor", "__proto__", "__doc__")
_EDGE_NUMBERS = (0, 1, -1, 0.5, 10, 60, 100)
_PLAIN_NAME = "no_such_tool"


def with_named_values(tried: Sequence[Tried], changes: Sequence[Change]) -> Iterator[Input]:
    """Each value that a change names, in each place where it fits."""
    variants = in_turns(_with_named_values(tried, change) for change in changes[: limits.VARIED_CHANGES])
    return islice(variants, limits.VARIED_INPUTS)


def at_random(tried: Sequence[Tried], changes: Sequence[Change], rng: Random) -> Iterator[Input]:
    """Changes take turns."""
    calls: dict[str, list[Call]] = defaultdict(list)
    for one in tried:
        calls[one.calls[-1].tool] += one.calls[-1:] * one.is_real
    quick = [one for one in rng.sample(tried, len(tried)) if not one.is_slow]

    def variants(change: Change) -> Iterator[Input]:
        parents, editor = nearest(quick, change, _RANDOM_PARENTS), _Editor(change.mentions, calls, rng)
        parents = [one for one in parents if one.closeness(change) >= parents[0].closeness(change) - 1]
        while parents:
            yield editor.edited(rng.choice(parents).calls)

    return islice(in_turns(map(variants, changes[: limits.VARIED_CHANGES])), limits.RANDOM_VARIANTS)


def unlisted_names(changes: Sequence[Change]) -> list[str]:
    """What a tool might be called that a server answers and does not list."""
    named = in_turns(change.mentions.strings[:_NAMED_VALUES] for change in changes[: limits.VARIED_CHANGES])
    return [*dict.fromkeys((_PLAIN_NAME, *filter(WORD.fullmatch, named)))]


def _with_named_values(tried: Sequence[Tried], change: Change) -> Iterator[Input]:
    numbers = [one + step for one in change.mentions.numbers[:_NAMED_VALUES] for step in (0, 1, -1)]
    values: list[Json] = [*change.mentions.strings[:_NAMED_VALUES], *numbers]
    if not values or (change.is_governed and not change.other_places):
        return
    for one in nearest(tried, change, _NAMED_PARENTS):
        *before, last = one.calls
        for value in values:
            for path, present in leaves(last.arguments):
                if type(present) in ((str,) if isinstance(value, str) else (int, float)):
                    yield (*before, _with(last, path, value))


def _with(call: Call, path: JsonPath, value: Json) -> Call:
    """Ids that stay as they were still come from the earlier calls."""
    arguments = with_value(call.arguments, path, value)
    old, new = (dict(leaves(one)) if call.bindings else {} for one in (call.arguments, arguments))
    kept = (one for one in call.bindings if old.get(one.argument) == new.get(one.argument))
    return Call(call.tool, arguments, tuple(kept))


class _Editor:
    """It reads no schema, and much of what it makes is refused. Such a call costs little."""

    def __init__(self, mentions: Mentions, working: dict[str, list[Call]], rng: Random) -> None:
        self._mentions, self._working, self._rng = mentions, working, rng

    def edited(self, calls: Input) -> Input:
        rng = self._rng
        for _ in range(rng.choice(_EDITS)):
            at = len(calls) - 1 if rng.random() < _LAST_CALL_CHANCE else rng.randrange(len(calls))
            paths = (path[:end] for path, _ in leaves(calls[at].arguments) for end in range(len(path) + 1))
            path = rng.choice([*dict.fromkeys(paths)])
            old = value_at(calls[at].arguments, path)
            new = rng.choice(self._others(calls, at, path) or [old])
            if isinstance(old, str) and rng.getrandbits(1):
                calls = tuple(_renamed(call, old, new) for call in calls)
            else:
                calls = (*calls[:at], _with(calls[at], path, new), *calls[at + 1 :])
        return calls

    def _others(self, calls: Input, at: int, path: JsonPath) -> list[Json]:
        """Values that could stand at that place. Some agree with the rest of the input, or repeat it."""
        rng, call = self._rng, calls[at]
        value = value_at(call.arguments, path)
        parts = (part for each in calls for part in leaves(each.arguments))
        held: list[Json] = [one for place, leaf in parts for one in (leaf, *place[1:])]
        lent = self._lent(call.tool, path, type(value))
        if isinstance(value, bool):
            return [not value]
        if isinstance(value, dict):
            fields = (field for other in lent for field in other.items())
            return [value | dict([field]) for field in fields] + [other | value for other in lent]
        if isinstance(value, list):
            return [*lent, value + value, value + value[:1], value[1:], value[::-1], value[:1] * 2]
        if isinstance(value, str):
            sources = self._mentions.strings, _EDGE_TEXTS, [one for one in held if isinstance(one, str)]
            pieces = [rng.choice(source) for source in sources if source]
            return [*lent, *pieces, *(texts.changed(value, pieces, rng) for _ in pieces)]
        numbers = [one for one in held if type(one) in (int, float) and abs(one) <= limits.PROBE_INTEGER]
        if value not in numbers:
            return []
        one, other = rng.choice(numbers), rng.choice(numbers)
        named = [rng.choice(self._mentions.numbers or (value,)) + step for step in (0, rng.choice((1, -1)))]
        made = [*lent, *named, rng.choice(_EDGE_NUMBERS), -value, one, one + other, value + one]
        return [each for each in made if abs(each) <= limits.PROBE_INTEGER]

    def _lent(self, tool: str, path: JsonPath, kind: type) -> list[Json]:
        """What some working call has at that place, if it is of that kind."""
        try:
            value = value_at(self._rng.choice(self._working[tool]).arguments, path)
        except LookupError:
            return []
        return [value] if type(value) is kind else []


def _renamed(call: Call, old: str, new: str) -> Call:
    """What one call makes, a later one must still find."""
    for path in islice((path for path, value in leaves(call.arguments) if value == old), _RENAMED_PLACES):
        call = _with(call, path, new)
    return call
