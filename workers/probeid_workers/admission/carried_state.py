"""Tests for state in memory where replays show too little of it.

An episode that brings its own setup answers alike in any order, yet leaves state that changes other entries.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from probeid.compare.outcome import is_empty, label
from probeid.learning.recorded import RecordedEntry
from probeid.model.calls import NO_ANSWER, Call, Observation
from probeid_workers.admission.pool import ServerPool

_ENTRIES_PER_TOOL = 3
_TRIES = 8  # So many failures in a row are not chance.
_RARE_SHARE = 0.25  # So few entries may have worked in every replay by the luck of the order.


def tools_with_carried_state(pool: ServerPool, records: Sequence[RecordedEntry], deadline: float) -> set[str]:
    """Those with a call that fails on a new process, but works on a used one with its files put back."""
    suspects = list(_suspects(records))
    if not suspects or time.monotonic() > deadline:
        return set()

    def works(calls: Sequence[Call], record: RecordedEntry) -> bool | None:
        """None if there is no answer, or no time to ask."""
        if time.monotonic() > deadline:
            return None
        seen = server.run(calls, "files", pool.timeout_for(record))[-1]
        return None if seen.status in NO_ANSWER else _is_useful(seen)

    def works_on_used_process(record: RecordedEntry) -> bool | None:
        calls = record.trace.calls  # A single call is known to.
        return len(calls) == 1 or (works(calls, record) and works(_last_alone(record), record))

    with pool.as_verified(pool.target) as server:
        server.start()
        failing = [
            one for one in suspects if all(works(_last_alone(one), one) is False for _ in range(_TRIES))
        ]
        return {one.trace.calls[-1].tool for one in failing if works_on_used_process(one)}


def _suspects(records: Sequence[RecordedEntry]) -> Iterator[RecordedEntry]:
    """Of the tools that seldom work without other calls. For the rest, restarts cost more than they gain."""
    by_tool = defaultdict(list)
    for record in records:
        by_tool[record.trace.calls[-1].tool].append(record)
    for own in by_tool.values():
        working = [one for one in own if any(_outcomes(one))]
        is_rare = len(working) <= _RARE_SHARE * len(own)
        suspects = [one for one in working if is_rare or _has_fileless_setup(one) or not all(_outcomes(one))]
        if 2 * len(suspects) >= len(working):
            yield from suspects[:_ENTRIES_PER_TOOL]


def _has_fileless_setup(record: RecordedEntry) -> bool:
    setup = record.trace.observations[:-1]
    return bool(setup) and not any(seen.files for seen in setup)


def _outcomes(record: RecordedEntry) -> list[bool]:
    replays = (one.observations for one in record.replays if one.answered and not one.moved)
    return [_is_useful(seen[-1]) for seen in (record.trace.observations, *replays)]


def _is_useful(seen: Observation) -> bool:
    return label(seen) == "real" and not is_empty(seen)


def _last_alone(record: RecordedEntry) -> list[Call]:
    last = record.trace.calls[-1]
    return [Call(last.tool, last.arguments)]
