"""The gate for the MMD distance, which compares sets of answers and so has no score for one entry."""

import math

from probeid import limits
from probeid.model.calls import Observation
from probeid.stats.gates.gate import Gate
from probeid.stats.gates.settings import GateSettings, Reference, Sample

# The least p-value that the test can give is this many times smaller than its level.
RESOLUTION = 10


class PermutationGate(Gate):
    """A gate that looks once: it refuses if the two sets of answers differ significantly, else accepts.

    The test swaps the two answers to each probe at random, and refuses at p ≤ δ/tools.
    """

    def __init__(self, settings: GateSettings, reference: Reference, candidates: int, tools: int) -> None:
        super().__init__(settings, reference, candidates, tools)
        self._draws = settings.most_draws(reference.entries)
        self._level = settings.delta / tools
        self._permutations = math.ceil(RESOLUTION / self._level)
        self._expected: list[Observation] = []
        self._observed: list[Observation] = []
        self._at_fault: list[Observation] = []  # As observed, less the differences that other tools caused.
        too_few_pairs = 2.0 ** (1 - self._draws) * RESOLUTION > self._level
        if reference.entries and (too_few_pairs or self._permutations > limits.MMD_PERMUTATIONS):
            self._decide("inconclusive", f"no permutation test of {self._draws} entries can reach this δ")

    def clean_run(self) -> int:
        return self._draws - self.drawn if self.decision == "continue" else 0

    def progress(self) -> tuple[float, float]:
        if self.decision == "continue":
            return self.drawn / self._draws, 0.0
        return float(self.decision == "accept"), float(self.decision == "refuse")

    def _weigh(self, sample: Sample) -> None:
        if self.decision != "continue":
            return
        expected, observed = self._answers(sample)
        self._expected.append(expected)
        self._observed.append(observed)
        self._at_fault.append(expected if sample.differs and not sample.blamed else observed)
        if self.drawn == self._draws:
            self._test()

    def _test(self) -> None:
        from probeid.stats.distances.kernel import mmd_test

        p_value = mmd_test(self._expected, self._observed, self._permutations)
        measured = f"(MMD permutation test on {self.drawn} entries, p = {p_value:.2g})"
        if p_value > self._level:
            self._decide("accept", f"no difference was found between the two sets of answers {measured}")
        elif mmd_test(self._expected, self._at_fault, self._permutations) <= self._level:
            self._decide("refuse", f"the answers are distributed differently {measured}")
        else:
            self._decide("inconclusive", f"the answers differ, but another tool may be the cause {measured}")
