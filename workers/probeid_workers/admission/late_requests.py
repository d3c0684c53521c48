"""Finds the requests that a server sends after it has answered, as telemetry does.

Such a request lands on the next call, where it would pass for a request of that call which never repeats.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle, islice

from probeid.compare.effects import endpoint
from probeid.learning.recorded import RecordedEntry
from probeid.model.calls import Observation
from probeid.summary.covers import requests_of
from probeid_workers.admission import schedule
from probeid_workers.admission.pool import ServerPool

_TRIES, _SIGHTINGS = 8, 2  # It races with the answer, so it is not late every time.
_QUIET_SECONDS = 0.05


def late_endpoints(pool: ServerPool, records: Sequence[RecordedEntry]) -> set[str]:
    """Among those that most calls show. A rarer one comes and goes, which the replays find."""
    sent = Counter(name for record in records for name in _endpoints(*record.trace.observations))
    possible = {name for name, count in sent.items() if 2 * count > len(records)}
    server, missed = pool.servers[0], Counter[str]()
    # A call that fails may leave requests under way that belong to it.
    order = sorted(schedule.tools_in_turns(records), key=lambda record: record.trace.labels[-1] != "real")
    for record in islice(cycle(order), _TRIES):
        if possible:
            server.run(record.trace.calls, "files", pool.timeout_for(record))
            missed.update(possible - _endpoints(server.idle_effects(_QUIET_SECONDS)))
            possible = {name for name in possible if missed[name] <= _TRIES - _SIGHTINGS}
    return possible


def _endpoints(*observations: Observation) -> set[str]:
    return {endpoint(request) for seen in observations for request in requests_of(seen)}
