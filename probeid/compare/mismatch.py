"""Where an entry's answers first depart from the bank, and what kind of change that is."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from probeid.bank.model import Entry, Step
from probeid.compare.answers import Comparison, differences, differs
from probeid.compare.outcome import label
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
    def unchanged(position: int, path: str, content: Json) -> bool:
        step = entry.steps[position]
        return Comparison(step.masks).matches(("files", path), step.expected.files[path], content)

    if len(entry.steps) > 1:
        observed = aligned([step.expected for step in entry.steps], observed, unchanged)
    for position, step in enumerate(entry.steps):
        if differs(step.expected, step.masks, observed[position]):
            return Mismatch(index, entry, position, observed[position])
    return None


def aligned(
    expected: Sequence[Observation],
    observed: Sequence[Observation],
    unchanged: Callable[[int, str, Json], bool],
) -> list[Observation]:
    """`observed`, with each file that an earlier step wrote reported at the same steps as in `expected`.

    An episode may save a file again unchanged, and whether that shows can hang on a timestamp inside it.
    `unchanged(step, path, content)` says whether that is still what the recorded step wrote there.
    """
    result = []
    on_disk: dict[str, Json] = {}
    writers: dict[str, int] = {}
    for step, (model, seen) in enumerate(zip(expected, observed, strict=False)):
        files = {path: on_disk[path] for path in model.files if path in on_disk} | {
            path: content
            for path, content in seen.files.items()
            if path in model.files or path not in writers or not unchanged(writers[path], path, content)
        }
        result.append(seen if files.keys() == seen.files.keys() else replace(seen, files=files))
        on_disk |= seen.files
        writers |= dict.fromkeys(model.files, step)
    return result
