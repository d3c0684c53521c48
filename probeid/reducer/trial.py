"""One candidate against one bank, in rounds: `next_plans`, the results of those plans, and again."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from msgspec import structs

from probeid.bank.model import Recording
from probeid.calls import Observation
from probeid.gates import Gate, GateSettings, Reference, make_gate
from probeid.listing import Listing, Moment
from probeid.noise.listings import denoised
from probeid.reducer import declarations
from probeid.reducer.mismatch import comparable, first_mismatch
from probeid.reducer.plan import Plan, Planner
from probeid.reducer.suspects import Suspect, retrials
from probeid.reducer.tool import Result, ToolTrial
from probeid.report import Evidence, PackageChange

DEFAULT_DEPTH = 50
NOT_ASKED_FOR = "not asked for"
NOT_HARMLESS = "not read-only, and the server is not isolated; probe it with --allow-tool"


@dataclass(frozen=True)
class Scope:
    gate: GateSettings = field(default_factory=GateSettings)
    depth: int = DEFAULT_DEPTH
    candidates: int = 1
    tools: frozenset[str] | None = None  # None means all.
    harmless: frozenset[str] | None = None  # The only tools that may be called. None means all.

    def covers(self, tool: str) -> bool:
        return self.tools is None or tool in self.tools


class Trial:
    def __init__(self, recording: Recording, order: Sequence[int], scope: Scope) -> None:
        self.recording = recording
        self.scope = scope
        self.results: dict[int, Result] = {}
        self.listing: Listing | None = None
        self.definitions: dict[str, Evidence] = {}
        self.findings: dict[str, Evidence] = {}
        self.packages: tuple[PackageChange, ...] = ()
        self.blind = set(recording.listing.unwatched)  # Side-effect channels that cannot be compared.
        self.depth = 0
        self.sleepers_checked = scope.depth == 0
        self._rank = {index: rank for rank, index in enumerate(order)}
        self._planner = Planner(recording)
        self._retrials: dict[Plan, dict[int, Suspect]] = {}
        self._deep_plan: Plan | None = None
        self._stopped = False
        self._left_out: set[str] = set()  # Paused during the sleeper check, so not put through all of it.

        banks: dict[str, list[int]] = {name: [] for name in recording.listing.tools}
        for index in filter(self._is_harmless, order):
            for name in recording.entries[index].tools:
                banks[name].append(index)
        self._tested = max(1, sum(1 for name, bank in banks.items() if bank and scope.covers(name)))
        self.tools = {
            name: ToolTrial(name, recording, bank, self.results, self._new_gate)
            for name, bank in banks.items()
        }
        for name, tool in self.tools.items():
            if not scope.covers(name):
                tool.skipped = NOT_ASKED_FOR
            elif not tool.order:
                tool.skipped = tool.profile.skipped or NOT_HARMLESS

    def next_plans(self, connections: int = 1) -> list[Plan]:
        """The next round, to be asked for once the last has ended. None are left when the trial is over."""
        self._stopped = False
        self._retrials = retrials([suspect for tool in self.tools.values() if (suspect := tool.suspect)])
        if self._retrials:
            return list(self._retrials)

        refused = {name for name, tool in self.tools.items() if tool.refused}
        for tool in self.tools.values():
            tool.count_strays()
            tool.avoid(refused)
        live = {name: tool for name, tool in self.tools.items() if tool.order and not tool.paused}
        wanted = sorted(
            {index for tool in live.values() for index in tool.wanted()}, key=self._rank.__getitem__
        )
        plans = self._planner.spread(wanted, connections)
        if self._left_out & live.keys():
            self.sleepers_checked, self._left_out = False, set()
        if live and not self.sleepers_checked:
            self._planner.deepen(plans, {name: tool.order for name, tool in live.items()}, self.scope.depth)
            self._deep_plan = plans[0]
        elif not wanted and self.listing is not None:
            return []
        return plans

    def listed(self, moment: Moment, listing: Listing, effects: Observation) -> None:
        listing = denoised(listing, self.recording.listing, self.recording.listing_masks)
        if self.listing is None:
            self.listing = listing
            self.blind.update(listing.unwatched)
            self.packages = declarations.package_changes(self.recording.listing, listing)
            for name in self.tools.keys() - listing.tools.keys():
                self.tools[name].skipped = self.tools[name].skipped or "no longer listed"
        for name, evidence in declarations.definition_drift(self.recording, listing, moment).items():
            if self.scope.covers(name):
                self.definitions.setdefault(name, evidence)
        for finding in (
            declarations.instruction_drift(self.recording, listing, moment),
            declarations.outage(self.recording, effects, moment),
            declarations.unprompted_drift(self.recording, effects.without(self.blind), moment),
        ):
            if finding is not None:
                self.findings.setdefault(finding.kind, finding)

    def answered(self, plan: Plan, position: int, observed: Sequence[Observation], calls_before: int) -> None:
        if position in plan.answered:
            return
        plan.answered[position] = calls_before
        index = plan.entries[position]
        entry = self.recording.entries[index]
        for step in entry.steps[: len(observed)]:
            self.tools[step.call.tool].calls += 1
        self.depth = max(self.depth, calls_before + len(observed))

        observed = comparable(entry, observed, self.blind)
        mismatch = first_mismatch(index, entry, observed)
        if plan in self._retrials:
            if suspect := self._retrials[plan].get(position):
                suspect.retried(mismatch)
            return
        self.results.setdefault(index, Result(observed, mismatch))
        if mismatch is not None:
            self.tools[mismatch.tool].blame(mismatch, plan, position)
        for name in entry.tools:
            self.tools[name].consume()

    def finished(self, plan: Plan) -> None:
        if plan is self._deep_plan and not self._stopped:
            self.sleepers_checked = True
            self._left_out = {name for name, tool in self.tools.items() if tool.paused}
        for position, suspect in self._retrials.get(plan, {}).items():
            if position not in plan.answered:
                suspect.retried(None)

    def unwanted(self) -> frozenset[str] | None:
        """The tools whose remaining probes of this round can be dropped; None if that is all of them."""
        paused = frozenset(name for name, tool in self.tools.items() if tool.paused)
        self._stopped = self._stopped or (len(paused) == len(self.tools) and not self._retrials)
        return None if self._stopped else paused

    def read_on(self) -> None:
        """Goes on to the end of the bank, although the gate has accepted."""
        self.scope = replace(self.scope, gate=structs.replace(self.scope.gate, full=True))
        for tool in self.tools.values():
            tool.restart_gate()

    def _new_gate(self, reference: Reference) -> Gate:
        return make_gate(self.scope.gate, reference, candidates=self.scope.candidates, tools=self._tested)

    def _is_harmless(self, index: int) -> bool:
        harmless = self.scope.harmless
        return harmless is None or all(
            step.call.tool in harmless for step in self.recording.entries[index].steps
        )
