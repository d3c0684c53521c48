"""Tells state held in memory from noise. Both make a replay differ, but only state repeats with the order."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from probeid.gates.tails import binomial_tail
from probeid.noise.compare import differences
from probeid.noise.drafts import Draft, Replay, Setting, learn_entries
from probeid.probes.trace import Trace

_SIGNIFICANCE = 0.05
_TELLING_SHARE = 0.05  # Of a tool's calls, if noise never showed: too few for a test, too many to mask.


class Twins(NamedTuple):
    """A trace, run again by two fresh processes that had both served the same other calls before it."""

    trace: Trace
    first: Replay
    second: Replay


def stateful_tools(runs: Sequence[Twins], setting: Setting) -> set[str]:
    """The tools whose answers depend on the calls that came before.

    Under noise alone the recording is the odd one out no more often than a twin is.
    """
    calls = Counter(tool for run in runs for tool in {call.tool for call in run.trace.calls})
    varied = {
        call.tool
        for run in runs
        if not run.trace.observations == run.first.observations == run.second.observations
        for call in run.trace.calls
    }
    runs = [run for run in runs if any(call.tool in varied for call in run.trace.calls)]
    by_order = _odd_ones([(run, run.second, Replay(run.trace.observations)) for run in runs], setting)
    by_chance = _odd_ones([(run, Replay(run.trace.observations), run.second) for run in runs], setting)
    # A moved clock can make the second twin odd, so chance may be overcounted but never undercounted.
    return {
        tool
        for tool, odd in by_order.items()
        if binomial_tail(odd, odd + by_chance[tool], 1 / 2) <= _SIGNIFICANCE
        or (not by_chance[tool] and odd >= _TELLING_SHARE * calls[tool])
    }


def _odd_ones(triples: Sequence[tuple[Twins, Replay, Replay]], setting: Setting) -> Counter[str]:
    """How often, for each tool, the third of a triple departs from what the first two have in common."""
    drafts = [
        Draft(replace(run.trace, observations=run.first.observations), replays=[Replay(other.observations)])
        for run, other, _ in triples
    ]
    odd: Counter[str] = Counter()
    for entry, (_, other, third) in zip(learn_entries(drafts, setting).values(), triples, strict=True):
        for step, partner, seen in zip(entry.steps, other.observations, third.observations, strict=True):
            if partner.status != step.expected.status:
                break
            if differences(step.expected, step.masks, seen):
                odd[step.call.tool] += 1
                break
    return odd
