"""Chooses a tool's entries from all that was tried, so that each kind of answer holds a real share."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from itertools import chain, zip_longest
from random import Random
from statistics import median
from typing import Literal, NamedTuple, TypeAlias

from probeid.exploration.trace import Trace

Grade: TypeAlias = Literal["real", "empty", "error", "invalid"]

# Each is above the default tolerance, so that a change confined to one of them is not accepted unseen.
_SHARES: dict[Grade, float] = {"empty": 0.06, "error": 0.12, "invalid": 0.06}
_FEWEST: dict[Grade, int] = {"error": 4, "invalid": 2, "empty": 2}
_UNREACHED_ENTRIES = 48
_SLOW_TIMES_MEDIAN = 10
_SMALL_BANK_PARTS = 8  # In a small bank, `_FEWEST` claims at most one part in so many.
_FIXED_ANSWER_PARTS = 16  # A kind's answers count as new until it holds one part in so many.
_SLOW_SECONDS = 1.0
_SPARE_PARTS = 4  # One part in so many is drawn at random, so that no two banks are alike.


@dataclass(frozen=True, eq=False)
class GradedTrace:
    """A trace, graded by the calls to the tool that it was made for."""

    trace: Trace
    grade: Grade
    kind: str
    answer: int  # Equal for equal answers.
    features: frozenset[Hashable] = frozenset()  # Branches and settings, of which the bank is to lack none.
    extras: frozenset[Hashable] = frozenset()  # What it is to hold where there is room.


class BankSize(NamedTuple):
    """How many entries a tool gets anyway, and how many if each shows something new."""

    least: int
    most: int


def choose(kept: Sequence[GradedTrace], size: BankSize, covered: set[Hashable], rng: Random) -> list[Trace]:
    """Best first. `covered` has the features that other tools' entries hold, and gains this tool's."""
    mixed = _mixed(kept, size.least, rng)
    spare = size.most // _SPARE_PARTS
    # Even the smallest bank begins with a real answer, if there is one.
    chosen = [next((each for each in mixed if each.grade == "real"), mixed[0])] if mixed else []
    chosen += covering(kept, lambda each: each.features - covered, chosen, size.most - spare - 1)
    room = size.least - size.least // _SPARE_PARTS - len(chosen)
    chosen += covering([each for each in kept if each.grade == "real"], _all_of, chosen, room)
    total = min(max(size.least, len(chosen) + len(chosen) // _SPARE_PARTS), size.most)
    # The rest first make up the shares of each grade.
    owed = Counter(each.grade for each in mixed) - Counter(each.grade for each in chosen)
    rest: dict[bool, list[GradedTrace]] = {True: [], False: []}
    for each in (each for each in mixed if each not in chosen):
        owed[each.grade] -= 1
        rest[owed[each.grade] >= 0].append(each)
    chosen += [*rest[True], *rest[False]][: max(total - len(chosen), 0)]
    covered.update(*(each.features for each in chosen))
    return [each.trace for each in chosen]


def covering(
    kept: Sequence[GradedTrace],
    features: Callable[[GradedTrace], frozenset[Hashable]],
    chosen: Sequence[GradedTrace],
    room: int,
) -> list[GradedTrace]:
    """Few traces that hold all the features which `chosen` lacks: each time, the one that adds the most."""
    held = set[Hashable]().union(*map(features, chosen))
    heap = [(-math.inf, len(each.trace.calls), at) for at, each in enumerate(kept)]
    heapify(heap)
    found: list[GradedTrace] = []
    while heap and len(found) < room:
        _, calls, at = heappop(heap)
        new = features(kept[at]) - held
        if new and heap and (-len(new), calls, at) > heap[0]:
            heappush(heap, (-len(new), calls, at))
        elif new:
            found.append(kept[at])
            held |= new
    return found


def _all_of(graded: GradedTrace) -> frozenset[Hashable]:
    return graded.features | graded.extras


def _mixed(kept: Sequence[GradedTrace], size: int, rng: Random) -> list[GradedTrace]:
    if not kept:
        return []
    # Every verification pays for a slow entry again.
    slow = max(_SLOW_SECONDS, _SLOW_TIMES_MEDIAN * median(graded.trace.seconds for graded in kept))
    ranked = {
        grade: _varied((each for each in kept if each.grade == grade and each.trace.seconds <= slow), rng)
        for grade in ("real", *_SHARES)
    }
    best = next(grade for grade in ranked if ranked[grade])
    main = ranked.pop(best)[: size if best == "real" else _UNREACHED_ENTRIES]
    total = min(size, len(main) / (1 - sum(_SHARES.values())))
    others = [
        ranked.get(grade, [])[: max(round(share * total), min(_FEWEST[grade], size // _SMALL_BANK_PARTS))]
        for grade, share in _SHARES.items()
    ]

    groups = [main[: size - sum(map(len, others))], *others]
    # Evenly mixed and best first, so that a list that is cut short keeps its shares.
    placed = [((at + 0.5) / len(group), graded) for group in groups for at, graded in enumerate(group)]
    return [graded for _, graded in sorted(placed, key=lambda pair: pair[0])]


def _varied(kept: Iterable[GradedTrace], rng: Random) -> list[GradedTrace]:
    """Kinds take turns, and no answer comes twice before every other has come once."""
    shuffled = list(kept)
    rng.shuffle(shuffled)
    seen: set[int] = set()
    new: dict[str, list[GradedTrace]] = defaultdict(list)
    repeated: dict[str, list[GradedTrace]] = defaultdict(list)
    for graded in shuffled:
        # A branch with one fixed answer, such as `true`, still needs several entries to hold a share.
        is_new = graded.answer not in seen or len(new[graded.kind]) < len(shuffled) // _FIXED_ANSWER_PARTS
        (new if is_new else repeated)[graded.kind].append(graded)
        seen.add(graded.answer)
    turns = chain(zip_longest(*new.values()), zip_longest(*repeated.values()))
    return [graded for turn in turns for graded in turn if graded]
