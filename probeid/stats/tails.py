"""Exact tail probabilities, in pure Python: scipy takes longer to import than a verification runs."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache

# Comparisons allow for this much rounding, so that an exact tie falls on the side it does on paper.
ROUNDING = 1e-9


def whole_part(value: float) -> int:
    return math.floor(value + ROUNDING)


def at_most(probability: float, level: float) -> bool:
    return probability <= level * (1 + ROUNDING)


def first_integer(low: int, high: int, holds: Callable[[int], bool]) -> int:
    """The least integer from `low` to `high` at which a monotone condition holds, or `high + 1`."""
    return low + bisect_left(range(low, high + 1), True, key=holds)


def turning_point(low: float, high: float, holds: Callable[[float], bool]) -> float:
    """Where a monotone condition starts to hold, approached from below."""
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return low


def log_choose(n: int, k: int) -> float:
    if not 0 <= k <= n:
        return -math.inf
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def hypergeometric(found: int, size: int, marked: int, draws: int) -> float:
    """The chance of meeting exactly `found` of the marked entries, drawing without replacement."""
    ways = log_choose(marked, found) + log_choose(size - marked, draws - found)
    return math.exp(ways - log_choose(size, draws))


def hypergeometric_tail(found: int, size: int, marked: int, draws: int) -> float:
    """The chance of meeting `found` or more."""
    counts = range(found, min(marked, draws) + 1)
    return sum(hypergeometric(count, size, marked, draws) for count in counts)


def binomial_tail(found: int, trials: int, rate: float) -> float:
    """The chance of `found` or more successes, for a rate strictly between 0 and 1."""
    hit, miss = math.log(rate), math.log1p(-rate)
    counts = range(found, trials + 1)
    return sum(math.exp(log_choose(trials, k) + k * hit + (trials - k) * miss) for k in counts)


@lru_cache(maxsize=1024)
def clean_run_length(size: int, marked: int, level: float) -> int:
    """The fewest draws that miss every marked entry with a chance of at most `level`."""
    return first_integer(1, size, lambda draws: at_most(hypergeometric(0, size, marked, draws), level))
