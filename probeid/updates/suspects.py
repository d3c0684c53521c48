"""Finds where runs of the new version depart from runs of the old one, beyond the old one's own noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from probeid.bank.model import Entry, Recording, Step
from probeid.compare.concerns import cause_of, concern_of
from probeid.compare.mismatch import Mismatch, comparable, first_mismatch
from probeid.compare.outcome import label
from probeid.exploration.trace import Trace
from probeid.learning.listings import listing_masks, superseded_tools
from probeid.learning.masks.present import Present
from probeid.learning.recorded import LearningContext, RecordedEntry, Replay, learn_entries, with_background
from probeid.model.calls import Call, Observation
from probeid.model.comparison import Concern
from probeid.model.difference import Difference
from probeid.model.masks import Rule
from probeid.model.report import Evidence
from probeid.model.values import place_text
from probeid.updates.runs import Input, Run
from probeid.verification.declarations import Declarations
from probeid.verification.suspects import evidence_of


@dataclass(frozen=True, eq=False)
class Suspect:
    """A difference that every one of some runs showed."""

    tool: str | None  # None for the server as a whole.
    evidence: Evidence
    concern: Concern
    position: int | None = None  # Of the input that it showed at, or soon after.
    is_answer: bool = False  # Else it lies outside any one call.

    @property
    def is_effect(self) -> bool:
        """Then it may land on another call each time."""
        return self.concern in ("credential read", "new host", "new process", "side effects")

    def is_like(self, other: "Suspect") -> bool:
        return other.concern == self.concern and (self.is_effect or other.tool == self.tool)

    def overlaps(self, other: "Suspect") -> bool:
        return self.is_like(other) and not self._places.isdisjoint(other._places)

    @property
    def _places(self) -> frozenset[str]:
        return frozenset(place_text(one.path) for one in self.evidence.differences)

    @property
    def cause(self) -> tuple[object, ...]:
        """Equal for differences that probably have the same one."""
        if self.concern in ("credential read", "new host"):
            return (self.concern,)
        return cause_of(self.concern, self.tool, self.evidence.differences)


class Baseline:
    """The old version's answers to some inputs, with the noise that its further runs show."""

    def __init__(
        self,
        inputs: Sequence[Input],
        runs: Sequence[Run],
        rules: Sequence[Rule],
        known: Sequence[RecordedEntry] = (),
    ) -> None:
        """`known` are other inputs of the same tools, whose noise may hold for these too."""
        self._runs = runs
        self.records: dict[int, RecordedEntry] = {}
        for at, (calls, seen) in enumerate(zip(inputs, runs[0].answers, strict=False)):
            if all(one.status != "timeout" for one in seen):  # A busy machine may have caused that.
                trace = Trace(calls[: len(seen)], seen, tuple(map(label, seen)), (), 0.0)
                replays = [Replay(run.answers[at]) for run in runs[1:] if at < len(run.answers)]
                self.records[at] = RecordedEntry(trace, replays=replays)
        self._idle = [effects for run in runs for _, _, effects in run.moments]
        self._present = Present(min(run.began for run in runs), max(run.ended for run in runs), False)
        self._context = LearningContext(self._present, rules)
        self._known = known

    @cached_property
    def _entries(self) -> dict[int, Entry]:
        records = [*self.records.values(), *self._known]
        entries = learn_entries(records, with_background(self._context, records, self._idle))
        return {at: entries[record] for at, record in self.records.items()}

    @cached_property
    def _hosts(self) -> set[str]:
        seen = (one for run in self._runs for answers in run.answers for one in answers)
        return {str(event.get("host")) for one in (*self._idle, *seen) for event in one.network}

    @cached_property
    def noisy_tools(self) -> set[str]:
        return {
            tool
            for record in self.records.values()
            if any(replay.observations != record.trace.observations for replay in record.replays)
            for tool in record.called
        }

    def mismatches(self, run: Run) -> dict[int, Mismatch]:
        found = {}
        for at, seen in enumerate(run.answers):
            record = self.records.get(at)
            if record and repr(seen) != repr(record.trace.observations):  # Unlike `==`, it tells 1 from true.
                entry = self._entries[at]
                if mismatch := first_mismatch(at, entry, comparable(entry, seen, ())):
                    found[at] = mismatch
        return found

    def suspects(self, runs: Sequence[Run]) -> list[Suspect]:
        """What all these runs of the new version show, and none of the old one's."""
        found = [self.mismatches(run) for run in runs]
        # No mask explains these, so the old version differs from itself there.
        erratic = {at for run in self._runs[1:] for at in self.mismatches(run)} if any(found) else set()
        steady = [at for at in found[0] if at not in erratic and all(at in others for others in found)]
        answers = []
        for mismatch in map(found[0].__getitem__, steady):
            evidence = evidence_of(mismatch, confirmed=True)
            answers.append(
                Suspect(mismatch.tool, evidence, concern_of(evidence, self._hosts), mismatch.index, True)
            )
        strays = ({at: one for at, one in each.items() if at not in steady} for each in found)
        first, *others = (list(self._outside_calls(*pair)) for pair in zip(runs, strays, strict=True))
        keys = [{(one.tool, one.concern) for one in each} for each in others]
        return [*answers, *(one for one in first if all((one.tool, one.concern) in each for each in keys))]

    def _outside_calls(self, run: Run, strays: dict[int, Mismatch]) -> Iterator[Suspect]:
        """A request that nothing waits for lands now on one call and now on another, or after them all."""
        if not self._runs[0].moments:
            return
        if not run.moments:
            found = (Difference(("status",), "changed", "ok", "crash"),)
            yield Suspect(
                None, Evidence(kind="no answer", summary="did not start", differences=found), "no answer"
            )
            return
        declared = Declarations(self._recording, lambda _: True)
        for moment in run.moments:
            declared.add(*moment)
        late = {at: one.observed.without(["files"]) for at, one in strays.items()}
        effects = Observation(
            "ok",
            network=[one for seen in late.values() for one in seen.network],
            decoys=sorted({one for seen in late.values() for one in seen.decoys}),
            programs=sorted({one for seen in late.values() for one in seen.programs}),
        )
        declared.add_side_effects("after use", effects)
        hint = next((at for at, seen in late.items() if seen.has_side_effects), None)
        for tool, evidence in declared.definitions.items():
            yield Suspect(tool, evidence, concern_of(evidence, self._hosts))
        for evidence in (*declared.findings.values(), *declared.outages.values()):
            yield Suspect(None, evidence, concern_of(evidence, self._hosts), hint)

    @cached_property
    def _recording(self) -> Recording:
        """As much of one as says what the old version lists and does unasked."""
        first, *others = (run.moments[0][1] for run in self._runs if run.moments)
        later = [listing for run in self._runs for moment, listing, _ in run.moments if moment != "start"]
        late = [
            one for run in self._runs for answers in run.answers for one in answers if one.has_side_effects
        ]
        return Recording(
            listing=first,
            entries=(Entry(tuple(Step(Call("", {}), seen, "real") for seen in late), ()),),
            profiles={},
            startups=tuple(self._idle),
            later_tools=tuple(
                tool
                for one in (*others, *later)
                for name, tool in one.tools.items()
                if tool != first.tools.get(name)
            ),
            later_absent=tuple(tool for tool in first.tools if any(tool not in one.tools for one in later)),
            later_instructions=tuple({one.instructions for one in (*others, *later)}),
            listing_masks=listing_masks(first, others, self._present),
            superseded_tools=superseded_tools([first, *others, *later], self._present),
        )
