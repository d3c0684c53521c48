"""The gates of the ProbeID paper. They take the reference's measured noise as exact."""

import math
from abc import abstractmethod

from probeid.stats.gates.gate import Decision, Gate
from probeid.stats.gates.settings import GateSettings, Reference, Sample
from probeid.stats.tails import ROUNDING, at_most, first_integer, hypergeometric_tail, whole_part

FIRST_CHECKPOINT = 8


def finite_population_factor(draws: int, size: int) -> float:
    """Bardenet and Maillard's ρ: how much less a mean varies when drawn without replacement."""
    return 1 - (draws - 1) / size if draws <= size / 2 else (1 - draws / size) * (1 + 1 / draws)


class PaperGate(Gate):
    """A gate that looks at the mean distance at set checkpoints, and whose first decision stands."""

    def __init__(self, settings: GateSettings, reference: Reference, candidates: int, tools: int) -> None:
        super().__init__(settings, reference, candidates, tools)
        self.checkpoints = self._checkpoints()
        self.scored = 0  # Entries that went into the decision.
        self._total = 0.0
        self._fault = 0.0
        if reference.entries and self._accepts_anything():
            self._decide("inconclusive", "with this bank and this much noise, any answer would pass the gate")

    @property
    def mean_distance(self) -> float:
        return self._total / self.scored if self.scored else 0.0

    def radius(self, draws: int) -> float:
        """The paper's ε: √(ρ ln(bounds/δ) / 2m), with δ shared among the tools. `exact` selects by it too."""
        bounds = 2 * self.candidates * len(self.checkpoints)
        factor = 1.0
        if self.settings.gate in ("finite", "exact"):
            factor = finite_population_factor(draws, self.reference.entries)
            if self.candidates == 1 and not self.settings.sequential:
                bounds = 1
        return math.sqrt(factor * math.log(bounds * self.tools / self.settings.delta) / (2 * draws))

    def clean_run(self) -> int:
        if self.decision != "continue":
            return 0
        ahead = (draws for draws in self.checkpoints if draws > self.scored)
        return next(draws for draws in ahead if self._verdict(draws) != "continue") - self.scored

    def progress(self) -> tuple[float, float]:
        if self.decision != "continue":
            return float(self.decision == "accept"), float(self.decision == "refuse")
        end = self.scored + self.clean_run()
        toward_accept = self.scored / end if self._verdict(end) == "accept" else 0.0
        upcoming = next(draws for draws in self.checkpoints if draws > self.scored)
        return toward_accept, min(1.0, self._fault / max(self._most_explained(upcoming), 1.0))

    @abstractmethod
    def _checkpoints(self) -> list[int]: ...

    @abstractmethod
    def _accepts_anything(self) -> bool: ...

    @abstractmethod
    def _accepts(self, draws: int) -> bool: ...

    def _most_explained(self, draws: int) -> float:
        """The largest total distance that is not refused."""
        return draws * (self.noise + self.radius(draws))

    def _verdict(self, draws: int) -> Decision:
        last = draws == self.checkpoints[-1]
        if self._fault > self._most_explained(draws) + ROUNDING:
            return "refuse"
        if self._accepts(draws) and (last or not self.settings.full):
            return "accept"
        return "inconclusive" if last else "continue"

    def _weigh(self, sample: Sample) -> None:
        if self.decision != "continue":
            return
        distance, fault = self._distances(sample)
        self.scored += 1
        self._total += distance
        self._fault += fault
        if self.scored in self.checkpoints:
            limit = self._most_explained(self.scored) / self.scored
            self._decide(
                self._verdict(self.scored),
                f"the mean distance over {self.scored} entries was {self.mean_distance:.3f};"
                f" noise explains up to {limit:.3f}",
            )


class FixedGate(PaperGate):
    """A gate that looks once, and accepts whatever it does not refuse. The tolerance plays no part."""

    def _checkpoints(self) -> list[int]:
        return [self.settings.most_draws(self.reference.entries)]

    def _accepts_anything(self) -> bool:
        return self._most_explained(self.checkpoints[0]) >= self.checkpoints[0] - ROUNDING

    def _accepts(self, draws: int) -> bool:
        return self._total <= self._most_explained(draws) + ROUNDING


class ExactGate(FixedGate):
    """The fixed gate, with the hypergeometric tail in place of a radius."""

    _refused_from: int | None = None

    def _most_explained(self, draws: int) -> float:
        if self._refused_from is None:
            size, level = self.reference.entries, self.settings.delta / self.tools
            noisy = whole_part(self.noise * size)
            self._refused_from = first_integer(
                1, draws, lambda count: at_most(hypergeometric_tail(count, size, noisy, draws), level)
            )
        return self._refused_from - 1


class SequentialGate(PaperGate):
    """The paper's gate that may stop early. Looks after 8, 16, 32, … entries, and after the last."""

    def _checkpoints(self) -> list[int]:
        last = self.settings.most_draws(self.reference.entries)
        doubling = (FIRST_CHECKPOINT << step for step in range(last.bit_length()))
        return [*(draws for draws in doubling if draws < last), last]

    def _accepts_anything(self) -> bool:
        return self.noise + self.settings.tolerance >= 1 - ROUNDING

    def _accepts(self, draws: int) -> bool:
        return self._total / draws + self.radius(draws) <= self.noise + self.settings.tolerance + ROUNDING
