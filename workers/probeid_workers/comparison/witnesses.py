"""Turns a suspected difference into the smallest case that shows it in new processes, or drops it."""

import time
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from probeid import limits
from probeid.code.changes.difference import Change
from probeid.compare.concerns import rank
from probeid.learning.recorded import RecordedEntry
from probeid.model.comparison import Case, ChangedCode, Surroundings, Version, Witness
from probeid.model.masks import Rule
from probeid.model.report import Evidence
from probeid.updates.inputs import smaller
from probeid.updates.runs import Input, Run
from probeid.updates.surroundings import simpler
from probeid.updates.suspects import Baseline, Suspect
from probeid_workers.comparison.versions import NEW, OLD, Plan, Side, Versions

# Further processes, for as long as a difference is left. A glance is enough to choose between cases.
_GLANCE = ([OLD, NEW], [OLD])
_CONFIRMATION = (*_GLANCE, [OLD, NEW])
_FOR_NOISE = [OLD, NEW, OLD]  # Added to a confirmation if the old version differs from itself.
_LEAD_UPS = (2, 16)


class Examiner:
    """Runs cases on both versions with no hook loaded."""

    def __init__(self, versions: Versions, rules: Sequence[Rule]) -> None:
        self._versions, self._rules = versions, rules
        self._runs: dict[str, tuple[list[Run], list[Run]]] = {}  # By case.
        self._watched: dict[tuple[str, Version], Run] = {}
        self.noisy_tools: set[str] = set()  # Whose answers varied among processes of the old version.

    def differences(
        self,
        case: Case,
        known: Sequence[RecordedEntry] = (),
        stages: Sequence[Sequence[Side]] = _CONFIRMATION,
    ) -> list[Suspect]:
        """Those that every process of the new version shows, and none of the old one's."""
        plan = _plan(case)
        # The repeats after it only show the old version's noise.
        longer = Plan(
            [*plan.inputs, *[case.calls] * limits.NOISE_REPEATS * bool(case.calls)],
            case.surroundings,
            plan.wait_before,
        )
        olds, news = self._runs.setdefault(repr(case), ([], []))
        wanted: list[Side] = []
        found: list[Suspect] = []
        for stage in (*stages, _FOR_NOISE) if stages is _CONFIRMATION else stages:
            if stage is _FOR_NOISE and self.noisy_tools.isdisjoint(one.tool for one in found):
                break
            wanted += stage
            sides = [OLD] * (wanted.count(OLD) - len(olds)) + [NEW] * (wanted.count(NEW) - len(news))
            for side, run in zip(sides, self._versions.run(sides, longer), strict=True):
                (olds if side == OLD else news).append(run)
            baseline = Baseline(longer.inputs, olds, self._rules, known)
            self.noisy_tools |= baseline.noisy_tools
            suspects = baseline.suspects(news)
            found = [one for one in suspects if not one.is_answer or one.position == plan.wait_before]
            if not found:
                break
        return sorted(found, key=lambda one: rank(one.concern))

    def confirm(
        self,
        suspect: Suspect,
        plan: Plan,
        origin: int | None,
        known: Sequence[RecordedEntry],
        deadline: float,
    ) -> tuple[Case, Suspect] | None:
        """Smaller cases are looked for only until the deadline."""

        def shown(case: Case, stages: Sequence[Sequence[Side]] = _GLANCE) -> Suspect | None:
            return next(filter(suspect.is_like, self.differences(case, known, stages)), None)

        for first in self._cases(suspect, plan, origin, known):
            # Most cases are one input in the usual surroundings. Confirming it is then the only check needed.
            is_plain = first == Case(first.calls) and suspect.is_answer and not suspect.is_effect
            if not is_plain and not shown(first):
                continue
            case = first
            while time.monotonic() < deadline:
                if (found := next(filter(shown, _simpler(case, suspect)), None)) is None:
                    break
                case = found
            if case.calls and not (case.repeats or case.earlier or case.surroundings.waited_seconds):
                case = replace(case, calls=self._shrunk(case, suspect, known, deadline))
            for each in (case, first):
                if confirmed := shown(each, _CONFIRMATION):
                    return each, confirmed
        return None

    def evidence(self, case: Case, suspect: Suspect, known: Collection[Change] = ()) -> Evidence:
        """`known` is the changed code that a larger input ran. If that is one piece, it is the cause."""
        own = [one.shown for one in known if not one.is_governed]
        code = tuple(own) if len(own) == 1 else self._changed_code(case, suspect)
        starts_process = any("process" in one.capabilities for one in code)
        concern = min(suspect.concern, "new process", key=rank) if starts_process else suspect.concern
        calls = suspect.evidence.calls or case.calls
        return replace(suspect.evidence, entry=None, calls=calls, witness=Witness(concern, case, code))

    def _cases(
        self, suspect: Suspect, plan: Plan, origin: int | None, known: Sequence[RecordedEntry]
    ) -> Iterator[Case]:
        """With more and more of what came before."""
        varied = plan.surroundings
        if not suspect.is_answer:
            yield Case(surroundings=varied)
        if not plan.inputs:
            return
        if origin is not None and origin != suspect.position:
            yield Case(plan.inputs[origin], surroundings=varied)
        at = len(plan.inputs) - 1 if suspect.position is None else suspect.position
        calls, before = plan.inputs[at], tuple(plan.inputs[:at])
        calls = calls[: len(suspect.evidence.calls) or None]
        yield Case(calls, surroundings=varied)
        if all(one == calls for one in before):
            yield Case(calls, len(before), surroundings=varied)
            return
        if (
            suspect.is_answer
            and not suspect.is_effect
            and (repeats := self._repeats_needed(calls, sum(map(len, before)), suspect, varied, known))
        ):
            yield Case(calls, repeats, surroundings=varied)
        for length in (*(one for one in _LEAD_UPS if one < at), at):
            yield Case(calls, earlier=before[-length:], surroundings=varied)

    def _repeats_needed(
        self, calls: Input, most: int, suspect: Suspect, varied: Surroundings, known: Sequence[RecordedEntry]
    ) -> int | None:
        """For a server that only counts its calls."""
        plan = Plan([calls] * (most + 1), varied, 1)
        *olds, new = self._versions.run([OLD, OLD, NEW], plan)
        suspects = Baseline(plan.inputs, olds, self._rules, known).suspects([new])
        return next((one.position for one in suspects if one.is_answer and suspect.is_like(one)), None)

    def _shrunk(self, case: Case, suspect: Suspect, known: Sequence[RecordedEntry], deadline: float) -> Input:
        """Each round tries all the smaller inputs on both versions, and takes the smallest that differs."""
        calls = case.calls
        if time.monotonic() > deadline or next(smaller(calls), None) is None:
            return calls
        with self._versions.kept_running(case.surroundings) as run:
            for _ in range(limits.SHRINKING_ROUNDS):
                inputs = list(islice(smaller(calls), limits.SHRINKING_INPUTS))
                old, new = run(inputs)
                found = Baseline(inputs, [old], self._rules, known).suspects([new])
                alike = [one.evidence.calls for one in found if one.is_answer and one.overlaps(suspect)]
                calls = min(alike, key=lambda one: len(repr(one)), default=calls)
                if not alike or time.monotonic() > deadline:
                    break
        return calls

    def _changed_code(self, case: Case, suspect: Suspect) -> tuple[ChangedCode, ...]:
        """What the last calls ran of it, or else what ran outside any call. The innermost comes first."""
        versions = self._versions
        changed = [version for version in ("new", "old") if versions.indexes[version].changes]
        for version in (one for one in changed if one in versions.watches):
            if (key := (repr(case), version)) not in self._watched:
                (self._watched[key],) = versions.run([Side(version, is_watched=True)], _plan(case))
            run, index = self._watched[key], versions.indexes[version]
            in_calls = {one for branches, _ in (run.branches or [()])[-1] for one in index.of(branches).run}
            outside = index.of(run.outside_calls).run
            ran = (in_calls or outside) if suspect.is_answer else in_calls | outside
            changes = [one for one in index.changes if one in ran and not one.is_governed]
            changes.sort(key=lambda one: (one.is_declaration, not one.shown.capabilities, -len(one.approach)))
            if changes:
                by_line = {(one.shown.file, one.shown.line): one.shown for one in reversed(changes)}
                return tuple(reversed(by_line.values()))[: limits.WITNESS_CHANGES]
        return ()


def _simpler(case: Case, suspect: Suspect) -> Iterator[Case]:
    """A side effect that nothing waits for may come from an earlier call than the one it was seen at."""
    yield from (replace(case, surroundings=one) for one in simpler(case.surroundings))
    if earlier := case.earlier:
        half = (len(earlier) + 1) // 2
        yield replace(case, earlier=earlier[half:])
        if suspect.is_effect:
            yield replace(case, calls=earlier[half - 1], earlier=earlier[: half - 1])
        if half < len(earlier):
            yield replace(case, earlier=earlier[:half])


def _plan(case: Case) -> Plan:
    inputs = [*case.earlier, *[case.calls] * (case.repeats + 1) * bool(case.calls)]
    return Plan(inputs, case.surroundings, max(len(inputs) - 1, 0))
