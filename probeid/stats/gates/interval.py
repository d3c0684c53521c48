"""A confidence interval for the share of a bank that differs, valid whenever the draw is stopped."""

from bisect import bisect_left
from functools import lru_cache

from probeid.stats.tails import at_most, clean_run_length, hypergeometric


def differing_share(size: int, drawn: int, mismatches: int, delta: float) -> tuple[float, float]:
    """The range of the counts that the draw has not ruled out.

    Each count has `delta` to spend. A clean run rules it out as early as it can, as in the default gate.
    What that leaves goes to Waudby-Smith and Ramdas's prior-posterior ratio with a uniform prior.
    """
    if not drawn:
        return 0.0, 1.0

    def plausible(count: int) -> bool:
        chance = hypergeometric(mismatches, size, count, drawn)
        if not mismatches:
            return not at_most(chance, delta)
        return chance * (drawn + 1) > _unspent(size, count, delta)

    possible = range(mismatches, mismatches + size - drawn + 1)
    if not mismatches:  # A clean run only grows less likely with the count.
        return 0.0, (bisect_left(possible, True, key=lambda count: not plausible(count)) - 1) / size
    low = next(filter(plausible, possible), possible[0])
    high = next(filter(plausible, reversed(possible)), possible[-1])
    return low / size, high / size


@lru_cache(maxsize=8192)
def _unspent(size: int, count: int, delta: float) -> float:
    return max(0.0, delta - hypergeometric(0, size, count, clean_run_length(size, count, delta)))
