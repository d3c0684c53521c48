"""When the next request may go to an origin."""

import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from probeid import limits
from probeid.errors import UsageError

RATE_VARIABLE = "PROBEID_RATE_LIMIT"


class Pace:
    """Spaces out the requests of all connections of this process to one origin."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._next_turn = self._paused_until = 0.0

    def take_turn(self, interval: float) -> float:
        """Seconds until the caller's turn."""
        with self._lock:
            now = time.monotonic()
            turn = max(now, self._next_turn, self._paused_until)
            self._next_turn = turn + interval
            return turn - now

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def pause_left(self) -> float:
        return max(self._paused_until - time.monotonic(), 0.0)


PACES: dict[str, Pace] = {}  # By origin.


def request_interval(*, loopback: bool) -> float:
    text = os.environ.get(RATE_VARIABLE)
    if not text:
        return 1 / (limits.LOOPBACK_REQUESTS_PER_SECOND if loopback else limits.REMOTE_REQUESTS_PER_SECOND)
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return 1 / float(text)
    raise UsageError(f"{RATE_VARIABLE} must be a positive number of requests a second, not {text!r}.")


def retry_after(header: str) -> float | None:
    """The seconds that a `Retry-After` header asks for, as a number or as a date."""
    with suppress(ValueError):
        return seconds if 0 <= (seconds := float(header)) < math.inf else None
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(header)
        return max((date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds(), 0.0)
    return None


class Backoff:
    """Decides whether one request is tried again, and after how long."""

    def __init__(self, retries: float = math.inf, most_seconds: float = math.inf) -> None:
        self._wait = limits.REMOTE_BACKOFF_SECONDS
        self._retries_left, self._seconds_left = retries, most_seconds

    def next_wait(self, asked: float | None) -> float | None:
        """It doubles each time, unless the server asks for more. None when it is time to give up."""
        wait = max(asked or 0.0, min(self._wait, self._seconds_left))
        if not (self._retries_left and self._seconds_left) or wait > self._seconds_left:
            return None
        self._wait *= 2
        self._retries_left -= 1
        self._seconds_left -= wait
        return wait


class Delays:
    """Adds up the time for which we held back, so that it is not charged to the server."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._total = self._since = 0.0
        self._holders = 0

    @property
    def seconds(self) -> float:
        with self._lock:
            return self._total + (time.monotonic() - self._since if self._holders else 0.0)

    @contextmanager
    def counting(self) -> Iterator[None]:
        self._change(+1)
        try:
            yield
        finally:
            self._change(-1)

    def _change(self, holders: int) -> None:
        with self._lock:
            now = time.monotonic()
            self._total += now - self._since if self._holders else 0.0
            self._since = now
            self._holders += holders
