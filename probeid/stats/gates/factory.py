"""Picks the kind of gate that the settings ask for."""

from probeid.stats.gates.betting.gate import BettingGate
from probeid.stats.gates.gate import Gate
from probeid.stats.gates.paper import ExactGate, FixedGate, SequentialGate
from probeid.stats.gates.permutation import PermutationGate
from probeid.stats.gates.settings import GateSettings, Reference


def make_gate(settings: GateSettings, reference: Reference, *, candidates: int = 1, tools: int = 1) -> Gate:
    """A gate for one tool of one candidate; `candidates` and `tools` say how many share δ."""
    if candidates < 1 or tools < 1:
        raise ValueError("δ must be shared among at least one candidate and one tool")
    kind: type[Gate]
    if settings.distance == "mmd":
        kind = PermutationGate
    elif settings.gate == "betting":
        kind = BettingGate
    elif settings.sequential:
        kind = SequentialGate
    else:
        kind = ExactGate if settings.gate == "exact" else FixedGate
    return kind(settings, reference, candidates, tools)
