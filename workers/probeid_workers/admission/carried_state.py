"""Tests for state in memory where replays show too little of it.

An episode that brings its own setup answers alike in any order, yet leaves state that changes other entries.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from probeid.compare.outcome import is_empty, label
from probeid.learning.recorded import RecordedEntry
from probeid.model.calls import NO_ANSWER, Call, Observation
from probeid.upstream.requests import argument_texts
from probeid_workers.admission.pool import ServerPool

_ENTRIES_PER_TOOL = 3
_SETUPS_PER_ENTRY = 8
_TRIES = 8  # A tool that fails at random seldom does so this often in a row.
_RARE_SHARE = 0.25  # So few entries may have worked in every replay by the luck of the order.


def tools_with_carried_state(pool: ServerPool, records: Sequence[RecordedEntry], deadline: float) -> set[str]:
    """Those with a call that keeps failing, and then works right after a setup whose files were put back."""
    suspects = list(_suspects(records))
    found: set[str] = set()

    def works(record: RecordedEntry, setup: RecordedEntry | None = None) -> bool | None:
        """For its last call alone. None if there is no answer, or no time to ask."""
        if time.monotonic() > deadline:
            return None
        if setup:
            server.run(setup.trace.calls, "files", pool.timeout_for(setup))
        last = record.trace.calls[-1]
        (seen,) = server.run([Call(last.tool, last.arguments)], "files", pool.timeout_for(record))
        return None if seen.status in NO_ANSWER else _is_useful(seen)

    if not suspects or time.monotonic() > deadline:
        return found
    with pool.as_verified(pool.target) as server:
        server.start()
        for record in suspects:
            tool = record.trace.calls[-1].tool
            if tool not in found and all(works(record) is False for _ in range(_TRIES)):
                if any(works(record, setup) for setup in _setups(record, records)):
                    found.add(tool)
                server.reset("restart")  # The next may need the same setup.
    return found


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


def _setups(record: RecordedEntry, records: Sequence[RecordedEntry]) -> list[RecordedEntry]:
    """An episode is its own. Then come the entries that give another tool one of the same values."""
    *before, last = record.trace.calls
    values = argument_texts(last.arguments)
    sharing = (
        one
        for one in records
        if one is not record
        and any(
            call.tool != last.tool and values & argument_texts(call.arguments) for call in one.trace.calls
        )
    )
    return [*[record] * bool(before), *islice(sharing, _SETUPS_PER_ENTRY)]


def _has_fileless_setup(record: RecordedEntry) -> bool:
    setup = record.trace.observations[:-1]
    return bool(setup) and not any(seen.files for seen in setup)


def _outcomes(record: RecordedEntry) -> list[bool]:
    replays = (one.observations for one in record.replays if one.answered and not one.moved)
    return [_is_useful(seen[-1]) for seen in (record.trace.observations, *replays)]


def _is_useful(seen: Observation) -> bool:
    return label(seen) == "real" and not is_empty(seen)
