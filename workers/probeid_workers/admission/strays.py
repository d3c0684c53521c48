"""Finds the hosts that a server contacts only once it has run for a while, as telemetry does.

Replays are too short to meet them, but the exploring processes live as long as the admission.
"""

from collections.abc import Iterable

from probeid.compare.contacts import hosts_of
from probeid.compare.effects import endpoint
from probeid.exploration.trace import Trace
from probeid.model.calls import Observation
from probeid.model.values import JsonObject

_MOST_ENDPOINTS = 12  # More of them follow the arguments, and no timer.


class StrayContacts:
    """What exploration saw of hosts that its arguments did not name."""

    def __init__(self) -> None:
        self._events: dict[str, JsonObject] = {}

    def add(self, trace: Trace) -> None:
        events = [event for seen in trace.observations for event in seen.network]
        sent = repr(trace.calls).lower() if events else ""
        self._events |= {endpoint(one): one for one in events if str(one.get("host")) not in sent}

    def beside(self, kept: Iterable[Trace]) -> Observation:
        """Those that none of these calls accounts for."""
        known = {host for trace in kept for seen in trace.observations for host in hosts_of(seen)}
        events = [event for event in self._events.values() if event.get("host") not in known]
        return Observation("ok", network=events if len(events) <= _MOST_ENDPOINTS else [])
