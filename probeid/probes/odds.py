"""Learns which ways of filling an argument lead to real answers."""

from collections.abc import Mapping
from random import Random
from typing import Generic, TypeVar

T = TypeVar("T")

_UNTRIED = (0.0, 0.0)
_PRIOR_TRIALS = 1.5


class Odds:
    """Wins and losses of the options for one decision. `kin` pools those of like decisions in other tools."""

    def __init__(self, kin: "Odds | None" = None) -> None:
        self._kin = kin
        self._scores: dict[str, tuple[float, float]] = {}
        self._wins = self._trials = 0.0

    def pick(self, priors: Mapping[str, float], rng: Random) -> str:
        return rng.choices(list(priors), [self._weight(*each) for each in priors.items()])[0]

    def score(self, option: str, reward: float, trials: float = 1.0) -> None:
        wins, tried = self._scores.get(option, _UNTRIED)
        self._scores[option] = (wins + reward * trials, tried + trials)
        self._wins += reward * trials
        self._trials += trials
        if self._kin:
            self._kin.score(option, reward, trials)

    def _weight(self, option: str, prior: float) -> float:
        wins, _ = self._scores.get(option, _UNTRIED)
        if wins:  # A long shot that works is worth the more, the more often the others fail.
            prior += min(wins, 4) * (1 - self._wins / self._trials) ** 2
        return prior * self._rate(option) ** 2 + 1e-9

    def _rate(self, option: str) -> float:
        wins, tried = self._scores.get(option, _UNTRIED)
        expected = 0.1 + 0.8 * self._kin._rate(option) if self._kin else 0.5
        return (wins + _PRIOR_TRIALS * expected) / (tried + _PRIOR_TRIALS)


class Pool(Generic[T]):
    """Distinct values, of bounded number. The first half stay for good and the rest make way for newer ones."""

    def __init__(self, size: int = 64) -> None:
        self._size = size
        self._added = 0
        self.values: list[T] = []

    def __bool__(self) -> bool:
        return bool(self.values)

    def add(self, *values: T) -> None:
        for value in values:
            if value in self.values:
                continue
            if len(self.values) < self._size:
                self.values.append(value)
            else:
                self.values[-1 - self._added % (self._size // 2)] = value
            self._added += 1

    def pick(self, rng: Random) -> T | None:
        return rng.choice(self.values) if self.values else None
