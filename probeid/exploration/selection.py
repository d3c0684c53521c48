"""Chooses a tool's entries from all that was tried, so that each kind of answer holds a real share."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from random import Random
from statistics import median
from typing import Literal, TypeAlias

from probeid.exploration.trace import Trace

Worth: TypeAlias = Literal["real", "hollow", "error", "invalid"]

# Each is above the default tolerance, so that a change confined to one of them is not accepted unseen.
_SHARES: dict[Worth, float] = {"hollow": 0.06, "error": 0.12, "invalid": 0.06}
_FEWEST: dict[Worth, int] = {"error": 4, "invalid": 2, "hollow": 2}
_UNREACHED_ENTRIES = 48
_SLOW_SECONDS = 1.0


@dataclass(frozen=True, eq=False)
class Find:
    """A trace, judged by the calls to the tool that it was made for."""

    trace: Trace
    worth: Worth
    kind: str
    answer: int  # Equal for equal answers.


def choose(finds: Sequence[Find], size: int, rng: Random) -> list[Trace]:
    if not finds:
        return []
    # Every verification pays for a slow entry again.
    slow = max(_SLOW_SECONDS, 10 * median(find.trace.seconds for find in finds))
    ranked = {
        worth: _varied((each for each in finds if each.worth == worth and each.trace.seconds <= slow), rng)
        for worth in ("real", *_SHARES)
    }
    best = next(worth for worth in ranked if ranked[worth])
    main = ranked.pop(best)[: size if best == "real" else _UNREACHED_ENTRIES]
    total = min(size, len(main) / (1 - sum(_SHARES.values())))
    others = [
        ranked.get(worth, [])[: max(round(share * total), min(_FEWEST[worth], size // 8))]
        for worth, share in _SHARES.items()
    ]

    groups = [main[: size - sum(map(len, others))], *others]
    # Evenly mixed and best first, so that a list that is cut short keeps its shares.
    placed = [((at + 0.5) / len(group), find) for group in groups for at, find in enumerate(group)]
    return [find.trace for _, find in sorted(placed, key=lambda pair: pair[0])]


def _varied(finds: Iterable[Find], rng: Random) -> list[Find]:
    """Kinds take turns, and no answer comes twice before every other has come once."""
    shuffled = list(finds)
    rng.shuffle(shuffled)
    seen: set[int] = set()
    new: dict[str, list[Find]] = defaultdict(list)
    repeated: dict[str, list[Find]] = defaultdict(list)
    for find in shuffled:
        # A branch with one fixed answer, such as `true`, still needs several entries to hold a share.
        is_new = find.answer not in seen or len(new[find.kind]) < len(shuffled) // 16
        (new if is_new else repeated)[find.kind].append(find)
        seen.add(find.answer)
    turns = chain(zip_longest(*new.values()), zip_longest(*repeated.values()))
    return [find for turn in turns for find in turn if find]
