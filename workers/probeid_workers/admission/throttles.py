"""Finds out whether a trusted server limits its own rate of calls, and how to stay within that limit."""

import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import cycle, islice
from typing import TypeAlias

from msgspec.structs import replace

from probeid import limits
from probeid.compare.outcome import label
from probeid.compare.rate_limits import is_notice, wording_of
from probeid.errors import CouldNotRunError
from probeid.model.calls import NO_ANSWER, Call, Observation
from probeid.model.launch import Target, Throttle
from probeid.model.values import stable_json
from probeid_workers.hosts.interface import MadeCall
from probeid_workers.server import ObservedServer

_PAUSES = (2.5, 65.0, 3_700.0)  # Seconds. Each outlasts a usual window: a second, a minute, an hour.
_ROUNDS = 3  # Of the calls that were held up. A bucket of tokens can hide too short a pause for one round.
_TRIES, _TRIES_PER_TOOL = 6, 2  # Each may cost a time-out.
_LEAST_PATIENCE_SECONDS = 1.5
_MOST_SECONDS = 60.0  # For the rounds of one try.
_ALIKE_SHARE = 0.7  # A limit on calls is met after about as many each time, which a chance hang is not.

_Test: TypeAlias = Callable[[Observation, Call], bool]


class ThrottleFoundError(Exception):
    """What was recorded so far may have met the server's limit, so admission must begin again."""

    def __init__(self, throttle: Throttle) -> None:
        self.throttle = throttle


class ThrottleFinder:
    """A `ThrottleObserver` that repeats the calls that were held up on new processes, with longer pauses."""

    def __init__(self, fixture: bytes, secrets: Mapping[str, str]) -> None:
        self.notices: set[str] = set()
        self._fixture, self._secrets = fixture, secrets
        self._tries: Counter[str | None] = Counter()
        self._worked: set[int] = set()
        self._failures: dict[int, set[str]] = {}  # By process: the wordings since its last real answer.
        self._found: Throttle | None = None
        self._too_weak: Throttle | None = None  # The one under which that was found.
        self._lock = threading.Lock()

    def backed_off(self, wording: str) -> None:
        self.notices.add(wording)

    def answered(self, target: Target, calls: Sequence[MadeCall], last: Observation) -> None:
        call = calls[-1].call
        if _is_held_up(last, call):
            self._try(target, calls, call.tool, _is_held_up)
        elif label(last) == "real":
            self._worked.add(_key(call))
            self._failures.pop(id(calls), None)
        elif last.status not in NO_ANSWER and not last.has_side_effects:
            # It may say so in any words, but then no call works any more, not even one that worked before.
            wording, failures = wording_of(last), self._failures.setdefault(id(calls), set())
            if wording in failures and _key(call) in self._worked:
                self._try(target, calls, None, lambda seen, _: wording_of(seen) == wording)
            failures.add(wording)
        if self._found and self._found != target.watch.throttle == self._too_weak:
            raise ThrottleFoundError(self._found)

    def _try(self, target: Target, calls: Sequence[MadeCall], tool: str | None, is_held_up: _Test) -> None:
        """With no `tool`, it may be state or chance: it must fail twice running, and a pause must help."""
        with self._lock:
            has_answered = any(made.call.tool == calls[-1].call.tool for made in calls[:-1])
            may_try = self._tries[tool] < _TRIES_PER_TOOL and self._tries.total() < _TRIES
            is_cheap = _ROUNDS * sum(made.seconds for made in calls[:-1]) < _MOST_SECONDS
            if has_answered and may_try and is_cheap and self._found is None:
                self._tries[tool] += 1
                with suppress(CouldNotRunError):
                    found = self._throttle(target, calls[::-1], is_held_up, 1 if tool else 2)
                    self._too_weak = target.watch.throttle
                    self._found = found if found and (tool or found.moves_timers) else None

    def _throttle(
        self, target: Target, calls: Sequence[MadeCall], is_held_up: _Test, times: int
    ) -> Throttle | None:
        """`calls` run backwards, so one that always hangs comes first, and one that needs a cue loses it."""
        known = target.watch.throttle
        if not (count := self._calls_answered(target, calls, known, is_held_up, times)):
            return None
        counts = [len(calls) - 1, count]
        for pause in sorted({max(one, known.pause_seconds) for one in _PAUSES if target.isolated}):
            paused = replace(known, pause_seconds=pause, moves_timers=True)
            with suppress(CouldNotRunError):  # The clock cannot be moved.
                if (count := self._calls_answered(target, calls, paused, is_held_up)) is None:
                    return paused
                counts.append(count)
        is_alike = min(counts) >= _ALIKE_SHARE * max(counts)
        return replace(known, calls=max(min(counts) // 2, 1)) if is_alike else None

    def _calls_answered(
        self,
        target: Target,
        calls: Sequence[MadeCall],
        throttle: Throttle,
        is_held_up: _Test,
        times: int = 1,
    ) -> int | None:
        """By a new process, before it holds one up so many times running. None if it does not."""
        patience = max(_LEAST_PATIENCE_SECONDS, limits.TIMEOUT_FACTOR * max(one.seconds for one in calls[1:]))
        target = replace(target, watch=replace(target.watch, throttle=throttle))
        with ObservedServer(target, self._fixture, self._secrets) as server:
            server.start()
            for at, made in enumerate(islice(cycle(calls), _ROUNDS * len(calls))):
                answers = (server.run([made.call], "files", patience)[0] for _ in range(times))
                held_up = (is_held_up(seen, made.call) for seen in answers)
                if next(held_up):
                    return at if all(held_up) else None
        return None


def _is_held_up(seen: Observation, call: Call) -> bool:
    return seen.status == "timeout" or is_notice(seen, call.arguments)


def _key(call: Call) -> int:
    return hash(stable_json([call.tool, call.arguments]))
