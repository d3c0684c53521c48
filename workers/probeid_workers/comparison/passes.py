"""Runs lists of inputs on both versions, and keeps what differed and which changes were run."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from probeid import limits
from probeid.code.changes.difference import Change
from probeid.learning.recorded import RecordedEntry
from probeid.model.comparison import Case, Version
from probeid.model.masks import Rule
from probeid.updates.concerns import rank
from probeid.updates.runs import Run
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
    baseline: Baseline
    changes: frozenset[Change]  # That its input ran.

    @property
    def known(self) -> list[RecordedEntry]:
        records = self.baseline.records.values()
        return [one for one in records if self.suspect.tool in one.called][:_KNOWN_RECORDS]


class Passes:
    """Adds to `found`. A change counts as run only where a watched process answered as the plain ones did."""

    def __init__(self, versions: Versions, found: Findings, rules: Sequence[Rule]) -> None:
        self._versions, self._found, self._rules = versions, found, rules
        self._examiner = Examiner(versions, rules)
        self._leads: list[_Lead] = []

    @property
    def has_suspects(self) -> bool:
        return bool(self._leads)

    def run(self, plan: Plan, watched: int, seconds: float) -> None:
        """The first `watched` inputs are also sent to a watched process, in the same order."""
        versions = self._versions
        old, new = versions.run([OLD, NEW], plan, seconds)
        if not old.moments:
            return
        plan = plan.until(min(len(old.answers), len(new.answers)))
        del old.answers[len(plan.inputs) :], new.answers[len(plan.inputs) :]
        left = {change.shown.version for change in self._found.unreached if change.place}
        sides = [Side(one, is_watched=True) for one in versions.watches if one in left]
        watches = dict(zip(sides, versions.run(sides, plan.until(watched), 3 * seconds), strict=True))
        olds, news = [old], [new]
        baseline = Baseline(plan.inputs, olds, self._rules)
        for more in ([OLD], [OLD, NEW]):
            if not any(baseline.suspects([run]) for run in (new, *watches.values())):
                break
            for side, run in zip(more, versions.run(more, plan, 3 * seconds), strict=True):
                (olds if side == OLD else news).append(run)
            baseline = Baseline(plan.inputs, olds, self._rules)
        suspects = baseline.suspects(news)
        reached: defaultdict[int | None, set[Change]] = defaultdict(set)
        for side, run in watches.items():
            self._credit(side.version, run, baseline, suspects, reached)
        self._leads += [_Lead(one, plan, baseline, frozenset(reached[one.position])) for one in suspects]
        self._count(baseline, news, suspects)

    def confirm(self, deadline: float) -> None:
        """The most alarming first. The deadline ends it only once there is a witness."""
        found = self._found
        groups = _by_cause(self._leads)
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

    def _confirm(self, leads: Sequence[_Lead], deadline: float) -> None:
        found = self._found
        for lead in leads[:_TRIES_PER_CAUSE]:
            if confirmed := self._examiner.confirm(lead.suspect, lead.plan, lead.known, deadline):
                case, suspect = confirmed
                evidence = self._examiner.evidence(case, suspect)
                assert evidence.witness is not None
                found.witnesses.append(
                    (suspect.tool, replace(evidence, witness=replace(evidence.witness, alike=len(leads) - 1)))
                )
                others = {one.suspect.tool for one in leads} - {suspect.tool, None}
                found.unsettled |= dict.fromkeys(others, f"it differed as {suspect.tool or 'the server'} did")
                return
        for lead in leads:
            if lead.suspect.tool not in lead.baseline.noisy_tools or len(leads) > _TRIES_PER_CAUSE:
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
        differing = baseline.mismatches(run).keys() - {one.position for one in suspects if one.is_answer}
        changes = {*index.of(run.outside_calls).run, *index.imported(collector.imported)}
        for at, calls in enumerate(run.branches):
            if at in baseline.records and at not in differing:
                reached[at].update(
                    *(index.of(branches, is_answered=is_real).run for branches, is_real in calls)
                )
                changes |= reached[at]
        self._found.run.update(one for one in changes if not collector.is_compiled(one.path))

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


def _by_cause(leads: Sequence[_Lead]) -> list[list[_Lead]]:
    """Differences of one kind are kept apart where one ran changed code that the others did not."""
    groups: list[list[_Lead]] = []
    by_cause: defaultdict[object, list[list[_Lead]]] = defaultdict(list)
    for lead in sorted(leads, key=lambda one: (rank(one.suspect.concern), not one.suspect.is_answer)):
        alike = by_cause[lead.suspect.cause]
        explained = frozenset[Change]().union(*(group[0].changes for group in alike))
        if alike and (lead.changes <= explained or len(alike) >= _TRIES_PER_CAUSE):
            alike[-1].append(lead)
        else:
            alike.append([lead])
            groups.append(alike[-1])
    return groups
