"""One candidate against one bank, in rounds: `next_plans`, the results of those plans, and again."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import groupby
from operator import or_

from msgspec import structs

from probeid.bank.model import Recording
from probeid.code.inventory import Inventory, compare_code, compare_install_code
from probeid.compare.mismatch import Mismatch, comparable, first_mismatch
from probeid.compare.platforms import PlatformChange
from probeid.limits import DEFAULT_DEPTH
from probeid.model.calls import Observation
from probeid.model.listing import Listing, Moment
from probeid.model.report import CodeReport, Evidence, SkipReason
from probeid.stats.gates.factory import make_gate
from probeid.stats.gates.gate import Gate
from probeid.stats.gates.settings import GateSettings, Reference
from probeid.verification.causes import Causes
from probeid.verification.declarations import Declarations
from probeid.verification.flights import Flights
from probeid.verification.plan import Plan, Planner
from probeid.verification.remainder import Remainder
from probeid.verification.sleepers import SleeperChecks
from probeid.verification.suspects import FollowUps
from probeid.verification.tool import PausedTools, Result, ToolTrial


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

    def fitted_to(self, recording: Recording) -> "Scope":
        """No connection can last if the server has to be started anew every few calls."""
        is_cut = recording.watch.throttle.calls and self.depth <= DEFAULT_DEPTH
        return replace(self, depth=min(self.depth, 1)) if is_cut else self


class Trial:
    """Plans the rounds of one verification, and scores their answers."""

    def __init__(self, recording: Recording, order: Sequence[int], scope: Scope) -> None:
        self.recording = recording
        self.scope = scope = scope.fitted_to(recording)
        self.results: dict[int, Result] = {}
        self.depth = 0
        self.inventory: Inventory | None = None
        self.code: CodeReport | None = None
        self.install_code: tuple[Evidence, ...] = ()
        self.platform = PlatformChange(recording)
        self._early: list[Callable[[], None]] = []  # What came before the platform was known.
        self.declared = Declarations(recording, scope.covers)
        self.sleepers = SleeperChecks(scope.depth)
        self.flights = Flights(recording, isolated=scope.harmless is None)
        self._follow_ups = FollowUps()
        self._planner = Planner(recording)
        self._rank = {index: rank for rank, index in enumerate(order)}

        banks: dict[str, list[int]] = {name: [] for name in recording.listing.tools}
        for index in filter(self._is_harmless, order):
            for name in recording.entries[index].tools:
                banks[name].append(index)
        self._tested = max(1, sum(1 for name, bank in banks.items() if bank and scope.covers(name)))
        self.tools: dict[str, ToolTrial] = {}
        for name, bank in banks.items():
            tool = self.tools[name] = ToolTrial(name, recording, bank, self.results, self._gate_maker())
            if not scope.covers(name):
                tool.skipped = SkipReason.NOT_ASKED_FOR
            elif not bank:
                tool.skipped = SkipReason.NOT_RECORDED if tool.profile.skipped else SkipReason.NOT_HARMLESS
        self._paused = PausedTools(self.tools)
        # Only where the user asked for the whole bank, and not where changed code implies it.
        self.remainder = Remainder(self.tools, self._planner, scope.depth) if scope.gate.full else None
        self.causes = Causes(recording, whole_episodes=scope.gate.full)

    def next_plans(self, connections: int = 1) -> list[Plan]:
        """The next round, to be asked for once the last has ended. None are left when the trial is over."""
        if rerun := self.flights.rerun():
            return rerun
        suspects = [suspect for tool in self.tools.values() if (suspect := tool.suspect)]
        self._follow_ups = FollowUps(suspects)
        if self._follow_ups.plans:
            # Spare connections need not wait for a long replay.
            is_long = any(one.stage == "lead-up" and one.may_wait for one in suspects)
            beside = self._beside_a_replay() if is_long and connections > 1 else []
            return [*self._follow_ups.plans, *beside]

        refused = {name for name, tool in self.tools.items() if tool.refused}
        for tool in self.tools.values():
            tool.count_unscored()
            tool.avoid(refused)
        self._paused.review(self.tools)
        live = {name: tool for name, tool in self.tools.items() if tool.order and not tool.paused}
        for tool in live.values():
            tool.weigh_passes()
        draw = self._wanted() + self._wanted_again(live.values())
        plans = self._planner.spread(draw, connections)
        others = self._for_other_clients()
        if self.sleepers.due(live) and "no answer" not in self.declared.findings:
            banks = {name: tool.order for name, tool in live.items()}
            self.sleepers.begin(plans[0], list(live), self._planner.deepen(plans, banks, self.scope.depth))
        elif not draw and self.declared.listing is not None and not self.awaits_inventory:
            return others or (self.remainder.plans(connections) if self.remainder else [])
        return plans + others if connections > 1 else plans

    def listed(self, moment: Moment, listing: Listing, effects: Observation) -> None:
        if self.declared.listing is None and moment != "another client":
            for name in self.tools.keys() - listing.tools.keys():
                self.tools[name].skipped = self.tools[name].skipped or SkipReason.NO_LONGER_LISTED
            self._paused.review(self.tools)
        self.declared.add(moment, listing, effects)
        if effects.status != "ok":
            self.sleepers.not_listed(moment, as_admitted=not self.declared.is_outage(effects))

    @property
    def awaits_inventory(self) -> bool:
        return self.recording.inventory is not None and self.code is None

    @property
    def _awaits_platform(self) -> bool:
        return self.code is None and bool(self.recording.inventory and self.recording.inventory.platform)

    def inventoried(self, found: Inventory | None) -> None:
        assert self.recording.inventory is not None
        admitted = self.recording.inventory
        self.inventory, self.code = found, compare_code(admitted, found)
        self.install_code = compare_install_code(admitted, found)
        self.platform = PlatformChange(
            self.recording, found, same_releases=not self.declared.package_changes()
        )
        if self.code.state != "same":
            self._read_whole_bank()
        while self._early:
            self._early.pop(0)()

    def _read_whole_bank(self) -> None:
        """Other code may differ on one entry alone, which a sample would miss."""
        assert self.code is not None
        gate = self.scope.gate
        if self.scope.harmless is not None and not gate.full:
            because = "Only a sample was drawn, as a server that is not isolated can pass its probes on."
            self.code = structs.replace(self.code, summary=f"{self.code.summary} {because}")
        elif gate.gate == "betting" and gate.distance != "mmd":
            self.code = structs.replace(self.code, full=True)
            self.read_on()

    def answered(
        self, plan: Plan, position: int, seen: Sequence[Observation], before: int, in_flight: bool = False
    ) -> None:
        """`before` counts the calls that the connection had already served."""
        if self._awaits_platform:
            self._early.append(partial(self.answered, plan, position, seen, before, in_flight))
            return
        if position in plan.answered:
            return
        plan.answered[position] = before
        index = plan.entries[position]
        entry = self.recording.entries[index]
        for step in entry.steps[: len(seen)]:
            self.tools[step.call.tool].calls += 1
        served = before + len(seen)
        self.depth = max(self.depth, served)
        observed, mismatch = self._compare(index, seen)
        is_void = self.flights.voids(plan, in_flight=in_flight)
        if mismatch is not None:
            self.causes.add(mismatch, observed, is_traced=not (in_flight or is_void))
        if is_void:
            return

        if self.remainder:
            self.remainder.answered(index, entry, observed)
        if suspect := self._follow_ups.due_at(plan, position):
            suspect.retried(mismatch)
            self._paused.review([suspect.mismatch.tool])
            return
        right = [name for name in entry.tools if not self._counts_against(name, mismatch)]
        self.sleepers.answered(plan, position, observed, served, right)
        self._count_outside_the_draw(index, mismatch)
        self.results.setdefault(index, Result(observed, mismatch, attributable=not in_flight))
        if mismatch is not None and in_flight:
            self.flights.end(plan, mismatch)
        elif mismatch is not None:
            self.tools[mismatch.tool].blame(mismatch, plan, position)
            self._paused.review([mismatch.tool])
        for name in entry.tools:
            self.tools[name].consume()
        self._paused.review(entry.tools)

    def finished(self, plan: Plan) -> None:
        if self._awaits_platform:
            self._early.append(partial(self.finished, plan))
            return
        self.sleepers.finished(plan, self._paused.names)
        for suspect in self._follow_ups.unanswered(plan):
            suspect.retried(None)
            self._paused.review([suspect.mismatch.tool])

    def unwanted(self) -> frozenset[str] | None:
        """The tools whose remaining probes of this round can be dropped; None if that is all of them."""
        if self.remainder and self.remainder.is_under_way and not self.flights.spoiled:
            return self.remainder.given_up
        all_paused = len(self._paused.names) == len(self.tools) and not self._follow_ups.plans
        return None if all_paused or self.flights.spoiled else self._paused.names

    def read_on(self) -> None:
        """Goes on to the end of the bank, although the gate has accepted."""
        self._rescore(replace(self.scope, gate=structs.replace(self.scope.gate, full=True)))

    def _rescore(self, scope: Scope) -> None:
        self.scope = scope
        for tool in self.tools.values():
            tool.new_gate = self._gate_maker()
            tool.restart_gate()

    def _compare(
        self, index: int, seen: Sequence[Observation]
    ) -> tuple[Sequence[Observation], Mismatch | None]:
        """Only an answer that differs is read again, as it would have been on the admitted platform."""
        entry = self.recording.entries[index]
        observed = comparable(entry, seen, self.declared.blind)
        mismatch = first_mismatch(index, entry, observed)
        if mismatch is None or (translated := self.platform.as_admitted(entry, observed)) is observed:
            return observed, mismatch
        return translated, first_mismatch(index, entry, translated)

    def _wanted(self) -> list[int]:
        wanted = {index for tool in self.tools.values() if tool.order for index in tool.wanted()}
        return sorted(wanted, key=self._rank.__getitem__)

    def _wanted_again(self, tools: Iterable[ToolTrial]) -> list[int]:
        """Pass by pass. Tools that share an entry share its repeats."""
        times = reduce(or_, (tool.wanted_again() for tool in tools), Counter[int]())
        turns = range(max(times.values(), default=0))
        return [index for turn in turns for index in times if times[index] > turn]

    def _beside_a_replay(self) -> list[Plan]:
        """What is left to ask if the mismatch was a flake."""
        wanted = self._wanted()
        return [*(self._planner.spread(wanted, 1) if wanted else ()), *self._for_other_clients()]

    def _for_other_clients(self) -> list[Plan]:
        """These entries are no part of the draw. A mismatch in one is followed up like any other."""
        due = [
            index
            for index, entry in enumerate(self.recording.entries)
            if entry.client and index not in self.results and self._is_harmless(index)
            if not all(self.tools[step.call.tool].paused for step in entry.steps)
        ]
        by_client = groupby(due, key=lambda index: self.recording.entries[index].client)
        return [Plan(list(indexes), droppable=False) for _, indexes in by_client]

    def _count_outside_the_draw(self, index: int, mismatch: Mismatch | None) -> None:
        entry = self.recording.entries[index]
        if index in self.results:
            for name in entry.tools:
                self.tools[name].repeated(index, differs=self._counts_against(name, mismatch))
        elif entry.client:
            name = mismatch.tool if mismatch else entry.steps[-1].call.tool
            self.tools[name].as_others.append(self._counts_against(name, mismatch))

    def _counts_against(self, tool: str, mismatch: Mismatch | None) -> bool:
        """The other distances have their own idea of what differs, and judge the drawn entries alone."""
        return mismatch is not None and mismatch.spoils(tool) and self.scope.gate.distance == "default"

    def _gate_maker(self) -> Callable[[Reference], Gate]:
        """It does not refer to the trial: a cycle would leave a sweep's banks to the garbage collector."""
        return partial(make_gate, self.scope.gate, candidates=self.scope.candidates, tools=self._tested)

    def _is_harmless(self, index: int) -> bool:
        harmless, entry = self.scope.harmless, self.recording.entries[index]
        return harmless is None or harmless.issuperset(step.call.tool for step in entry.steps)
