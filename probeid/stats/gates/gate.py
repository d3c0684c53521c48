"""What every gate has in common: it scores entries in drawn order and holds a decision."""

from abc import ABC, abstractmethod
from typing import Literal, TypeAlias

from probeid.model.calls import Observation
from probeid.stats.distances.paired import equality, paper_form, structural
from probeid.stats.gates.interval import differing_share
from probeid.stats.gates.settings import GateSettings, Reference, Sample

Decision: TypeAlias = Literal["accept", "refuse", "inconclusive", "continue"]
UNDECIDED = "the evidence decides nothing yet"


class Gate(ABC):
    """Judges one tool of one candidate. It may be fed after it has decided; a refusal is final."""

    def __init__(self, settings: GateSettings, reference: Reference, candidates: int, tools: int) -> None:
        self.settings = settings
        self.reference = reference
        self.candidates = candidates
        self.tools = tools
        self.noise = reference.noise(settings.distance)
        self.drawn = 0
        self.mismatches = 0
        self.decision: Decision = "continue"
        self.reason = UNDECIDED
        # Repeats of one mismatch on fresh connections that refuse by themselves, where that is a valid rule.
        self.confirmations: int | None = None
        if not reference.entries:
            self._decide("inconclusive", "the bank has no entries")

    def observe(self, sample: Sample) -> None:
        if self.drawn == self.reference.entries:
            raise ValueError("every entry of the bank has been counted already")
        self.drawn += 1
        self.mismatches += sample.differs
        self._weigh(sample)

    def interval(self) -> tuple[float, float]:
        """For the share of the bank that mismatches, with confidence 1 − δ at any stopping time."""
        return differing_share(self.reference.entries, self.drawn, self.mismatches, self.settings.delta)

    def reconsider(self, passes: int, mismatches: int) -> int:
        """Weighs whole passes through the bank, the undecided first included. Returns how many to add."""
        return 0

    @abstractmethod
    def clean_run(self) -> int:
        """How many further matching entries would end the test; 0 once it has ended."""

    @abstractmethod
    def progress(self) -> tuple[float, float]:
        """The evidence toward acceptance and toward refusal, each from 0 to 1."""

    @abstractmethod
    def _weigh(self, sample: Sample) -> None:
        """Takes in the entry just counted."""

    def _decide(self, decision: Decision, reason: str) -> None:
        self.decision, self.reason = decision, reason

    def _answers(self, sample: Sample) -> tuple[Observation, Observation]:
        if self.settings.paper_form:
            return paper_form(sample.expected), paper_form(sample.observed)
        return sample.expected, sample.observed

    def _distances(self, sample: Sample) -> tuple[float, float]:
        """The entry's distance, and how much of it is this tool's fault."""
        if self.settings.distance == "default":
            distance = float(sample.differs)
        else:
            measure = equality if self.settings.distance == "equality" else structural
            distance = measure(*self._answers(sample))
        return distance, 0.0 if sample.differs and not sample.blamed else distance


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"
