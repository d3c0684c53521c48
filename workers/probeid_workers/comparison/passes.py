"""Runs lists of inputs on both versions, and keeps what differed and which changes were run."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from probeid import limits
from probeid.code.changes.difference import Change
from probeid.compare.concerns import rank
from probeid.learning.recorded import RecordedEntry
from probeid.model.comparison import Case, Version
from probeid.model.masks import Rule
from probeid.updates.inputs import Tried
from probeid.updates.runs import Input, Run
from probeid.updates.suspects import Baseline, Suspect
from probeid.updates.verdict import Findings
from probeid_workers.comparison.versions import NEW, OLD, Plan, Side, Versions
from probeid_workers.comparison.witnesses import Examiner

_KNOWN_RECORDS = 16  # Of a tool's other inputs, that a confirmation also learns noise from.
_TRIES_PER_CAUSE = 3


@dataclass(frozen=True, eq=False)
class _Lead:
    suspect: Suspect
    plan: Plan
    origin: int | None  # The input that probably caused it.
    baseline: Baseline
    changes: frozenset[Change]  # That its input ran.

    @property
    def known(self) -> list[RecordedEntry]:
        records = self.baseline.records.values()
        return [one for one in records if self.suspect.tool in one.called][:_KNOWN_RECORDS]

    def explains(self, other: "_Lead") -> bool:
        """Differences are kept apart where one ran changed code that the other did not."""
        mine, theirs = self.suspect, other.suspect
        # A crash takes its coverage report with it.
        if not (other.changes and mine.is_answer and theirs.is_answer) or theirs.concern == "no answer":
            return mine.cause == theirs.cause
        return (
            other.changes <= self.changes if mine.concern == theirs.concern else other.changes == self.changes
        )


class Passes:
    """Adds to `found`. A change counts as run only where a watched process answered as the plain ones did."""

    def __init__(self, versions: Versions, found: Findings, rules: Sequence[Rule]) -> None:
        self._versions, self._found, self._rules = versions, found, rules
        self._examiner = Examiner(versions, rules)
        self._leads: list[_Lead] = []

    @property
    def has_suspects(self) -> bool:
        return bool(self._leads)

    def run(self, plan: Plan, watched: int, seconds: float, tried: Sequence[Tried] = ()) -> Sequence[Input]:
        """Returns the inputs that there was time for. The first `watched` also go to a watched process.

        What exploration saw of the others, in `tried`, serves only to group their differences.
        """
        versions = self._versions
        old, new = versions.run([OLD, NEW], plan, seconds)
        if not old.moments:
            return ()
        plan = plan.until(min(len(old.answers), len(new.answers)))
        del old.answers[len(plan.inputs) :], new.answers[len(plan.inputs) :]
        sides = self._watched_sides() if watched or not self._found.inputs else []
        watches = dict(zip(sides, versions.run(sides, plan.until(watched), 3 * seconds), strict=True))
        olds, news = [old], [new]
        baseline = Baseline(plan.inputs, olds, self._rules)
        for more in ([OLD], [OLD, NEW]):
            differing = {one.tool for one in baseline.suspects([new])}
            if differing and olds[1:] and differing.isdisjoint(baseline.noisy_tools):
                break  # Confirming a witness takes further processes anyway.
            if not differing and not any(baseline.suspects([run]) for run in watches.values()):
                break
            for side, run in zip(more, versions.run(more, plan, 3 * seconds), strict=True):
                (olds if side == OLD else news).append(run)
            baseline = Baseline(plan.inputs, olds, self._rules)
        suspects = baseline.suspects(news)
        self._examiner.noisy_tools |= baseline.noisy_tools
        reached: defaultdict[int | None, set[Change]] = defaultdict(set)
        explored = {repr(one.calls): one.reached.run for one in tried}
        for at, calls in enumerate(plan.inputs):
            reached[at].update(one for one in explored.get(repr(calls), ()) if not one.is_replaced)
        for side, run in watches.items():
            self._credit(side.version, run, baseline, suspects, reached)
        own = [one for one in self._found.changes if not (one.is_governed or one.is_declaration)]
        sole = own if len(own) == 1 and own[0] in self._found.run and not self._found.packages else []
        for one in suspects:
            origin = _origin(one, reached)
            self._leads.append(_Lead(one, plan, origin, baseline, frozenset(sole or reached[origin])))
        self._count(baseline, news, suspects)
        return plan.inputs

    def reaches_more(self, plan: Plan, seconds: float) -> bool:
        """Whether it runs a change that has not run. One process tells that, where a pass takes three."""
        sides, unreached = self._watched_sides(), set(self._found.unreached)
        for side, run in zip(sides, self._versions.run(sides, plan, seconds), strict=True):
            index = self._versions.indexes[side.version]
            branches = {run.outside_calls, *(each for calls in run.branches for each, _ in calls)}
            if not run.moments or any(index.of(each).run & unreached for each in branches):
                return True
        return False

    def confirm(self, deadline: float) -> None:
        """The most alarming first. The deadline ends it only once there is a witness."""
        found = self._found
        groups, self._leads = _by_cause(self._leads), []
        for leads in groups:
            is_cheap = leads[0].suspect.evidence.kind == "definition" and any(
                one.kind == "definition" for _, one in found.witnesses
            )
            answers = sum(one.kind != "definition" for _, one in found.witnesses)
            has_room = not found.witnesses or (answers < limits.WITNESSES and time.monotonic() < deadline)
            if is_cheap or has_room:
                self._confirm(leads, deadline)
            else:
                found.unsettled |= {
                    lead.suspect.tool: "it differed too, and there was no time to confirm that"
                    for lead in leads
                }

    def replay(self, case: Case) -> None:
        found = self._found
        for suspect in self._examiner.differences(case):
            found.witnesses.append((suspect.tool, self._examiner.evidence(case, suspect)))
        found.calls.update(call.tool for call in case.calls)
        found.inputs, found.is_replay = 1, True

    def _watched_sides(self) -> list[Side]:
        left = {change.shown.version for change in self._found.unreached if change.place}
        return [Side(one, is_watched=True) for one in self._versions.watches if one in left]

    def _confirm(self, leads: Sequence[_Lead], deadline: float) -> None:
        found = self._found
        for lead in leads[:_TRIES_PER_CAUSE]:
            if confirmed := self._examiner.confirm(
                lead.suspect, lead.plan, lead.origin, lead.known, deadline
            ):
                case, suspect = confirmed
                evidence = self._examiner.evidence(case, suspect, lead.changes if suspect.is_answer else ())
                assert evidence.witness is not None
                found.witnesses.append(
                    (suspect.tool, replace(evidence, witness=replace(evidence.witness, alike=len(leads) - 1)))
                )
                others = {one.suspect.tool for one in leads} - {suspect.tool, None}
                found.unsettled |= dict.fromkeys(others, f"it differed as {suspect.tool or 'the server'} did")
                return
        for lead in leads:
            if lead.suspect.tool not in self._examiner.noisy_tools or len(leads) > _TRIES_PER_CAUSE:
                found.unsettled[lead.suspect.tool] = "it differed, but not again in new processes"

    def _credit(
        self,
        version: Version,
        run: Run,
        baseline: Baseline,
        suspects: Sequence[Suspect],
        reached: defaultdict[int | None, set[Change]],
    ) -> None:
        """Code that ran by chance, or only under the hook, has not been compared."""
        index, collector = self._versions.indexes[version], self._versions.watches[version].collector
        outside = (one for one in baseline.suspects([run]) if not one.is_answer)
        if not run.moments or any(not any(map(one.is_like, suspects)) for one in outside):
            return
        has_effects = any(one.is_effect for one in suspects)  # Those land on other calls in each process.
        differing = {
            at
            for at, one in baseline.mismatches(run).items()
            if not (has_effects and one.observed.has_side_effects)
        }
        differing -= {one.position for one in suspects if one.is_answer}
        changes = {*index.of(run.outside_calls).run, *index.imported(collector.imported)}
        for at, calls in enumerate(run.branches):
            ran = {one for branches, is_real in calls for one in index.of(branches, is_answered=is_real).run}
            reached[at].update(one for one in ran if not one.is_replaced)
            if at in baseline.records and at not in differing:
                changes |= ran
        self._found.run.update(
            one for one in changes if not (one.is_replaced or collector.is_compiled(one.path))
        )

    def _count(self, baseline: Baseline, news: Sequence[Run], suspects: Sequence[Suspect]) -> None:
        found = self._found
        calls = [call.tool for record in baseline.records.values() for call in record.trace.calls]
        found.inputs += len(baseline.records)
        found.calls.update(calls)
        found.depth = max(found.depth, len(calls))
        steady = {one.position for one in suspects}
        for at, mismatch in (pair for run in news for pair in baseline.mismatches(run).items()):
            if at not in steady and mismatch.tool not in baseline.noisy_tools:
                found.unsettled[mismatch.tool] = "it differed, but not again in new processes"


def _origin(suspect: Suspect, reached: Mapping[int | None, set[Change]]) -> int | None:
    """An effect that nothing waits for shows late. It is put down to the input that ran most changed code."""
    seen = suspect.position
    before = [at for at in reached if at is not None and reached[at] and (seen is None or at <= seen)]
    if suspect.is_answer and suspect.concern not in ("credential read", "new host"):
        return seen
    return max(before, key=lambda at: (len(reached[at]), at), default=seen) if suspect.is_effect else seen


def _by_cause(leads: Sequence[_Lead]) -> list[list[_Lead]]:
    """The first of each group is its most alarming."""
    groups: list[list[_Lead]] = []
    for lead in sorted(leads, key=lambda one: (rank(one.suspect.concern), not one.suspect.is_answer)):
        alike = [group for group in groups if group[0].suspect.cause == lead.suspect.cause]
        is_crowded = len(alike) >= _TRIES_PER_CAUSE
        group = next((one for one in groups if one[0].explains(lead)), alike[-1] if is_crowded else None)
        if group:
            group.append(lead)
        else:
            groups.append([lead])
    return groups
