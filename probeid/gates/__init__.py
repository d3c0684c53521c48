"""Gates turn a tool's drawn entries into a decision with a bounded chance of error. See docs/method.md."""

from probeid.gates.betting import BettingGate
from probeid.gates.gate import Decision, Gate
from probeid.gates.settings import DISTANCES, GATES, GateSettings, Reference, Sample

__all__ = ["DISTANCES", "GATES", "Decision", "Gate", "GateSettings", "Reference", "Sample", "make_gate"]


def make_gate(settings: GateSettings, reference: Reference, *, candidates: int = 1, tools: int = 1) -> Gate:
    return BettingGate(settings, reference, candidates, tools)
