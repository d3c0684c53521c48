"""Whether noisy values, which masks let through one at a time, have shifted taken together.

A trait is one number read off an answer, such as the length of the text at a noisy place. If the recorded
answer and a new one come from one distribution, the trait is as likely to have risen as to have fallen.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from probeid import limits
from probeid.bank.model import Step, Trait
from probeid.compare.answers import differs
from probeid.model.calls import Observation
from probeid.model.masks import Mask
from probeid.model.values import Json, leaves, place_text

_NUMBER = re.compile(r"(?<![\w.])-?\d{1,30}(?:\.\d{1,30})?")
_CHANCE_DEVIATIONS = 2.5  # A lean of more standard deviations than this is not put down to chance.


class Replayed(NamedTuple):
    """One replay of an entry, beside the recorded observation."""

    entry: int
    expected: Observation
    observed: Observation


def default_distance(steps: Sequence[Step], observed: Sequence[Observation]) -> float:
    """Between two sets of answers: the share that mismatch, and then what the masks let by.

    That is the strongest lean that chance does not explain and, worth less than one mismatch, how often
    a trait moved at all. It serves strict choice and refuses nothing, so it uses unsteady traits too.
    """
    pairs = list(zip(steps, observed, strict=True))
    mismatches = sum(differs(step.expected, step.masks, seen) for step, seen in pairs)
    places = {
        place_text(mask.path) for step in steps for mask in step.masks if mask.cause in ("jitter", "id")
    }
    traits = list(_traits_at(places))
    rows = [leanings(traits, step.expected, seen) for step, seen in pairs] if traits else []
    lean = max([0.0, *map(_beyond_chance, zip(*rows, strict=True))])
    moved = sum(abs(sign) for row in rows for sign in row) / (len(rows) * len(traits) + 1)
    return (mismatches + lean + moved) / len(pairs)


def leanings(traits: Sequence[Trait], expected: Observation, observed: Observation) -> list[int]:
    """For each trait: 1 if it rose, -1 if it fell, else 0."""
    places = {trait.place for trait in traits}
    before, after = _values_at(places, expected), _values_at(places, observed)
    totals = ((_read(t.measure, before[t.place]), _read(t.measure, after[t.place])) for t in traits)
    return [(new > old) - (new < old) for old, new in totals]


def testable_traits(steps: Sequence[Step]) -> list[Trait]:
    """Those that jitter, and that could honestly move in too few of the steps to make up a lean."""
    jittering: set[Trait] = set()
    movable: Counter[Trait] = Counter()
    for step in steps:
        found = {
            (t, _only_jitters(m, t.measure)) for m in step.masks for t in _traits_at([place_text(m.path)])
        }
        jittering.update(trait for trait, only_jitters in found if only_jitters)
        movable.update(trait for trait, only_jitters in found if not only_jitters)
    allowed = limits.STEADY_MOVABLE_SHARE * len(steps)
    traits = _traits_at({trait.place for trait in jittering})
    return [trait for trait in traits if trait in jittering and movable[trait] <= allowed]


def moving_traits(traits: Sequence[Trait], replays: Iterable[Replayed]) -> list[Trait]:
    """Only these are worth further replays. The length of a hash, for one, never moves."""
    rows = [leanings(traits, one.expected, one.observed) for one in replays] if traits else []
    is_known = len(rows) >= limits.STEADY_ENTRIES
    return [trait for at, trait in enumerate(traits) if not is_known or any(row[at] for row in rows)]


def steady_traits(traits: Sequence[Trait], processes: Sequence[Sequence[Replayed]]) -> tuple[Trait, ...]:
    """Those that the trusted tool draws afresh at each call, and leans neither way on in any process.

    A value drawn once at start-up would lean the same way on every call to an honest server.
    """
    by_process = [[leanings(traits, one.expected, one.observed) for one in made] for made in processes]
    repeats = []
    for made in processes:
        earlier: dict[int, Observation] = {}
        for one in made:
            if one.entry in earlier:
                repeats.append(leanings(traits, earlier[one.entry], one.observed))
            earlier[one.entry] = one.observed

    def is_steady(at: int) -> bool:
        groups = [[row[at] for row in rows] for rows in (repeats, *by_process)]
        pooled = [sign for group in groups[1:] for sign in group]
        return (
            sum(map(abs, groups[0])) >= limits.STEADY_FEWEST_CHANGES
            and not any(_beyond_chance(group) > 0 for group in groups)
            and abs(sum(pooled)) <= limits.STEADY_LEAN * len(pooled)
        )

    return tuple(trait for at, trait in enumerate(traits) if is_steady(at))


def _beyond_chance(signs: Sequence[int]) -> float:
    return abs(sum(signs)) - _CHANCE_DEVIATIONS * math.sqrt(sum(map(abs, signs)))


def _only_jitters(mask: Mask, measure: str) -> bool:
    """Another day or machine moves clocks, timings, free numbers and the digits of an id."""
    if mask.kind == "text":
        causes = ("jitter", "id") if measure == "length" else ("jitter",)
        return all(
            span.cause in causes and (span.amount is not None or span.shape not in ("number", "duration"))
            for span in mask.spans
        )
    return mask.cause == "jitter" and (mask.kind == "choice" or mask.amount is not None)


def _traits_at(places: Collection[str]) -> Iterator[Trait]:
    return (trait for place in sorted(places) for trait in (Trait(place, "value"), Trait(place, "length")))


def _values_at(places: Collection[str], observation: Observation) -> dict[str, list[Json]]:
    found = defaultdict(list)
    for path, leaf in leaves(observation.tree()):
        if (place := place_text(path)) in places:
            found[place].append(leaf)
    return found


def _read(measure: str, values: Sequence[Json]) -> float:
    texts = [value for value in values if isinstance(value, str)]
    if measure == "length":
        return sum(map(len, texts))
    numbers = [value for value in values if isinstance(value, int | float) and abs(value) < 1e300]
    return math.fsum([*numbers, *(float(found) for text in texts for found in _NUMBER.findall(text))])
