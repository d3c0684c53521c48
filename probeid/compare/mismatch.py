"""Where an entry's answers first depart from the bank, and what kind of change that is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from probeid.bank.model import Entry, Step
from probeid.compare.answers import Comparison, differences, differs
from probeid.compare.outcome import label
from probeid.compare.rewrites import aligned
from probeid.model.calls import NO_ANSWER, SIDE_EFFECTS, Observation
from probeid.model.difference import Difference
from probeid.model.report import EvidenceKind
from probeid.model.values import Json


@dataclass
class Mismatch:
    """Where a run of an entry first departs from the recording."""

    index: int  # Of the entry in the bank.
    entry: Entry
    position: int  # Of the first step that differs. Later steps start from another state, so say nothing.
    observed: Observation

    @cached_property
    def differences(self) -> tuple[Difference, ...]:
        """Worked out only when asked for: a decision needs no more than that there is one."""
        return tuple(differences(self.step.expected, self.step.masks, self.observed))

    @property
    def step(self) -> Step:
        return self.entry.steps[self.position]

    @property
    def tool(self) -> str:
        return self.step.call.tool

    def spoils(self, tool: str) -> bool:
        """Whether a call to `tool` differed, or came after one that did."""
        return any(step.call.tool == tool for step in self.entry.steps[self.position :])

    @cached_property
    def is_rewording(self) -> bool:
        return self.step.label != "real" and self.kind == "error wording"

    @property
    def kind(self) -> EvidenceKind:
        if self.observed.status in NO_ANSWER:
            return "no answer"
        if any(difference.path[0] in SIDE_EFFECTS for difference in self.differences):
            answered_alike = all(difference.path[0] in SIDE_EFFECTS for difference in self.differences)
            return "side effects" if answered_alike else "values"
        if self.step.label != "real" and label(self.observed) != "real":
            return "error wording"
        if all(difference.change == "added" for difference in self.differences):
            return "added fields"
        return "values"


def comparable(
    entry: Entry, observed: Sequence[Observation], blind: Collection[str]
) -> Sequence[Observation]:
    """An observation for each step. Channels that one side could not watch are taken from the bank."""
    if len(observed) == len(entry.steps) and not blind:
        return observed
    padded = [*observed, *[Observation("crash")] * (len(entry.steps) - len(observed))]
    return [
        replace(seen, **{channel: getattr(step.expected, channel) for channel in blind})
        for step, seen in zip(entry.steps, padded, strict=False)
    ]


def first_mismatch(index: int, entry: Entry, observed: Sequence[Observation]) -> Mismatch | None:
    if len(entry.steps) > 1:
        observed = _aligned(entry.steps, observed)
    for position, step in enumerate(entry.steps):
        if differs(step.expected, step.masks, observed[position]):
            return Mismatch(index, entry, position, observed[position])
    return None


def _aligned(steps: Sequence[Step], observed: Sequence[Observation]) -> list[Observation]:
    def unchanged(position: int, path: str, content: Json) -> bool:
        step = steps[position]
        return Comparison(step.masks).matches(("files", path), step.expected.files[path], content)

    return aligned([step.expected for step in steps], observed, unchanged)
