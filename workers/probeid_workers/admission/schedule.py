"""Shares the time budget among stages and tools, and lays out replays as passes."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, cycle, islice

from probeid import limits
from probeid.learning.recorded import RecordedEntry
from probeid.model.turns import in_turns
from probeid_workers.admission.pool import Pass, ReplayRequest

_RESERVE = 0.15
_FEWEST_ENTRIES = 2
_BLOCK_TOOLS = 8
_OPENING_RUNS = 5  # Of each tool, before the rest: enough for a difference in all to be significant.
_REPEATED_RUNS, _QUICK_SECONDS = 3, 0.5
_PAIRED_RUNS = 16  # A tool with fewer entries has them repeated, which is what shows a counter.


class TimeBudget:
    """The time that an admission has left. It runs from the server's first start, so an install is free.

    A share is kept back for replays that cannot be left out, and for verifying the bank.
    """

    def __init__(self, seconds: float) -> None:
        self.is_short = False  # Whether time, and not a lack of progress, has cost the bank entries.
        self._seconds = seconds
        self._end: float | None = None

    def begin(self) -> None:
        self._end = self._end or time.monotonic() + (1 - _RESERVE) * self._seconds

    @property
    def hard_deadline(self) -> float:
        assert self._end is not None
        return self._end + _RESERVE * self._seconds

    @property
    def left(self) -> float:
        return max(0.0, self._end - time.monotonic()) if self._end else self._seconds

    @property
    def per_tool(self) -> float:
        """The most to spend on one pass over one tool's entries."""
        return limits.TOOL_PASS_SHARE * self._seconds

    def affordable(
        self, records: Sequence[RecordedEntry], seconds: float, most_per_tool: float = math.inf
    ) -> list[RecordedEntry]:
        kept = affordable(records, seconds, most_per_tool)
        self.is_short |= len(kept) < len(records)
        return kept

    def deadline(self, share: float) -> float:
        """When that share of the remaining time will have passed."""
        return time.monotonic() + share * self.left


def by_tool(records: Iterable[RecordedEntry]) -> dict[str, list[RecordedEntry]]:
    """Each record once, under the tool that it was made for."""
    groups = defaultdict(list)
    for record in records:
        groups[record.trace.tools[0]].append(record)
    return groups


def in_blocks(tools: Iterable[str]) -> list[list[str]]:
    """For work that is of no use unless it ends: time that runs out then costs some tools, and not all."""
    names = list(tools)
    return [names[at : at + _BLOCK_TOOLS] for at in range(0, len(names), _BLOCK_TOOLS)]


def tools_in_turns(records: Iterable[RecordedEntry]) -> list[RecordedEntry]:
    return list(in_turns(by_tool(records).values()))


def affordable(
    records: Sequence[RecordedEntry], seconds: float, most_per_tool: float = math.inf
) -> list[RecordedEntry]:
    """Those that can all be run once in `seconds`. Quick tools leave what they do not need to slow ones."""
    groups = sorted(by_tool(records).values(), key=cost)
    kept = set()
    for done, group in enumerate(groups):
        allowance = min(seconds / (len(groups) - done), most_per_tool)
        for at, record in enumerate(group):
            if record.trace.example or at < _FEWEST_ENTRIES or record.seconds <= allowance:
                kept.add(record)
                allowance -= record.seconds
                seconds -= record.seconds
    return [record for record in records if record in kept]


def of_affordable_tools(records: Sequence[RecordedEntry], seconds: float) -> list[RecordedEntry]:
    """Of as many tools as can have the replays that each must. Those with real answers go first."""
    groups = sorted(
        by_tool(records).items(), key=lambda one: (not _has_real_answer(one[1]), _least_cost(one[1]))
    )
    spent = accumulate(_least_cost(group) for _, group in groups)
    tools = [tool for (tool, _), total in zip(groups, spent, strict=True) if total <= seconds]
    kept = {*tools, *(tool for tool, _ in groups[:1])}
    return [record for record in records if record.trace.tools[0] in kept or record.trace.example]


