"""A test for a change at an unknown moment, whose error bound holds however long it runs."""

# Each bet guesses that a changed server is wrong on this share of the probes that an honest one gets right.
_GUESSES = (0.1, 0.4, 0.95)


def flake_bound(clean_replays: int, level: float) -> float:
    """The highest mismatch rate that so many clean replays leave plausible."""
    return float(1 - level ** (1 / clean_replays)) if clean_replays else 1.0


class ChangeEvidence:
    """Bets against "each probe differs with a chance of at most its `bound`, whatever came before".

    The k-th mismatch stakes 1/(k(k+1)) on the probes after it. Those stakes add up to 1, and while the claim
    is true no bet gains on average, so by Ville's inequality the wealth ever reaches 1/`level` with a chance
    of at most `level`. Fresh stakes are what keeps a long honest run from earning a server any credit.
    """

    def __init__(self, level: float) -> None:
        self._level = level
        self._wealth = [0.0] * len(_GUESSES)
        self._mismatches = 0
        self.conclusive = False

    def observe(self, differs: bool, bound: float) -> None:
        self._wealth = [
            wealth * (1 + guess * (1 / bound - 1) if differs else 1 - guess)
            for wealth, guess in zip(self._wealth, _GUESSES, strict=True)
        ]
        if differs:
            self._mismatches += 1
            stake = 1 / (self._mismatches * (self._mismatches + 1))
            self._wealth = [wealth + stake / len(_GUESSES) for wealth in self._wealth]
        self.conclusive |= sum(self._wealth) * self._level >= 1
