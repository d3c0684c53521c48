"""Entries in the making: recorded traces with their replays, and the masks that these teach."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from probeid.bank.model import Entry, Step
from probeid.compare.effects import Ambient, ambient_of, essential, without
from probeid.compare.rewrites import aligned
from probeid.exploration.trace import Trace
from probeid.learning.ambient import learn_ambient
from probeid.learning.background import background_masks
from probeid.learning.flakes import without_flakes
from probeid.learning.masks.learn import StepReplays, learn_masks
from probeid.learning.masks.present import Present
from probeid.learning.rules import rule_masks, with_rules
from probeid.model.calls import NO_ANSWER, Observation, Reset
from probeid.model.masks import Mask, Rule


class Replay(NamedTuple):
    observations: tuple[Observation, ...]
    moved: bool = False  # Seen under a moved clock.

    @property
    def answered(self) -> bool:
        return all(seen.status not in NO_ANSWER for seen in self.observations)


@dataclass(eq=False)
class RecordedEntry:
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

    def replays_of(self, position: int) -> Iterator[tuple[Observation, bool]]:
        """What one step gave again. A call that failed this time says nothing of it, nor of later ones."""
        statuses = [seen.status for seen in self.trace.observations[: position + 1]]
        for replay in self.replays:
            if [seen.status for seen in replay.observations[: position + 1]] == statuses:
                seen = replay.observations[: position + 1]
                yield aligned(self.trace.observations, seen, lambda *_: True)[position], replay.moved


@dataclass(frozen=True)
class LearningContext:
    """What is known of the whole server when masks are learned."""

    present: Present
    rules: Sequence[Rule] = ()
    fixture_holds_today: bool = False
    shared: tuple[Mask, ...] = ()  # For background effects, which may land on any step.


def with_background(
    setting: LearningContext, drafts: Sequence[RecordedEntry], idle: Sequence[Observation]
) -> LearningContext:
    steps = (
        [expected, *(seen for seen, _ in draft.replays_of(position))]
        for draft in drafts
        for position, expected in enumerate(draft.trace.observations)
    )
    masks = background_masks(learn_ambient(steps, idle), [*all_seen(drafts), *idle], setting.present)
    return replace(setting, shared=masks)


def all_seen(drafts: Iterable[RecordedEntry]) -> Iterator[Observation]:
    for draft in drafts:
        yield from draft.trace.observations
        yield from (seen for replay in draft.replays for seen in replay.observations)


def learn_entries(drafts: Sequence[RecordedEntry], setting: LearningContext) -> dict[RecordedEntry, Entry]:
    """Each tool's calls are learned from together, whichever entries they stand in."""
    places = defaultdict(list)
    for draft in drafts:
        for position, call in enumerate(draft.trace.calls):
            places[call.tool].append((draft, position))
    ambient = ambient_of(setting.shared)
    steps = {}
    for tool, group in places.items():
        evidence = without_flakes([_evidence(draft, position, ambient) for draft, position in group])
        learned = learn_masks(evidence, setting.present, setting.fixture_holds_today)
        for (draft, at), seen, masks in zip(group, evidence, learned, strict=True):
            ruled = [mask for rule in setting.rules for mask in rule_masks(rule, tool, seen.expected)]
            call, label = draft.trace.calls[at], draft.trace.labels[at]
            steps[draft, at] = Step(
                call, draft.trace.observations[at], label, (*with_rules(masks, ruled), *setting.shared)
            )
    return {
        draft: Entry(
            tuple(steps[draft, at] for at in range(len(draft.trace.calls))),
            draft.trace.tools,
            draft.reset,
            draft.trace.example,
        )
        for draft in drafts
    }


def _evidence(draft: RecordedEntry, position: int, ambient: Ambient) -> StepReplays:
    replays = [(without(essential(seen), ambient), moved) for seen, moved in draft.replays_of(position)]
    return StepReplays(
        draft.trace.calls[position].arguments,
        without(essential(draft.trace.observations[position]), ambient),
        [seen for seen, moved in replays if not moved],
        [seen for seen, moved in replays if moved],
    )
