"""Finds out whether a trusted server limits its own rate of calls, and how to stay within that limit."""

import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import cycle, islice

from msgspec.structs import replace

from probeid import limits
from probeid.errors import CouldNotRunError
from probeid.model.launch import Target, Throttle
from probeid_workers.hosts.interface import Controls, MadeCall
from probeid_workers.rate_limits import is_held_up
from probeid_workers.server import ObservedServer

_PAUSES = (2.5, 65.0, 3_700.0)  # Seconds. Each outlasts a usual window: a second, a minute, an hour.
_ROUNDS = 3  # Of the calls that were held up. A bucket of tokens can hide too short a pause for one round.
_TRIES, _TRIES_PER_TOOL = 6, 2  # Each may cost a time-out.
_LEAST_PATIENCE_SECONDS = 1.5
_ALIKE_SHARE = 0.7  # A limit on calls is met after about as many each time, which a chance hang is not.


class ThrottleFoundError(Exception):
    """What was recorded so far may have met the server's limit, so admission must begin again."""

    def __init__(self, throttle: Throttle) -> None:
        self.throttle = throttle


class ThrottleFinder:
    """A `ThrottleObserver` that repeats the calls that were held up on new processes, with longer pauses."""

    def __init__(self, fixture: bytes, secrets: Mapping[str, str]) -> None:
        self.notices: set[str] = set()
        self._fixture, self._secrets = fixture, secrets
        self._tries: Counter[str] = Counter()
        self._found: Throttle | None = None
        self._lock = threading.Lock()

    def backed_off(self, wording: str) -> None:
        self.notices.add(wording)

    def held_up(self, target: Target, calls: Sequence[MadeCall]) -> None:
        tool = calls[-1].call.tool
        with self._lock:
            has_answered = any(made.call.tool == tool for made in calls[:-1])
            may_try = self._tries[tool] < _TRIES_PER_TOOL and self._tries.total() < _TRIES
            if has_answered and may_try and self._found is None:
                self._tries[tool] += 1
                with suppress(CouldNotRunError):
                    self._found = self._throttle(target, calls)
            if self._found not in (None, target.watch.throttle):
                raise ThrottleFoundError(self._found)

    def _throttle(self, target: Target, calls: Sequence[MadeCall]) -> Throttle | None:
        known = target.watch.throttle
        # Backwards, a call that always hangs comes first, and one that waits on another loses its cue.
        if not (count := self._answered(target, calls[::-1], known)):
            return None
        counts = [len(calls) - 1, count]
        for pause in _PAUSES if target.isolated else ():
            paused = replace(known, pause_seconds=pause)
            with suppress(CouldNotRunError):  # The clock cannot be moved.
                if (count := self._answered(target, calls[::-1], paused)) is None:
                    return paused
                counts.append(count)
        return (
            replace(known, calls=max(min(counts) // 2, 1))
            if min(counts) >= _ALIKE_SHARE * max(counts)
            else None
        )

    def _answered(self, target: Target, calls: Sequence[MadeCall], throttle: Throttle) -> int | None:
        """How many calls a new process answers before it holds one up. None if it holds up none."""
        patience = max(_LEAST_PATIENCE_SECONDS, limits.TIMEOUT_FACTOR * max(one.seconds for one in calls[1:]))
        target = replace(target, watch=replace(target.watch, throttle=throttle))
        with ObservedServer(target, self._fixture, self._secrets, Controls()) as server:
            server.start()
            for at, made in enumerate(islice(cycle(calls), _ROUNDS * len(calls))):
                [seen] = server.run([made.call], "files", patience)
                if is_held_up(seen, made.call.arguments):
                    return at
        return None
