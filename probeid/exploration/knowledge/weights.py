"""Learns which ways of filling an argument lead to real answers."""

from collections.abc import Mapping
from random import Random
from typing import Generic, TypeVar

T = TypeVar("T")

STRONG_PRIOR = 8.0  # An option with this much weight is tried before it has proved itself.

_FEW_OPTIONS = 5
_PROVEN_RATE = 0.56
_HOPELESS_RATE = 0.13
_UNTRIED = (0.0, 0.0)
_PRIOR_TRIALS = 1.5
_UNKNOWN_RATE = 0.5
_PARENT_FLOOR = 0.1  # A rate in other tools is expected here too, but never as a certainty.
_PARENT_SHARE = 0.8
_LEAST_LIKELY_PRIOR = 1.5
_MOST_GREED = 0.92
_GREED_PER_FAILURE = 1.4


class SourceWeights:
    """Wins and losses of the options for one decision. `parent` pools like decisions of all tools."""

    def __init__(self, parent: "SourceWeights | None" = None) -> None:
        self._parent = parent
        self._scores: dict[str, tuple[float, float]] = {}

    def pick(self, priors: Mapping[str, float], rng: Random) -> str:
        rates = {option: self._rate(option) for option in priors}
        weights = {option: prior * rates[option] ** 2 + 1e-9 for option, prior in priors.items()}
        # Among many options that mostly fail, the sum of the unlikely ones would drown the few that work.
        if len(priors) > _FEW_OPTIONS and rng.random() < self._greed():
            likely = {
                option: max(priors[option], _LEAST_LIKELY_PRIOR) * rate**4
                for option, rate in rates.items()
                if rate > _PROVEN_RATE or (priors[option] >= STRONG_PRIOR and rate > _HOPELESS_RATE)
            }
            weights = likely or weights
        return rng.choices(list(weights), list(weights.values()))[0]

    def pick_failing(self, priors: Mapping[str, float], rng: Random) -> str:
        weights = [prior * (1 - self._rate(option)) ** 3 + 1e-9 for option, prior in priors.items()]
        return rng.choices(list(priors), weights)[0]

    def score(self, option: str, reward: float, trials: float = 1.0) -> None:
        wins, tried = self._scores.get(option, _UNTRIED)
        self._scores[option] = (wins + reward * trials, tried + trials)
        if self._parent:
            self._parent.score(option, reward, trials)

    def _greed(self) -> float:
        """The chance of keeping to likely options. Each option counts once, however often it was taken."""
        scores = (self._parent._scores if self._parent else {}) | self._scores
        failed = sum(min(tried, 1) * (1 - wins / tried) for wins, tried in scores.values() if tried)
        taken = sum(min(tried, 1) for _, tried in scores.values())
        return min(_MOST_GREED, _GREED_PER_FAILURE * (failed + _UNKNOWN_RATE) / (taken + 1))

    def _rate(self, option: str) -> float:
        wins, tried = self._scores.get(option, _UNTRIED)
        parent = self._parent
        expected = _PARENT_FLOOR + _PARENT_SHARE * parent._rate(option) if parent else _UNKNOWN_RATE
        return (wins + _PRIOR_TRIALS * expected) / (tried + _PRIOR_TRIALS)


class Pool(Generic[T]):
    """A bounded number of values. The first half stay for good and the rest make way for newer ones."""

    def __init__(self, size: int = 64, *, repeats: bool = False) -> None:
        self._repeats = repeats  # Whether a value that is added often is picked often.
        self._size = size
        self._added = 0
        self.values: list[T] = []

    def __bool__(self) -> bool:
        return bool(self.values)

    def add(self, *values: T) -> None:
        for value in values:
            if not self._repeats and value in self.values:
                continue
            if len(self.values) < self._size:
                self.values.append(value)
            else:
                self.values[-1 - self._added % (self._size // 2)] = value
            self._added += 1

    def pick(self, rng: Random) -> T | None:
        return rng.choice(self.values) if self.values else None
