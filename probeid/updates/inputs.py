"""Chooses the inputs that both versions get, and makes smaller ones."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from msgspec.structs import replace

from probeid import limits
from probeid.code.changes.difference import Change
from probeid.model.calls import Call
from probeid.model.turns import in_turns
from probeid.model.values import JsonObject, JsonPath, value_at, with_value
from probeid.updates.reach import Reached
from probeid.updates.runs import Input

_TRIALS_PER_CHANGE = 3


@dataclass(frozen=True, eq=False)
class Tried:
    """An input that exploration sent to one version, and what it reached there."""

    calls: Input
    reached: Reached
    is_real: bool
    is_slow: bool = False
    is_answered: bool = True  # Else it hung or ended the server.

    def closeness(self, change: Change) -> int:
        return len(change.approach) + 2 if change in self.reached.run else self.reached.near.get(change, 0)


def nearest(tried: Sequence[Tried], change: Change, most: int) -> list[Tried]:
    """Those that came nearest, tools taking turns. For code outside any tool, all are as near."""
    turns: Counter[tuple[str, int, bool]] = Counter()

    def order(one: Tried) -> tuple[int, bool, int, int]:
        turns[key := (one.calls[-1].tool, one.closeness(change), one.is_real)] += 1
        return -key[1], not one.is_real, turns[key], len(one.calls)

    return heapq.nsmallest(most, tried, key=order)


def covering(tried: Sequence[Tried], changes: Collection[Change]) -> list[Input]:
    """A few that ran each of the changes. Quick ones with real answers are preferred."""
    wanted = Counter(dict.fromkeys(changes, _TRIALS_PER_CHANGE))
    chosen = []
    for one in sorted(tried, key=lambda one: (not one.is_real, one.is_slow)):
        if any(wanted[change] > 0 for change in one.reached.run):
            chosen.append(one.calls)
            wanted.subtract(dict.fromkeys(one.reached.run, _TRIALS_PER_CHANGE if one.is_slow else 1))
    return chosen


def twice(tried: Sequence[Tried], changes: Iterable[Change]) -> list[Input]:
    """The nearest inputs, each twice in a row: what a call changes in memory shows only on the next."""
    quick = [one for one in tried if not one.is_slow]
    near = (
        [one.calls for one in nearest(quick, change, _TRIALS_PER_CHANGE) if one.closeness(change)]
        for change in islice(changes, limits.VARIED_CHANGES)
    )
    return [calls + calls for calls in distinct(in_turns(near))]


def aimed(tried: Sequence[Tried]) -> Iterator[Input]:
    """Those that ran changed code, the rarest first."""
    counts = Counter(change for one in tried for change in one.reached.run)
    ran = [one for one in tried if one.reached.run]
    ran.sort(key=lambda one: min(map(counts.__getitem__, one.reached.run)))
    return (one.calls for one in ran)


def broad(inputs: Iterable[Input], most_per_tool: int | None = None) -> list[Input]:
    """Tools take turns, so that a list that is cut short has them all."""
    by_tool = defaultdict(list)
    for calls in inputs:
        by_tool[calls[-1].tool].append(calls)
    return list(in_turns(each[:most_per_tool] for each in by_tool.values()))


def distinct(inputs: Iterable[Input], known: Collection[Input] = ()) -> list[Input]:
    taken = set(map(repr, known))
    return [calls for key, calls in {repr(calls): calls for calls in inputs}.items() if key not in taken]


def smaller(calls: Input) -> Iterator[Input]:
    """The same with one thing less, the largest steps first."""
    for at in range(len(calls) - 1):
        if all(binding.step != at for call in calls for binding in call.bindings):
            yield (*calls[:at], *(_renumbered(call, at) for call in calls[at + 1 :]))
    last = calls[-1]
    for arguments in _smaller_values(last.arguments, (), [binding.argument for binding in last.bindings]):
        yield (*calls[:-1], replace(last, arguments=arguments))


def _renumbered(call: Call, removed: int) -> Call:
    return replace(
        call, bindings=tuple(replace(one, step=one.step - (one.step > removed)) for one in call.bindings)
    )


def _smaller_values(arguments: JsonObject, path: JsonPath, bound: Sequence[JsonPath]) -> Iterator[JsonObject]:
    value = value_at(arguments, path)
    is_free = not any(one[: len(path)] == path for one in bound)
    if isinstance(value, dict):
        for key in (key for key in value if not any(one[: len(path) + 1] == (*path, key) for one in bound)):
            yield with_value(arguments, path, {other: value[other] for other in value if other != key})
    elif is_free and isinstance(value, list | str) and len(value) > (1 if isinstance(value, list) else 24):
        yield from (
            with_value(arguments, path, half) for half in (value[: len(value) // 2], value[len(value) // 2 :])
        )
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield from _smaller_values(arguments, (*path, key), bound)
