"""What the held-out replays prove about an honest tool. Each bound fails with a chance of at most `level`."""

import math
from functools import lru_cache

from probeid import limits
from probeid.stats.tails import binomial_tail, first_integer, hypergeometric_tail, turning_point


@lru_cache(maxsize=1024)
def least_rate(replays: int, mismatches: int, level: float) -> float:
    """A lower bound on the mismatch rate: Clopper and Pearson's, given that there was a mismatch at all.

    The condition is what lets a reference with no mismatch spend nothing on this bound.
    """
    if mismatches <= 1:
        return 0.0

    def plausible(rate: float) -> bool:
        any_mismatch = -math.expm1(replays * math.log1p(-rate))
        return binomial_tail(mismatches, replays, rate) > level * any_mismatch

    return turning_point(0.0, mismatches / replays, plausible)


@lru_cache(maxsize=1024)
def most_mismatches(entries: int, replays: int, mismatches: int, level: float) -> int:
    """The most mismatches that one more pass over the bank would show: Fisher's exact test, inverted."""

    def too_many(count: int) -> bool:
        return hypergeometric_tail(count, entries + replays, count + mismatches, entries) <= level

    return first_integer(1, entries, too_many) - 1


def graded_radius(level: float, *sizes: int) -> float:
    """Hoeffding's one-sided radius for a mean of graded distances, or for the gap between two means."""
    if not all(sizes):
        return 1.0
    return math.sqrt(-math.log(level) / 2 * sum(1 / size for size in sizes))


def repeat_risk(entries: int, replays: int, repeats: int) -> float:
    """The chance that an honest tool passes every replay, then fails one entry 1 + `repeats` times.

    Flakes are taken to be independent, at whichever rate makes this likeliest.
    """
    failures = 1 + repeats
    rate = failures / (failures + replays)
    return (1 - rate) ** replays * entries * rate**failures


def repeats_needed(entries: int, replays: int, level: float) -> int | None:
    allowed = range(limits.FEWEST_CONFIRMATION_REPEATS, limits.MOST_CONFIRMATION_REPEATS + 1)
    return next((repeats for repeats in allowed if repeat_risk(entries, replays, repeats) <= level), None)
