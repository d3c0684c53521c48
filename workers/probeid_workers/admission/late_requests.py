"""Finds the requests that a server sends after it has answered, as telemetry does.

Such a request lands on the next call, where it would pass for a request of that call which never repeats.
"""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import cycle, islice

from probeid.compare.effects import endpoint
from probeid.learning.recorded import RecordedEntry
from probeid.model.calls import Call, Observation
from probeid.model.values import leaves
from probeid.summary.covers import requests_of
from probeid.upstream.requests import argument_texts
from probeid_workers.admission import schedule
from probeid_workers.admission.pool import ServerPool

_TRIES, _SIGHTINGS = 8, 2  # It races with the answer, so it is not late every time.
_QUIET_SECONDS = 0.05


def late_endpoints(pool: ServerPool, records: Sequence[RecordedEntry], deadline: float) -> set[str]:
    """Among those that most calls show. A rarer one comes and goes, which the replays find.

    One that is mostly sent the call's arguments is where the tool does its work, however late.
    """
    sent = Counter(name for record in records for name in _endpoints(record.trace.observations))
    possible = {name for name, count in sent.items() if 2 * count > len(records)}
    server, seen, late, given_arguments = pool.servers[0], Counter[str](), Counter[str](), Counter[str]()
    pool.keep_idle(server.idle_effects())
    # A call that fails may leave requests under way that belong to it.
    order = sorted(schedule.tools_in_turns(records), key=lambda record: record.trace.labels[-1] != "real")
    for tries, record in enumerate(islice(cycle(order), _TRIES)):
        if time.monotonic() > deadline or all(late[name] + _TRIES - tries < _SIGHTINGS for name in possible):
            break
        during = server.run(record.trace.calls, "files", pool.timeout_for(record))
        pool.keep_idle(after := server.idle_effects(_QUIET_SECONDS))
        seen.update(_endpoints([*during, after]))
        late.update(_endpoints([after]))
        given_arguments.update(_with_arguments([*during, after], record.trace.calls))
    return {name for name in possible if late[name] >= _SIGHTINGS and 2 * given_arguments[name] < seen[name]}


def _endpoints(observations: Iterable[Observation]) -> set[str]:
    return {endpoint(request) for seen in observations for request in requests_of(seen)}


def _with_arguments(observations: Iterable[Observation], calls: Iterable[Call]) -> set[str]:
    texts = {text for call in calls for text in argument_texts(call.arguments)}
    return {
        endpoint(request)
        for seen in observations
        for request in requests_of(seen)
        for _, value in leaves([request.get(part) for part in ("path", "query", "body")])
        if any(text in str(value) for text in texts)
    }
