"""One candidate against one bank, in rounds: `next_plans`, the results of those plans, and again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from msgspec import structs

from probeid.bank.model import Recording
from probeid.compare.listings import denoised
from probeid.compare.mismatch import Mismatch, comparable, first_mismatch
from probeid.limits import DEFAULT_DEPTH
from probeid.model.calls import Observation
from probeid.model.listing import Listing, Moment
from probeid.model.report import Evidence, PackageChange
from probeid.stats.gates.factory import make_gate
from probeid.stats.gates.gate import Gate
from probeid.stats.gates.settings import GateSettings, Reference
from probeid.verification import declarations
from probeid.verification.flights import Flights
from probeid.verification.plan import Plan, Planner
from probeid.verification.sleepers import SleeperChecks
from probeid.verification.suspects import Suspect, retrials
from probeid.verification.tool import Result, ToolTrial

NOT_ASKED_FOR = "not asked for"
NOT_HARMLESS = "not read-only, and the server is not isolated; probe it with --allow-tool"


@dataclass(frozen=True)
class Scope:
    """Which tools a trial tests, and how strictly."""

    gate: GateSettings = field(default_factory=GateSettings)
    depth: int = DEFAULT_DEPTH
    candidates: int = 1
    tools: frozenset[str] | None = None  # None means all.
    harmless: frozenset[str] | None = None  # The only tools that may be called. None means all.

    def covers(self, tool: str) -> bool:
        return self.tools is None or tool in self.tools


class Trial:
    """Plans the rounds of one verification, and scores their answers."""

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
        self.sleepers = SleeperChecks(scope.depth)
        self.flights = Flights()
        self.outages: dict[Moment, Evidence] = {}  # Each becomes a finding if it happens again.
        self._rank = {index: rank for rank, index in enumerate(order)}
        self._planner = Planner(recording)
        self._retrials: dict[Plan, dict[int, Suspect]] = {}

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
        self._paused: frozenset[str] = frozenset()
        self._review(self.tools)

    def next_plans(self, connections: int = 1) -> list[Plan]:
        """The next round, to be asked for once the last has ended. None are left when the trial is over."""
        if rerun := self.flights.rerun():
            return rerun
        self._retrials = retrials([suspect for tool in self.tools.values() if (suspect := tool.suspect)])
        if self._retrials:
            return list(self._retrials)

        refused = {name for name, tool in self.tools.items() if tool.refused}
        for tool in self.tools.values():
            tool.count_strays()
            tool.avoid(refused)
        self._review(self.tools)
        live = {name: tool for name, tool in self.tools.items() if tool.order and not tool.paused}
        wanted = sorted(
            {index for tool in live.values() for index in tool.wanted()}, key=self._rank.__getitem__
        )
        plans = self._planner.spread(wanted, connections)
        if self.sleepers.due(live) and "no answer" not in self.findings:
            banks = {name: tool.order for name, tool in live.items()}
            self.sleepers.begin(plans[0], list(live), self._planner.deepen(plans, banks, self.scope.depth))
        elif not wanted and self.listing is not None:
            return []
        return plans

    def listed(self, moment: Moment, listing: Listing, effects: Observation) -> None:
        listing = denoised(listing, self.recording.listing, self.recording.listing_masks)
        self.blind.update(listing.unwatched)  # Workers may differ in what they can watch.
        if self.listing is None:
            self.listing = listing
            self.packages = declarations.package_changes(self.recording.listing, listing)
            for name in self.tools.keys() - listing.tools.keys():
                self.tools[name].skipped = self.tools[name].skipped or "no longer listed"
            self._review(self.tools)
        for name, evidence in declarations.definition_drift(self.recording, listing, moment).items():
            if self.scope.covers(name):
                self.definitions.setdefault(name, evidence)
        for finding in (
            declarations.instruction_drift(self.recording, listing, moment),
            self._repeated_outage(moment, effects),
            declarations.unprompted_drift(self.recording, effects.without(self.blind), moment),
        ):
            if finding is not None:
                self.findings.setdefault(finding.kind, finding)

    def answered(
        self,
        plan: Plan,
        position: int,
        observed: Sequence[Observation],
        calls_before: int,
        *,
        in_flight: bool = False,
    ) -> None:
        if position in plan.answered:
            return
        plan.answered[position] = calls_before
        index = plan.entries[position]
        entry = self.recording.entries[index]
        for step in entry.steps[: len(observed)]:
            self.tools[step.call.tool].calls += 1
        served = calls_before + len(observed)
        self.depth = max(self.depth, served)
        if self.flights.voids(plan, in_flight=in_flight):
            return

        observed = comparable(entry, observed, self.blind)
        mismatch = first_mismatch(index, entry, observed)
        if suspect := self._retrials.get(plan, {}).get(position):
            suspect.retried(mismatch)
            self._review([suspect.mismatch.tool])
            return
        right = [name for name in entry.tools if not self._counts_against(name, mismatch)]
        self.sleepers.answered(plan, position, observed, served, right)
        if index in self.results:
            for name in entry.tools:
                self.tools[name].repeated(differs=name not in right)
        self.results.setdefault(index, Result(observed, mismatch, in_flight))
        if mismatch is not None and in_flight:
            self.flights.end(plan, mismatch)
        elif mismatch is not None:
            self.tools[mismatch.tool].blame(mismatch, plan, position)
            self._review([mismatch.tool])
        for name in entry.tools:
            self.tools[name].consume()
        self._review(entry.tools)

    def finished(self, plan: Plan) -> None:
        self.sleepers.finished(plan, self._paused)
        for position, suspect in self._retrials.get(plan, {}).items():
            if position not in plan.answered:
                suspect.retried(None)
                self._review([suspect.mismatch.tool])

    def unwanted(self) -> frozenset[str] | None:
        """The tools whose remaining probes of this round can be dropped; None if that is all of them."""
        all_paused = len(self._paused) == len(self.tools) and not self._retrials
        return None if all_paused or self.flights.spoiled else self._paused

    def read_on(self) -> None:
        """Goes on to the end of the bank, although the gate has accepted."""
        self.scope = replace(self.scope, gate=structs.replace(self.scope.gate, full=True))
        for tool in self.tools.values():
            tool.restart_gate()

    def _review(self, names: Iterable[str]) -> None:
        """Notes which of these tools are paused. To ask them all after each answer would be quadratic."""
        if turned := [name for name in names if self.tools[name].paused != (name in self._paused)]:
            self._paused = self._paused.symmetric_difference(turned)

    def _counts_against(self, tool: str, mismatch: Mismatch | None) -> bool:
        """The other distances have their own idea of what differs, and judge the drawn entries alone."""
        return mismatch is not None and mismatch.spoils(tool) and self.scope.gate.distance == "default"

    def _repeated_outage(self, moment: Moment, effects: Observation) -> Evidence | None:
        if effects.status == "ok":
            return None
        outage = declarations.outage(self.recording, effects, moment)
        self.sleepers.not_listed(moment, as_admitted=outage is None)
        if outage is None or moment in self.outages:
            return outage
        self.outages[moment] = outage
        return None

    def _new_gate(self, reference: Reference) -> Gate:
        return make_gate(self.scope.gate, reference, candidates=self.scope.candidates, tools=self._tested)

    def _is_harmless(self, index: int) -> bool:
        harmless = self.scope.harmless
        return harmless is None or all(
            step.call.tool in harmless for step in self.recording.entries[index].steps
        )
