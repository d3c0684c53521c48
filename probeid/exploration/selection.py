"""Chooses a tool's entries from all that was tried, so that each kind of answer holds a real share."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from random import Random
from statistics import median
from typing import Literal, TypeAlias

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


@dataclass(frozen=True, eq=False)
class GradedTrace:
    """A trace, graded by the calls to the tool that it was made for."""

    trace: Trace
    grade: Grade
    kind: str
    answer: int  # Equal for equal answers.


def choose(kept: Sequence[GradedTrace], size: int, rng: Random) -> list[Trace]:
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
    return [graded.trace for _, graded in sorted(placed, key=lambda pair: pair[0])]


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
