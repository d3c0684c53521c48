"""The default gate: two one-sided sequential tests, one that can accept and one that can refuse."""

from probeid.stats.gates.betting.passes import passes_needed
from probeid.stats.gates.betting.shift import ShiftTest
from probeid.stats.gates.betting.terms import allowed_rate, terms_for
from probeid.stats.gates.betting.wealth import Wealth
from probeid.stats.gates.gate import UNDECIDED, Gate, percent
from probeid.stats.gates.settings import BINARY_DISTANCES, GateSettings, Reference, Sample


class BettingGate(Gate):
    """The default gate, whose chances of error are δ/candidates to accept and δ/tools to refuse.

    Acceptance is not shared among tools: a server is accepted only if all are, the changed one included.
    """

    def __init__(self, settings: GateSettings, reference: Reference, candidates: int, tools: int) -> None:
        super().__init__(settings, reference, candidates, tools)
        terms = terms_for(settings, reference, candidates, tools)
        acceptance, refusal, shift_level, self.confirmations = terms
        self._acceptance, self._refusal = Wealth(acceptance), Wealth(refusal)
        self._shift = None if shift_level is None else ShiftTest(reference.steady, shift_level)
        self._total = 0.0
        self._clean_end: int | None = None
        self._accepts_anything = self._acceptance.won or self.noise >= 1
        if reference.entries and self._accepts_anything:
            self._decide("inconclusive", "the trusted tool varies so much that any answer would pass")

    def clean_run(self) -> int:
        if self.decision != "continue":
            return 0
        if self.settings.full:
            return self.reference.entries - self.drawn
        if self._clean_end is None:
            self._clean_end = self.drawn + self._acceptance.zeros_to_win()
        return self._clean_end - self.drawn

    def reconsider(self, passes: int, mismatches: int) -> int:
        if self.decision != "inconclusive" or self._accepts_anything or self.settings.distance != "default":
            return 0
        allowed, level = allowed_rate(self.settings, self.reference, self.settings.delta / self.candidates)
        needed = passes_needed(self.drawn, passes, mismatches, allowed, level)
        if needed == 0:
            tally = f"{mismatches} of {passes * self.drawn} draws differed in {passes} passes"
            self._decide("accept", f"{tally}, within the tolerance of {percent(self.settings.tolerance)}")
        return needed or 0

    def progress(self) -> tuple[float, float]:
        if self._accepts_anything or self.decision == "refuse":
            return 0.0, float(self.decision == "refuse")
        toward_accept = self._acceptance.progress()
        if self.settings.full:
            toward_accept = min(toward_accept, self.drawn / self.reference.entries)
        return toward_accept, max(self._refusal.progress(), self._shift.progress() if self._shift else 0.0)

    def _weigh(self, sample: Sample) -> None:
        if self.decision == "refuse" or self._accepts_anything:
            return
        distance, fault = self._distances(sample)
        self._total += distance
        self._acceptance.observe(distance)
        self._refusal.observe(1 - fault)
        if self._shift and (sample.blamed or not sample.differs):
            self._shift.observe(sample.expected, sample.observed)
        if distance:
            self._clean_end = None
        at_end = self.drawn == self.reference.entries
        if self._refusal.won:
            self._decide("refuse", f"{self._tally()}, more than the trusted tool's own noise explains")
        elif self._shift and self._shift.progress() >= 1:
            self._decide("refuse", f"{self._shift.finding()}, over {self.drawn} entries")
        elif self._acceptance.won and (at_end or not self.settings.full):
            within = f", within the tolerance of {percent(self.settings.tolerance)}" if self._total else ""
            self._decide("accept", self._tally() + within)
        elif at_end:
            self._decide("inconclusive", f"{self._tally()}: too much to accept, too little to rule out noise")
        elif self.decision != "continue":
            self._decide("continue", UNDECIDED)

    def _tally(self) -> str:
        entries = f"{self.drawn} {'entry' if self.drawn == 1 else 'entries'}"
        if not self._total:
            return f"{self.drawn} of {entries} matched"
        if self.settings.distance in BINARY_DISTANCES:
            return f"{self._total:.0f} of {entries} differed"
        return f"the mean distance over {entries} was {self._total / self.drawn:.3f}"
