"""How much a recording shows of each tool."""

from collections import defaultdict
from typing import get_args

from msgspec import Struct

from probeid.bank.model import Entry, Recording
from probeid.model.calls import Reset
from probeid.model.upstream import Covers
from probeid.model.values import stable_json
from probeid.summary.covers import answer_of, covers, is_real
from probeid.summary.masks import summarize


class ToolCoverage(Struct, frozen=True, kw_only=True):
    """How much of a tool's behaviour its entries cover."""

    name: str
    covers: Covers | None  # None if it has no entries.
    entries: int
    real_answers: int  # Entries in which the tool did its work, rather than failing.
    distinct_answers: int  # Among its real answers, with the files that they wrote but not their requests.
    episodes: int
    reset: Reset  # The dearest that any of its entries needs.
    weak: bool
    reason: str  # Why it is weak or has no entries, and what would help.
    masks: tuple[str, ...]
    unchecked: float  # The mean share of an answer that the masks hold to a shape at most.
    replays: int
    mismatches: int  # Of those replays, after masks: the tool's own noise.


def coverage(recording: Recording) -> tuple[ToolCoverage, ...]:
    entries = defaultdict(list)
    for entry in recording.entries:
        for tool in entry.tools:
            entries[tool].append(entry)
    return tuple(_of_tool(tool, entries[tool], recording) for tool in recording.listing.tools)


def _of_tool(tool: str, entries: list[Entry], recording: Recording) -> ToolCoverage:
    own_steps = [[step for step in entry.steps if step.call.tool == tool] for entry in entries]
    real = [[answer_of(step.expected) for step in steps if is_real(step)] for steps in own_steps]
    calls = [step for steps in own_steps for step in steps]
    noise = summarize(calls)
    profile = recording.profiles[tool]
    return ToolCoverage(
        name=tool,
        covers=profile.covers or (covers(calls, recording.upstream) if calls else None),
        entries=len(entries),
        real_answers=sum(map(bool, real)),
        distinct_answers=len({stable_json([seen.tree() for seen in answers]) for answers in real if answers}),
        episodes=sum(len(entry.steps) > 1 for entry in entries),
        reset=max((entry.reset for entry in entries), key=get_args(Reset).index, default="none"),
        weak=bool(profile.weak),
        reason=profile.skipped or profile.weak,
        masks=noise.masks,
        unchecked=round(noise.unchecked, 4),
        replays=profile.replays,
        mismatches=profile.mismatches,
    )
