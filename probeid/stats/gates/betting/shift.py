"""A sequential sign test on the traits that admission found steady."""

import math
from collections.abc import Sequence

from probeid import limits
from probeid.bank.model import Trait
from probeid.model.calls import Observation
from probeid.stats.distances.shift import leanings

STAKES = (0.2, 0.5, 0.8)  # Each under 1 / (1 + STEADY_LEAN), so that no bet is ever lost whole.


class ShiftTest:
    """Bets on each trait rising, and on each falling. An honest tool wins with a chance of at most `level`.

    A bet gains on average only if the trait leans its way by more than `STEADY_LEAN`, whatever the noise's
    distribution, so Ville's inequality applies to the mean of all the bets.
    """

    def __init__(self, traits: Sequence[Trait], level: float) -> None:
        self._traits = traits
        self._bets = [(at, way, stake) for at in range(len(traits)) for way in (1, -1) for stake in STAKES]
        self._logs = [0.0] * len(self._bets)
        self._goal = math.log(len(self._bets) / level)

    def observe(self, expected: Observation, observed: Observation) -> None:
        signs = leanings(self._traits, expected, observed)
        for bet, (at, way, stake) in enumerate(self._bets):
            self._logs[bet] += math.log1p(stake * (way * signs[at] - limits.STEADY_LEAN))

    def progress(self) -> float:
        """By the best bet alone, on a logarithmic scale where 1 wins."""
        return min(1.0, max(0.0, *self._logs) / self._goal)

    def finding(self) -> str:
        at, way, _ = self._bets[self._logs.index(max(self._logs))]
        trait = self._traits[at]
        return f"the {trait.measure} of {trait.place} runs {'higher' if way > 0 else 'lower'} than admitted"
