"""Gates turn a tool's drawn entries into a decision with a bounded chance of error. See docs/method.md."""

from probeid.gates.betting import BettingGate
from probeid.gates.choice import Choice, choose, strict_choice
from probeid.gates.gate import Decision, Gate
from probeid.gates.guarantees import guarantee
from probeid.gates.paper import ExactGate, FixedGate, SequentialGate
from probeid.gates.permutation import PermutationGate
from probeid.gates.settings import DISTANCES, GATES, GateSettings, Reference, Sample

__all__ = [
    "DISTANCES",
    "GATES",
    "Choice",
    "Decision",
    "Gate",
    "GateSettings",
    "Reference",
    "Sample",
    "choose",
    "guarantee",
    "make_gate",
    "strict_choice",
]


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
