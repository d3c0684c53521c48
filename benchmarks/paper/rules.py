"""Strict choice under each distance, and the paper's gates."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from statistics import fmean

from benchmarks.paper.cases import Case, Responder
from benchmarks.paper.payloads import as_in_paper
from probeid.model.calls import Observation
from probeid.stats.distances.kernel import mmd
from probeid.stats.distances.paired import equality, structural
from probeid.stats.distances.shift import default_distance
from probeid.stats.gates.choice import choose, strict_choice
from probeid.stats.gates.factory import make_gate
from probeid.stats.gates.gate import Gate
from probeid.stats.gates.settings import GateSettings, Reference, Sample

FIXED = GateSettings("fixed", "structural", delta=0.05, draws=64)
SEQUENTIAL = GateSettings("sequential", "structural", delta=0.05, tolerance=0.2)

Distance = Callable[[Case, Sequence[int], Sequence[Observation]], float]


def _default(case: Case, entries: Sequence[int], answers: Sequence[Observation]) -> float:
    return default_distance([case.steps[at] for at in entries], answers)


def _in_paper_form(between: Callable[[list[Observation], list[Observation]], float]) -> Distance:
    def distance(case: Case, entries: Sequence[int], answers: Sequence[Observation]) -> float:
        return between([as_in_paper(case.steps[at].expected) for at in entries], [*map(as_in_paper, answers)])

    return distance


DISTANCES: dict[str, Distance] = {
    "default": _default,
    "structural": _in_paper_form(lambda left, right: fmean(map(structural, left, right))),
    "equality": _in_paper_form(lambda left, right: fmean(map(equality, left, right))),
    "mmd": _in_paper_form(mmd),
}


def nearest(
    case: Case, pool: Mapping[str, Responder], entries: Sequence[int], distances: Sequence[str]
) -> dict[str, str | None]:
    """The strict choice under each distance, all from the same answers."""
    return {
        method: strict_choice(scores) for method, scores in scored(case, pool, entries, distances).items()
    }


def scored(
    case: Case, pool: Mapping[str, Responder], entries: Sequence[int], distances: Sequence[str]
) -> dict[str, dict[str, float]]:
    answers = {respond: [respond(at) for at in entries] for respond in dict.fromkeys(pool.values())}
    table = {}
    for name in distances:
        scores = {respond: DISTANCES[name](case, entries, said) for respond, said in answers.items()}
        table[f"{name}, strict"] = {rival: scores[pool[rival]] for rival in pool}
    return table


class PaperGates:
    """The trusted tool's own distance is measured on the very answers that it gives later, which helps it."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._expected = [as_in_paper(step.expected) for step in case.steps]
        self._said = cache(lambda respond, at: as_in_paper(respond(at)))
        own = fmean(structural(self._expected[at], as_in_paper(said)) for at, said in enumerate(case.answers))
        self._reference = Reference(len(case.steps), own_distance=own)

    def verify(self, respond: Responder, settings: GateSettings, seed: int, candidates: int = 1) -> Gate:
        gate = make_gate(settings, self._reference, candidates=candidates)
        for at in self._case.draw(len(self._expected), "gate", seed):
            if gate.decision != "continue":
                break
            expected, observed = self._expected[at], self._said(respond, at)
            gate.observe(Sample(expected != observed, True, expected, observed))
        return gate

    def select(self, pool: Mapping[str, Responder], seed: int) -> str | None:
        gates = {each: self.verify(each, FIXED, seed, len(pool)) for each in dict.fromkeys(pool.values())}
        return choose(FIXED, {name: gates[respond] for name, respond in pool.items()}).selected
