"""Bounds the share of false findings in a sweep, by e-BH (Wang and Ramdas).

A gate refuses an honest server with a chance of at most its level, so 1/level for a refusal and 0 otherwise
is an e-value. So is the mean of two such, however they depend on each other. A sweep tests each server at δ,
and those it refuses once more at a level so strict that a second refusal is a discovery by itself.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from probeid.stats.tails import ROUNDING


@dataclass(frozen=True)
class Levels:
    delta: float
    rate: float  # The most that the expected share of false discoveries may be.
    servers: int  # No fewer than will be tested.

    @property
    def strict(self) -> float | None:
        """The second test's level, or None in a sweep so small that δ is strict enough."""
        return None if self.delta * self.servers <= self.rate else self.rate / (2 * self.servers)

    def e_value(self, refused_again: bool) -> float:
        """For a server that was refused at δ."""
        if self.strict is None:
            return 1 / self.delta
        return (1 / self.delta + refused_again / self.strict) / 2


def threshold(e_values: Iterable[float], tested: int, rate: float) -> float:
    """The least e-value that is a discovery. Zeros may be left out of `e_values`."""
    ranked = enumerate(sorted(e_values, reverse=True), 1)
    passing = [value for rank, value in ranked if value * rank * rate >= tested * (1 - ROUNDING)]
    return passing[-1] if passing else float("inf")
