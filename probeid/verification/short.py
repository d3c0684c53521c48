"""A short draw, for code that has passed a full check before. Any doubt turns it into a full check."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from msgspec import structs

from probeid import limits
from probeid.bank.model import Recording
from probeid.code.inventory import Inventory
from probeid.stats.gates.settings import GateSettings
from probeid.verification.plan import Plan
from probeid.verification.sleepers import SleeperChecks
from probeid.verification.trial import Scope, Trial

_DOUBTS = ("refuse", "inconclusive")


def can_be_short(gate: GateSettings) -> bool:
    """Any other gate was chosen for how it draws."""
    is_default = (gate.gate, gate.distance, gate.full) == ("betting", "default", False)
    return is_default and gate.tolerance < limits.SHORT_DRAW_TOLERANCE


class ShortTrial(Trial):
    """A trial at a wide tolerance, with no sleeper check and no other client, while `is_short` holds.

    It goes on as a full one with the same draw and results, so no answer is forgotten or tested twice.
    """

    def __init__(
        self,
        recording: Recording,
        order: Sequence[int],
        scope: Scope,
        is_verified: Callable[[Inventory], bool],
    ) -> None:
        gate = structs.replace(scope.gate, tolerance=limits.SHORT_DRAW_TOLERANCE)
        super().__init__(recording, order, replace(scope, gate=gate, depth=0))
        self.is_short = True
        self._full_scope = scope.fitted_to(recording)
        self._is_verified = is_verified

    def next_plans(self, connections: int = 1) -> list[Plan]:
        if self.is_short and self._is_in_doubt():
            self._lengthen()
        return super().next_plans(1 if self.is_short else connections)

    def inventoried(self, found: Inventory | None) -> None:
        if found is None or not self._is_verified(found):
            self._lengthen()
        super().inventoried(found)

    def _read_whole_bank(self) -> None:
        if not self.is_short:  # Verified code that is not the bank's has had that.
            super()._read_whole_bank()

    def _for_other_clients(self) -> list[Plan]:
        return [] if self.is_short else super()._for_other_clients()

    def _is_in_doubt(self) -> bool:
        declared = self.declared
        if declared.findings or declared.definitions or declared.outages or self.install_code:
            return True
        return any(tool.mismatches or tool.gate.decision in _DOUBTS for tool in self.tools.values())

    def _lengthen(self) -> None:
        self.is_short = False
        self.sleepers = SleeperChecks(self._full_scope.depth)
        self._rescore(self._full_scope)
        self._paused.review(self.tools)
