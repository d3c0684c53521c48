"""Where an entry's answers first depart from the bank, and what kind of change that is."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from probeid.bank.model import Entry, Step
from probeid.compare.answers import Comparison, differences, differs
from probeid.compare.headers import is_version_header
from probeid.compare.outcome import label
from probeid.model.calls import NO_ANSWER, SIDE_EFFECTS, Call, Observation
from probeid.model.difference import Difference
from probeid.model.report import EvidenceKind
from probeid.model.values import Json

# Those that a call can show, the most alarming first.
KINDS: tuple[EvidenceKind, ...] = (
    "side effects",
    "no answer",
    "values",
    "added fields",
    "error wording",
    "version header",
)


@dataclass
class Mismatch:
    """A step at which a run of an entry departs from the recording."""

    index: int  # Of the entry in the bank.
    entry: Entry
    position: int  # Of the step. Only the first counts for a gate: later ones start from another state.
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
    def calls(self) -> tuple[Call, ...]:
        """The episode as far as the call that differed."""
        return tuple(step.call for step in self.entry.steps[: self.position + 1])

    @property
    def telling_differences(self) -> Sequence[Difference]:
        """Without those that only follow from a changed request."""
        told = [one for one in self.differences if not one.is_bookkeeping]
        is_explained = any(one.path[0] == "network" and not is_version_header(one) for one in told)
        return told if is_explained else self.differences

    @property
    def kind(self) -> EvidenceKind:
        return min(map(self.kind_of, self.differences), key=KINDS.index, default="values")

    def kind_of(self, difference: Difference) -> EvidenceKind:
        is_effect = difference.path[0] in SIDE_EFFECTS
        # A call that was cut short did not get to all that it does.
        if self.observed.status in NO_ANSWER and (not is_effect or difference.change == "removed"):
            return "no answer"
        if is_effect:
            return "version header" if is_version_header(difference) else "side effects"
        if self._fails_as_before:
            return "error wording"
        return "added fields" if difference.change == "added" else "values"

    @cached_property
    def _fails_as_before(self) -> bool:
        return self.step.label != "real" and label(self.observed) != "real"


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
    return next(mismatches(index, entry, observed), None)


def mismatches(index: int, entry: Entry, observed: Sequence[Observation]) -> Iterator[Mismatch]:
    """Up to the first call that got no answer, since the rest were never made."""

    def unchanged(position: int, path: str, content: Json) -> bool:
        step = entry.steps[position]
        return Comparison(step.masks).matches(("files", path), step.expected.files[path], content)

    if len(entry.steps) > 1:
        observed = aligned([step.expected for step in entry.steps], observed, unchanged)
    for position, step in enumerate(entry.steps):
        if differs(step.expected, step.masks, observed[position]):
            yield Mismatch(index, entry, position, observed[position])
            if observed[position].status in NO_ANSWER:
                return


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
