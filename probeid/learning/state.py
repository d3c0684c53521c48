"""Tells state held in memory from noise. Both make a replay differ, but only state repeats with the order."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from probeid.compare.mismatch import mismatches
from probeid.compare.outcome import label
from probeid.compare.rate_limits import wording_of
from probeid.compare.shapes import outline
from probeid.exploration.trace import Trace
from probeid.learning.recorded import LearningContext, RecordedEntry, Replay, learn_entries
from probeid.model.difference import Difference, plain_differences
from probeid.model.values import path_text, stable_json
from probeid.stats.tails import binomial_tail

_Place: TypeAlias = tuple[str, str]  # A tool, and a path into its answers.

_SIGNIFICANCE = 0.05
_DECISIVE_SHARE = 0.05  # Of a tool's calls, if noise never showed: too few for a test, too many to mask.
_RARE_SHARE = 0.1  # Of a tool's entries or calls: so few can be done without.


class PairedReplay(NamedTuple):
    """A trace, run again by two fresh processes that had both served the same other calls before it."""

    trace: Trace
    first: Replay
    second: Replay


class _Failures(NamedTuple):
    """The wording in which one call failed, in its recording and in each replay. Empty if it did not."""

    run: PairedReplay
    origin: tuple[int, int]  # The same for all runs of one recorded call.
    recorded: str
    first: str
    second: str


def stateful_tools(runs: Sequence[PairedReplay], context: LearningContext) -> set[str]:
    """The tools whose answers depend on the calls that came before.

    Under noise alone the recording is the odd one out no more often than a replay is.
    """
    varied = {
        call.tool
        for run in runs
        if not run.trace.observations == run.first.observations == run.second.observations
        for call in run.trace.calls
    }
    runs = _without_chance_failures(
        [run for run in runs if any(one.tool in varied for one in run.trace.calls)]
    )
    # An entry that is repeated to the same effect is one piece of evidence, not many.
    runs = list({(id(run.trace), _text(run.first)): run for run in runs}.values())
    calls = Counter(tool for run in runs for tool in {call.tool for call in run.trace.calls})
    jittery = {place for run in runs for place in _numbers_that_differ(run)}
    by_order = _odd_ones([(run, run.second, Replay(run.trace.observations)) for run in runs], context)
    by_chance = _odd_ones([(run, Replay(run.trace.observations), run.second) for run in runs], context)
    return {
        tool
        for (tool, place), odd in by_order.items()
        if (tool, place) not in jittery and _is_significant(odd, by_chance[tool, place], calls[tool])
    }


def tools_that_notice_repeats(orders: Sequence[Sequence[PairedReplay]]) -> set[str]:
    """Those that mark an answer as cached, or the like.

    A large bank repeats too few entries for the test above, but a verification may repeat any.
    """
    noticed: dict[str, dict[int, bool]] = defaultdict(dict)
    for runs in orders:
        originals: dict[int, PairedReplay] = {}
        for run in (one for one in runs if one.trace.labels[-1] == "real"):
            if (before := originals.setdefault(id(run.trace), run)) is not run:
                alike = _changes(before.first, run.first) & _changes(before.second, run.second)
                noticed[run.trace.calls[-1].tool].setdefault(id(run.trace), bool(alike))
    return {tool for tool, found in noticed.items() if sum(found.values()) > max(len(found) / 2, 1)}


def _changes(before: Replay, after: Replay) -> set[str]:
    return set(map(repr, plain_differences(before.observations[-1].output, after.observations[-1].output)))


def remembering_tools(explored: Mapping[RecordedEntry, Trace]) -> set[str]:
    """The tools with more than a few real answers that no new process has given again.

    They had used what the explored process remembered, such as a token. A chance failure would not repeat.
    """
    real: Counter[str] = Counter()
    lost: Counter[str] = Counter()
    for record, trace in explored.items():
        replays = [one.observations for one in record.replays if one.answered]
        steps = zip(trace.calls, trace.labels, record.trace.observations, *replays, strict=True)
        for call, before, *after in steps:
            if before == "real" and replays:
                real[call.tool] += 1
                lost[call.tool] += all(label(seen) != "real" for seen in after)
    return {tool for tool in real if lost[tool] > _RARE_SHARE * real[tool]}


def rarely_order_bound(runs: Sequence[PairedReplay]) -> list[Trace]:
    """The few traces whose answers changed with the order alone. Their masks would blind the whole tool."""
    traces = {id(run.trace): run.trace for run in runs}
    bound = {
        id(run.trace): run.trace
        for run in runs
        if run.first.observations == run.second.observations != run.trace.observations
    }
    total, odd = (Counter(one.tools[0] for one in group.values()) for group in (traces, bound))
    rare = {tool for tool in odd if odd[tool] <= _RARE_SHARE * total[tool]}
    return [one for one in bound.values() if one.tools[0] in rare and not one.example]


def _without_chance_failures(runs: Sequence[PairedReplay]) -> list[PairedReplay]:
    """Leaves out the runs in which a rare failure sets the recording apart from the replays.

    In a small bank one of them would pass for state, and the tool's long episodes would nearly all fail.
    """
    steps: dict[str, list[_Failures]] = defaultdict(list)
    for run in runs:
        seen = zip(run.trace.observations, run.first.observations, run.second.observations, strict=True)
        for at, step in enumerate(seen):
            wordings = ("" if label(one) == "real" else wording_of(one) for one in step)
            steps[run.trace.calls[at].tool].append(_Failures(run, (id(run.trace), at), *wordings))
    left_out = {id(step.run) for own in steps.values() for step in _failed_by_chance(own)}
    return [run for run in runs if id(run) not in left_out]


def _failed_by_chance(steps: Sequence[_Failures]) -> list[_Failures]:
    """For the calls of one tool. Chance seldom fails a call in both replays, as state does."""
    by_both = Counter(step.first for step in steps if step.first == step.second)
    usual = {"", *(wording for wording, count in by_both.items() if count > _RARE_SHARE * len(steps))}
    odd = [one for one in steps if one.recorded != one.first and not usual >= {one.recorded, one.first}]
    # State may word each failure in its own way, so they must also be rare taken together.
    recordings = {step.origin for step in steps}
    failed = len({step.origin for step in odd if step.recorded not in usual})
    failed += 2 * sum(step.first == step.second and step.first not in usual for step in odd)
    return odd if failed <= _RARE_SHARE * (len(recordings) + 2 * len(steps)) else []


def _text(replay: Replay) -> int:
    return hash(stable_json([seen.tree() for seen in replay.observations]))


def _place(tool: str, difference: Difference) -> _Place:
    return tool, outline(path_text(difference.path))


def _numbers_that_differ(run: PairedReplay) -> Iterator[_Place]:
    steps = zip(run.trace.calls, run.first.observations, run.second.observations, strict=True)
    for call, first, second in steps:
        for found in plain_differences(first.tree(), second.tree()) if first != second else ():
            if type(found.expected) in (int, float) and found.change == "changed":
                yield _place(call.tool, found)


def _is_significant(odd: int, by_chance: int, calls: int) -> bool:
    if not by_chance and odd >= _DECISIVE_SHARE * calls:
        return True
    # The second test is for a place where the moved clock makes the second replay odd as well.
    chance = min(binomial_tail(odd, odd + by_chance, 1 / 2), binomial_tail(odd, calls, 1 / 3))
    return chance <= _SIGNIFICANCE


def _odd_ones(
    triples: Sequence[tuple[PairedReplay, Replay, Replay]], context: LearningContext
) -> Counter[_Place]:
    """How often, at each place, the third of a triple departs from what the first two have in common."""
    records = []
    for run, other, _ in triples:
        trace = replace(run.trace, observations=run.first.observations)
        records.append(RecordedEntry(trace, replays=[Replay(other.observations)]))
    odd: Counter[_Place] = Counter()
    for entry, (_, other, third) in zip(learn_entries(records, context).values(), triples, strict=True):
        places: set[_Place] = set()
        # Not the first alone: a tool with state would hide those that are called after it.
        for found in mismatches(0, entry, third.observations):
            upto = found.position + 1
            recorded = [step.expected.status for step in entry.steps[:upto]]
            if [seen.status for seen in other.observations[:upto]] == recorded:
                places.update(_place(found.tool, one) for one in found.differences)
        odd.update(places)
    return odd
