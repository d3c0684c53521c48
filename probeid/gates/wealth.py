"""A sequential test by betting, for draws without replacement (Waudby-Smith and Ramdas; Stark's ALPHA)."""

import copy
import math
from typing import Self

from probeid.gates.tails import ROUNDING

# Each bet guesses that the entries left average this share of what the claim requires of them.
# The first is all in: it grows fastest on a run of zeros and is lost on the first one.
GUESSES = (0.0, 0.1, 0.25, 0.4, 0.55, 0.7, 0.8, 0.9, 0.95, 0.98)


class Wealth:
    """Bets against the claim that `size` values, each from 0 to 1, add up to `total` or more.

    While the claim is true no bet gains on average, so by Ville's inequality the wealth ever reaches
    1/`level` with a chance of at most `level`, however often it is looked at.
    """

    def __init__(self, size: int, total: float, level: float, all_in: float = 1 / len(GUESSES)) -> None:
        self._left = size
        self._owed = total
        self._level = level
        hedges = len(GUESSES) - 1
        self._stakes = [all_in] + [(1 - all_in) / hedges] * hedges
        self._reached = False

    @property
    def hopeless(self) -> bool:
        """The values seen already bear the claim out."""
        return self._owed <= ROUNDING

    @property
    def won(self) -> bool:
        return not self.hopeless and (self._reached or self._owed > self._left + ROUNDING)

    def observe(self, value: float) -> None:
        if not self.won and not self.hopeless and self._owed < self._left:
            mean = self._owed / self._left
            self._stakes = [
                stake * (value * guess + (1 - value) * (1 - guess * mean) / (1 - mean))
                for stake, guess in zip(self._stakes, GUESSES, strict=True)
            ]
            self._reached = sum(self._stakes) * self._level >= 1 - ROUNDING
        self._left -= 1
        self._owed -= value

    def progress(self) -> float:
        """The evidence so far on a logarithmic scale, where 1 wins."""
        if self.won or self.hopeless:
            return float(self.won)
        return math.log(max(sum(self._stakes), 1.0)) / -math.log(self._level)

    def zeros_to_win(self) -> int:
        """How many more zeros would win, or all the values left if none would."""
        trial = self._fork()
        while trial._left and not trial.won and not trial.hopeless:
            trial.observe(0.0)
        return self._left if trial.hopeless else self._left - trial._left

    def _fork(self) -> Self:
        return copy.copy(self)  # Shallow is enough: the stakes are replaced, never changed in place.
