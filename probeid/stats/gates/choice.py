"""Choosing one of several candidates once each one's gate has ended."""

from collections.abc import Mapping

from msgspec import Struct

from probeid.stats.gates.gate import Gate
from probeid.stats.gates.paper import PaperGate
from probeid.stats.gates.settings import GateSettings
from probeid.stats.tails import ROUNDING


class Choice(Struct, frozen=True):
    """The candidate that was selected, if any, and why."""

    selected: str | None
    reason: str
    twins: tuple[str, ...] = ()  # Accepted candidates that behaviour could not tell apart.


def choose(settings: GateSettings, gates: Mapping[str, Gate]) -> Choice:
    """Only an accepted candidate is ever selected."""
    accepted = [name for name, gate in gates.items() if gate.decision == "accept"]
    undecided = [name for name, gate in gates.items() if gate.decision in ("continue", "inconclusive")]
    if not accepted:
        return Choice(None, "no candidate was accepted" if undecided else "no candidate behaves as admitted")
    measured = {name: gate for name, gate in gates.items() if isinstance(gate, PaperGate)}
    if measured and all(gate.scored and gate.decision != "continue" for gate in _standing(measured).values()):
        return _nearest_with_gap(settings, measured)
    if len(accepted) > 1:
        return _twins(accepted)
    if undecided:
        return Choice(None, f"{accepted[0]} was accepted, but {', '.join(undecided)} could not be ruled out")
    return Choice(accepted[0], f"{accepted[0]} is the only candidate that behaves as admitted")


def strict_choice(distances: Mapping[str, float]) -> str | None:
    """The nearest candidate, however far; None on a tie. For benchmarks: it carries no guarantee."""
    least = min(distances.values(), default=0.0)
    nearest = [name for name, distance in distances.items() if distance <= least + ROUNDING]
    return nearest[0] if len(nearest) == 1 else None


def _standing(gates: Mapping[str, PaperGate]) -> dict[str, PaperGate]:
    return {name: gate for name, gate in gates.items() if gate.decision != "refuse"}


def _nearest_with_gap(settings: GateSettings, gates: Mapping[str, PaperGate]) -> Choice:
    """The paper's rule. A sequential gate drops those it refuses; one that looks once compares them all."""
    rivals = _standing(gates)
    nearest = min(rivals, key=lambda name: rivals[name].mean_distance)
    best = rivals.pop(nearest)
    if best.decision != "accept":
        return Choice(None, f"the nearest candidate, {nearest}, was not accepted")
    if not settings.sequential:
        rivals = {
            name: gate for name, gate in gates.items() if name != nearest and gate.scored == best.scored
        }

    def too_close(rival: PaperGate) -> bool:
        gap = rival.mean_distance - best.mean_distance
        return gap <= ROUNDING or gap < best.radius(best.scored) + rival.radius(rival.scored)

    close = [name for name, rival in rivals.items() if too_close(rival)]
    if not close:
        return Choice(nearest, f"{nearest} is the nearest candidate, by a gap that chance does not explain")
    if twins := [name for name in close if gates[name].decision == "accept"]:
        return _twins([nearest, *twins])
    return Choice(None, f"{nearest} is the nearest candidate, but too close to {', '.join(close)}")


def _twins(names: list[str]) -> Choice:
    return Choice(None, f"{', '.join(names)} cannot be told apart by behaviour", tuple(names))
