"""Secret probes on the live connection: when one is due, which, and what its answer shows. No I/O."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from random import Random

from probeid import limits
from probeid.bank.model import Recording, Step
from probeid.bank.portable import portable_steps
from probeid.compare.answers import differs
from probeid.compare.rate_limits import is_notice, says_nothing_else
from probeid.model.calls import SIDE_EFFECTS, Observation
from probeid_orchestrator.proxy.decisions.evidence import ChangeEvidence, flake_bound

_HIGHEST_CHANCE = 0.5  # Both before and after a call, which makes one probe for each.


@dataclass
class _Suspicion:
    probes: int = 0
    matches_in_a_row: int = 0


class LiveProbes:
    """Schedules and judges the live probes of one connection.

    While `due` holds a probe, the agent's calls wait. An honest server is cut off with a chance of δ.
    Half of δ bounds its rate of flakes from the held-out replays, and half goes to the two betting tests.
    """

    def __init__(
        self, recording: Recording, tools: Collection[str], rate: float, delta: float, random: Random
    ) -> None:
        self.due: Step | None = None
        self.turned = False
        self._chance = rate / 2
        self._random = random
        self._dense_probes = 0  # So many more come at the highest rate.
        self._gap = self._draw_gap() if rate else math.inf
        pools = {tool: portable_steps(tool, recording.entries) for tool in tools if rate}
        self._pools = {tool: steps for tool, steps in pools.items() if steps}
        self._bounds = {
            tool: flake_bound(recording.profiles[tool].replays, delta / 2 / len(self._pools))
            for tool in self._pools
        }
        self._evidence = ChangeEvidence(delta / 4)
        # A server may notice a burst of probes and behave during it, so the others are also weighed alone.
        self._routine_evidence = ChangeEvidence(delta / 4)
        self._left_out: Collection[str] = ()
        self._usable = list(self._pools)
        self._unprobed = set(self._pools)
        self._suspicion: _Suspicion | None = None

    @property
    def tools(self) -> list[str]:
        return list(self._pools)

    def before_call(self, tool: str) -> None:
        if tool in self._unprobed and tool in self._usable and self.due is None:
            self._unprobed.remove(tool)
            self.due = self._draw(tool)
        else:
            self.after_call(tool)

    def after_call(self, tool: str) -> None:
        """Half the probes precede a call and half follow one, so timing does not tell which is which."""
        self._gap -= 1
        if self._gap >= 0:
            return
        self._gap = self._draw_gap()
        if self._usable and self.due is None:
            self.due = self._draw(tool if tool in self._usable else self._random.choice(self._usable))

    def observe(self, step: Step, *forms: Observation) -> bool:
        """Whether the answer differs in all its `forms`. If so it is asked again, then others of its tool."""
        tool = step.call.tool
        is_wrong = all(differs(step.expected.without(SIDE_EFFECTS), step.masks, seen) for seen in forms)
        if tool not in self._pools:  # It was retired while the probe was under way.
            return False
        if is_wrong and is_notice(forms[0], step.call.arguments) and says_nothing_else(forms[0], ()):
            self.due = None  # More would use up the agent's allowance. Any suspicion waits for the next.
            return True
        self._evidence.observe(is_wrong, self._bounds[tool])
        if self._suspicion is None:
            self._routine_evidence.observe(is_wrong, self._bounds[tool])
        self.turned = self._evidence.conclusive or self._routine_evidence.conclusive
        if is_wrong:
            self._dense_probes = limits.CLEARING_PROBES
            self._gap = self._draw_gap()
        suspicion = self._suspicion or (_Suspicion() if is_wrong else None)
        self.due = self._suspicion = None
        if suspicion and not self.turned:
            suspicion.probes += 1
            suspicion.matches_in_a_row = 0 if is_wrong else suspicion.matches_in_a_row + 1
            cleared = suspicion.matches_in_a_row >= limits.CLEARING_PROBES
            if not cleared and suspicion.probes < limits.SUSPICION_PROBES:
                self.due, self._suspicion = step if is_wrong else self._draw(tool), suspicion
        return is_wrong

    def retire(self, tools: Collection[str]) -> None:
        self._pools = {tool: steps for tool, steps in self._pools.items() if tool not in tools}
        self.leave_out(self._left_out)

    def leave_out(self, tools: Collection[str]) -> None:
        """Until this is called again."""
        self._left_out = tools
        self._usable = [tool for tool in self._pools if tool not in tools]
        if self.due and self.due.call.tool not in self._usable:
            self.due = self._suspicion = None

    def _draw_gap(self) -> float:
        """How many chances of a probe go by before the next: as if a coin were tossed at each."""
        chance = _HIGHEST_CHANCE if self._dense_probes else self._chance
        self._dense_probes = max(self._dense_probes - 1, 0)
        return self._random.expovariate(-math.log1p(-chance))

    def _draw(self, tool: str) -> Step:
        return self._random.choice(self._pools[tool])