def within(
    records: Sequence[RecordedEntry], costs: Mapping[RecordedEntry, float], seconds: float
) -> list[RecordedEntry]:
    """Those whose costs fit, a block of tools at a time. Tools with real answers go first."""
    groups = by_tool(records)
    blocks = in_blocks(sorted(groups, key=lambda tool: not _has_real_answer(groups[tool])))
    order = [one for block in blocks for one in in_turns(map(groups.__getitem__, block)) if one in costs]
    spent = accumulate(map(costs.__getitem__, order))
    late = {one for one, total in zip(order, spent, strict=True) if total > seconds} - {*order[:_BLOCK_TOOLS]}
    # The entries with a cost are those that vary. Without any, their tool would pass for steady.
    unknown = _tools_called(late) - _tools_called(costs.keys() - late)
    return [one for one in records if one.trace.example or not (one in late or one.called & unknown)]


def _tools_called(records: Iterable[RecordedEntry]) -> set[str]:
    return {tool for record in records for tool in record.called}


def _has_real_answer(group: Sequence[RecordedEntry]) -> bool:
    return any("real" in record.trace.labels for record in group)


def _least_cost(group: Sequence[RecordedEntry]) -> float:
    """Two replays to find state, a second start, and the held-out replays."""
    fewest = group[:_FEWEST_ENTRIES]
    held_out = repeated(fewest, 0, limits.FEWEST_HELD_OUT_REPLAYS)
    return 2 * cost(repeated(fewest, _PAIRED_RUNS)) + 3 * cost(fewest) + cost(held_out)


def cost(records: Iterable[RecordedEntry]) -> float:
    return sum(record.seconds for record in records)


def repeated(records: Sequence[RecordedEntry], wanted: int, fewest: int = 0) -> list[RecordedEntry]:
    """Each record once, then more rounds of them, up to `wanted` if that is quick and to `fewest` anyway."""
    quick = int(limits.TOOL_REPEAT_SECONDS * len(records) / max(cost(records), 1e-6))
    return list(islice(cycle(records), max(len(records), fewest, min(wanted, quick))))


def paired_orders(records: Sequence[RecordedEntry], count: int) -> list[tuple[list[RecordedEntry], int]]:
    """Orders that hold every record between them, each with the length of its opening.

    The openings take the tools forwards and backwards, so each tool is once seen before any other has run.
    Records run last to first, so one whose answer rested on an earlier one now comes before it.
    """
    supplies = [repeated(group, _PAIRED_RUNS) for group in by_tool(records).values()]
    rest = tools_in_turns(record for supply in supplies for record in supply[2 * _OPENING_RUNS :])[::-1]
    openings = [
        [record for supply in supplies for record in supply[: 2 * _OPENING_RUNS : 2][::-1]],
        [record for supply in supplies for record in supply[1 : 2 * _OPENING_RUNS : 2]][::-1],
        *([] for _ in range(count - 2)),
    ]
    # Dealt in blocks: taking every other record would keep two tools that take turns apart.
    size = math.ceil(len(rest) / len(openings))
    orders = [([*first, *rest[at * size : (at + 1) * size]], len(first)) for at, first in enumerate(openings)]
    return [([*order, *_repeats(order)], opening) for order, opening in orders]


def _repeats(order: Sequence[RecordedEntry]) -> list[RecordedEntry]:
    """Some of each tool's real answers once more, which is what shows a cache."""
    real = (
        one for one in dict.fromkeys(order) if one.trace.labels[-1] == "real" and one.seconds < _QUICK_SECONDS
    )
    return [record for group in by_tool(real).values() for record in group[:_REPEATED_RUNS]]


def spread(runs: Sequence[ReplayRequest], lanes: int, required: int = 0) -> list[Pass]:
    """Deals runs out to fresh sandboxes, keeping their order. The first `required` of them must be made."""
    return [Pass(runs[at::lanes], len(range(at, required, lanes))) for at in range(min(lanes, len(runs)))]


def under_clocks(records: Sequence[RecordedEntry], offsets: Sequence[float]) -> list[ReplayRequest]:
    """Moves the clock forward through `offsets` as the records go by."""
    return [ReplayRequest(one, offsets[at * len(offsets) // len(records)]) for at, one in enumerate(records)]
