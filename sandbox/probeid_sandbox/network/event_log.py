"""The events since they were last taken, within bounds."""

import threading
from typing import Any

from probeid_sandbox.interface import Limits
from probeid_sandbox.limits import FULL_REQUESTS

Event = dict[str, Any]

OVERFLOW: Event = {"kind": "overflow", "host": ""}  # Stands for all that came past the limit.


class NetworkEventLog:
    """Collects network events from several threads, up to the limits."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        self._events: list[Event] = []
        self._contacts: set[tuple[str, str, int | None]] = set()
        self._bytes = 0
        self._overflowed = False

    def add_contact(self, kind: str, host: str, port: int | None = None) -> None:
        """Counts once however often it is made, since that follows from retries and caches."""
        with self._lock:
            event: Event = {"kind": kind, "host": host} | ({} if port is None else {"port": port})
            if (kind, host, port) not in self._contacts and self._add(event, 0):
                self._contacts.add((kind, host, port))

    def add_request(self, request: Event, size: int) -> None:
        with self._lock:
            self._add(request, size)

    def take(self) -> tuple[Event, ...]:
        with self._lock:
            events = (*self._events, OVERFLOW) if self._overflowed else tuple(self._events)
            self._events, self._contacts, self._bytes, self._overflowed = [], set(), 0, False
            return events

    def _add(self, event: Event, size: int) -> bool:
        too_large = self._bytes + size > FULL_REQUESTS * self._limits.request_bytes
        if too_large or len(self._events) >= self._limits.network_events:
            self._overflowed = True
            return False
        self._events.append(event)
        self._bytes += size
        return True
