"""A sequential test by betting, for draws without replacement (Waudby-Smith and Ramdas; Stark's ALPHA)."""

import copy
import math
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from probeid.stats.tails import ROUNDING

# Each bet guesses that the entries left average this share of what the claim requires of them.
# The first is all in: it grows fastest on a run of zeros and is lost on the first one.
GUESSES = (0.0, 0.1, 0.25, 0.4, 0.55, 0.7, 0.8, 0.9, 0.95, 0.98)

Stakes: TypeAlias = tuple[float, ...]  # One for each guess.


class Bet(NamedTuple):
    """Against the claim that `size` values, each from 0 to 1, add up to `total` or more."""

    size: int
    total: float
    goal: float  # The wealth that wins, from a start of 1.
    stakes: Stakes

    @classmethod
    def against(cls, size: int, total: float, level: float, all_in: float = 1 / len(GUESSES)) -> "Bet":
        hedges = len(GUESSES) - 1
        return cls(size, total, 1 / level, (all_in, *[(1 - all_in) / hedges] * hedges))


class Wealth:
    """The running capital of a bet.

    While the claim is true no bet gains on average, so by Ville's inequality the wealth ever reaches
    1/`level` with a chance of at most `level`, however often it is looked at.
    """

    __slots__ = ("_capital", "_goal", "_left", "_ones", "_owed", "_stakes", "hopeless", "won")

    def __init__(self, bet: Bet) -> None:
        self._left, self._owed, self._goal, self._stakes = bet
        self._capital = 1.0  # The sum of the stakes.
        self._ones = 0  # Not yet charged to the stakes.
        self.hopeless = self._owed <= ROUNDING  # The values seen already bear the claim out.
        self.won = not self.hopeless and self._owed > self._left + ROUNDING

    def observe(self, value: float) -> None:
        if self._owed < self._left and not (self.won or self.hopeless):
            if value == 1 and self._capital <= 1:
                self._ones += 1  # A one only loses, and there is no gain to lose yet.
            else:
                self._stakes, self._capital = _settled(
                    self._stakes, self._ones, value, self._owed / self._left
                )
                self._ones = 0
        self._left -= 1
        self._owed -= value
        self.hopeless = self._owed <= ROUNDING
        self.won = not self.hopeless and (
            self._capital >= self._goal * (1 - ROUNDING) or self._owed > self._left + ROUNDING
        )

    def progress(self) -> float:
        """The evidence so far on a logarithmic scale, where 1 wins."""
        if self.won or self.hopeless:
            return float(self.won)
        return math.log(self._capital, self._goal) if self._capital > 1 else 0.0

    def zeros_to_win(self) -> int:
        """How many more zeros would win, or all the values left if none would."""
        trial = copy.copy(self)
        while trial._left and not trial.won and not trial.hopeless:
            trial.observe(0.0)
        return self._left if trial.hopeless else self._left - trial._left


@lru_cache(maxsize=4096)
def _settled(stakes: Stakes, ones: int, value: float, mean: float) -> tuple[Stakes, float]:
    """The stakes and their sum after so many ones and then `value`, which the claim puts at `mean`.

    Cached, since every clean run on a bank of one size takes the same steps, as does `zeros_to_win`.
    """
    settled = tuple(
        stake * guess**ones * (value * guess + (1 - value) * (1 - guess * mean) / (1 - mean))
        for stake, guess in zip(stakes, GUESSES, strict=True)
    )
    return settled, sum(settled)
