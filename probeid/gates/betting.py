"""The default gate: two one-sided sequential tests, one that can accept and one that can refuse."""

from probeid.gates import own_noise
from probeid.gates.gate import Gate, percent
from probeid.gates.settings import BINARY_DISTANCES, GateSettings, Reference, Sample
from probeid.gates.shift import ShiftTest
from probeid.gates.tails import clean_run_length, hypergeometric, whole_part
from probeid.gates.wealth import Wealth

# Graded totals have no next whole number, so "more than" a total means more by this much.
GRADED_STEP = 1e-6


class BettingGate(Gate):
    """Accepts wrongly with a chance of δ/candidates, and refuses wrongly with one of δ/tools.

    Acceptance is not shared among tools: a server is accepted only if all are, the changed one included.
    """

    def __init__(self, settings: GateSettings, reference: Reference, candidates: int, tools: int) -> None:
        super().__init__(settings, reference, candidates, tools)
        self._binary = settings.distance in BINARY_DISTANCES
        self._own_mismatches = round(self.noise * reference.replays)
        self._total = 0.0
        self._clean_end: int | None = None
        self._acceptance = self._acceptance_test(settings.delta / candidates)
        level = settings.delta / tools
        self._shift = None
        if reference.steady and settings.distance == "default":
            level /= 2
            self._shift = ShiftTest(reference.steady, level)
        self._refusal = self._refusal_test(self._reserve_confirmations(level))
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

    def progress(self) -> tuple[float, float]:
        if self._accepts_anything or self.decision == "refuse":
            return 0.0, float(self.decision == "refuse")
        toward_accept = self._acceptance.progress()
        if self.settings.full:
            toward_accept = min(toward_accept, self.drawn / self.reference.entries)
        return toward_accept, max(self._refusal.progress(), self._shift.progress() if self._shift else 0.0)

    def _acceptance_test(self, level: float) -> Wealth:
        """Bets against "more of the bank differs than the tolerance and the reference's noise allow"."""
        size, replays = self.reference.entries, self.reference.replays
        allowed = self.settings.tolerance
        if not self._binary:
            least = max(0.0, self.noise - own_noise.graded_radius(level / 2, replays))
            return Wealth(size, (allowed + least) * size + GRADED_STEP, level / 2)
        if self._own_mismatches:
            allowed += own_noise.least_rate(replays, self._own_mismatches, level / 2)
            return Wealth(size, whole_part(allowed * size) + 1, level / 2)
        too_many = whole_part(allowed * size) + 1
        if too_many > size:
            return Wealth(size, too_many, level)
        # Stake just enough on a clean run to win at the earliest draw that any valid test could.
        # The rest keeps acceptance within reach after a mismatch.
        spent = hypergeometric(0, size, too_many, clean_run_length(size, too_many, level))
        return Wealth(size, too_many, level, all_in=min(1.0, spent / level))

    def _reserve_confirmations(self, level: float) -> float:
        """Sets the confirmation rule, and returns what is left of `level` for the sequential test."""
        size, replays = self.reference.entries, self.reference.replays
        repeats = own_noise.repeats_needed(size, replays, level / 2)
        if repeats is None or self.settings.distance != "default":
            return level
        # A held-out mismatch may come from an entry that nearly always varies, and that would repeat.
        if not self._own_mismatches:
            self.confirmations = repeats
        return level - own_noise.repeat_risk(size, replays, repeats)

    def _refusal_test(self, level: float) -> Wealth:
        """Bets against "as much of the bank matches as would for the trusted tool"."""
        size, replays = self.reference.entries, self.reference.replays
        if self._binary:
            most: float = own_noise.most_mismatches(size, replays, self._own_mismatches, level / 2)
        elif self.noise:
            most = size * (self.noise + own_noise.graded_radius(level / 4, replays, size))
        else:  # A total distance is at most the number of entries that differ at all.
            most = own_noise.most_mismatches(size, replays, 0, level / 4)
        return Wealth(size, size - most, level / 2)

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
        else:
            self._decide("continue", f"{self._tally()}, which decides nothing yet")

    def _tally(self) -> str:
        entries = f"{self.drawn} {'entry' if self.drawn == 1 else 'entries'}"
        if not self._total:
            return f"{self.drawn} of {entries} matched"
        if self._binary:
            return f"{self._total:.0f} of {entries} differed"
        return f"the mean distance over {entries} was {self._total / self.drawn:.3f}"
