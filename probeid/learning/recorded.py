"""Entries in the making: recorded traces with their replays, and the masks that these teach."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from msgspec import structs

from probeid.bank.model import Entry, Step
from probeid.compare.effects import Ambient, ambient_of, essential, with_cache_state, without
from probeid.compare.mismatch import aligned
from probeid.compare.outcome import label
from probeid.exploration.trace import Trace
from probeid.learning.background import background_masks, learn_ambient
from probeid.learning.flakes import without_flakes
from probeid.learning.masks.learn import StepReplays, learn_masks
from probeid.learning.masks.present import Present
from probeid.learning.rules import rule_masks, with_rules
from probeid.model.calls import NO_ANSWER, Observation, Reset
from probeid.model.masks import Mask, Rule


class Replay(NamedTuple):
    """What an entry's calls gave when they were run again."""

    observations: tuple[Observation, ...]
    moved: bool = False  # Seen under a moved clock.

    @property
    def answered(self) -> bool:
        return all(seen.status not in NO_ANSWER for seen in self.observations)


@dataclass(eq=False)
class RecordedEntry:
    """A trace and its replays, from which an entry is learned."""

    trace: Trace
    restart: bool = False  # Whether it needs a fresh process.
    overhead: float = 0.0  # Seconds for that, or for the waits that a rate limit asks.
    replays: list[Replay] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return self.trace.seconds + self.overhead

    @property
    def called(self) -> set[str]:
        return {call.tool for call in self.trace.calls}

    @property
    def reset(self) -> Reset:
        if self.restart:
            return "restart"
        return "files" if any(seen.files for seen in self.trace.observations) else "none"

    def with_answers(self, observations: tuple[Observation, ...], seconds: float) -> "RecordedEntry":
        """The same calls, as another run answered them in that time."""
        labels = tuple(
            "invalid" if old == "invalid" else label(seen)
            for old, seen in zip(self.trace.labels, observations, strict=True)
        )
        seconds = self.trace.seconds if self.restart else min(seconds, self.trace.seconds)
        trace = structs.replace(self.trace, observations=observations, labels=labels, seconds=seconds)
        return RecordedEntry(trace, self.restart, self.overhead)

    def replays_of(self, position: int) -> Iterator[tuple[Observation, bool]]:
        """What one step gave again. A call that failed this time says nothing of it, nor of later ones."""
        statuses = [seen.status for seen in self.trace.observations[: position + 1]]
        for replay in self.replays:
            if [seen.status for seen in replay.observations[: position + 1]] == statuses:
                seen = replay.observations[: position + 1]
                last = aligned(self.trace.observations, seen, lambda *_: True)[position]
                yield with_cache_state(self.trace.observations[position], last), replay.moved


@dataclass(frozen=True)
class LearningContext:
    """What is known of the whole server when masks are learned."""

    present: Present
    rules: Sequence[Rule] = ()
    fixture_holds_today: bool = False
    shared: tuple[Mask, ...] = ()  # For background effects, which may land on any step.


def with_background(
    context: LearningContext,
    records: Sequence[RecordedEntry],
    idle: Sequence[Observation],
    late: Collection[str] = (),
) -> LearningContext:
    steps = (
        [expected, *(seen for seen, _ in record.replays_of(position))]
        for record in records
        for position, expected in enumerate(record.trace.observations)
    )
    masks = background_masks(learn_ambient(steps, idle, late), [*all_seen(records), *idle], context.present)
    return replace(context, shared=masks)


def all_seen(records: Iterable[RecordedEntry]) -> Iterator[Observation]:
    for record in records:
        yield from record.trace.observations
        yield from (seen for replay in record.replays for seen in replay.observations)


def learn_entries(records: Sequence[RecordedEntry], context: LearningContext) -> dict[RecordedEntry, Entry]:
    """Each tool's calls are learned from together, whichever entries they stand in."""
    places = defaultdict(list)
    for record in records:
        for position, call in enumerate(record.trace.calls):
            places[call.tool].append((record, position))
    ambient = ambient_of(context.shared)
    steps = {}
    for tool, group in places.items():
        evidence = without_flakes([_evidence(record, position, ambient) for record, position in group])
        learned = learn_masks(evidence, context.present, context.fixture_holds_today)
        for (record, at), seen, masks in zip(group, evidence, learned, strict=True):
            ruled = [mask for rule in context.rules for mask in rule_masks(rule, tool, seen.expected)]
            call, label = record.trace.calls[at], record.trace.labels[at]
            steps[record, at] = Step(
                call, record.trace.observations[at], label, (*with_rules(masks, ruled), *context.shared)
            )
    entries = {}
    for record in records:
        own = tuple(steps[record, at] for at in range(len(record.trace.calls)))
        entries[record] = Entry(own, record.trace.tools, record.reset, record.trace.example)
    return entries


def _evidence(record: RecordedEntry, position: int, ambient: Ambient) -> StepReplays:
    replays = [(without(essential(seen), ambient), moved) for seen, moved in record.replays_of(position)]
    return StepReplays(
        record.trace.calls[position].arguments,
        without(essential(record.trace.observations[position]), ambient),
        [seen for seen, moved in replays if not moved],
        [seen for seen, moved in replays if moved],
    )
