"""A worker's hold on one attempt: it claims it, keeps it alive, and may report only while it holds it."""

import logging
import os
import secrets
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import redis

from probeid import limits
from probeid.bank import codec
from probeid_workers.fleet import wire

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_BEATS_PER_LEASE = 8

# A lease's value is "HOLDER:COUNT", the count being the reports sent so far.

# KEYS: job, lease. ARGV: holder, milliseconds.
_CLAIM = """
local job = redis.call('GETDEL', KEYS[1])
if job then redis.call('SET', KEYS[2], ARGV[1] .. ':0', 'PX', ARGV[2]) end
return job
"""

# KEYS: lease, cancel set. ARGV: holder, milliseconds.
_RENEW = """
local lease = redis.call('GET', KEYS[1])
if not lease or string.sub(lease, 1, #ARGV[1]) ~= ARGV[1] then return false end
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return redis.call('SMEMBERS', KEYS[2])
"""

# KEYS: lease, cancel set, stream, and with a last report the list on which the orchestrator waits.
# ARGV: lease before, lease after, milliseconds, ticket, report, key seconds.
# The count makes this safe to repeat, and stops a worker whose earlier reports Redis has forgotten.
_REPORT = """
local lease = redis.call('GET', KEYS[1])
if lease == ARGV[1] then
    redis.call('XADD', KEYS[3], '*', 'ticket', ARGV[4], 'report', ARGV[5])
    redis.call('EXPIRE', KEYS[3], ARGV[6])
    if KEYS[4] and redis.call('EXISTS', KEYS[4]) == 0 then
        redis.call('RPUSH', KEYS[4], '')
        redis.call('EXPIRE', KEYS[4], ARGV[6])
    end
    redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
elseif lease ~= ARGV[2] then
    return false
end
return redis.call('SMEMBERS', KEYS[2])
"""


class Lease:
    """A worker's exclusive claim on one attempt at a job."""

    def __init__(self, client: redis.Redis, ticket: str, worker_stopping: Callable[[], bool]) -> None:
        self.worker_stopping = worker_stopping
        self.stop = threading.Event()  # Set once no more work is wanted.
        self._scripts = {script: client.register_script(script) for script in (_CLAIM, _RENEW, _REPORT)}
        self._ticket = ticket
        self._holder = secrets.token_hex(8)
        self._keys = [wire.key("lease", ticket), wire.key("cancel", ticket)]
        self._seconds = limits.LEASE_SECONDS
        self._run_keys: list[str] = []
        self._sent = 0
        self._cancelled_tools: frozenset[str] = frozenset()
        self._ended_at: float | None = None
        self._lock = threading.RLock()

    def claim(self) -> wire.Job | None:
        """None if another delivery came first, or the job was withdrawn."""
        keys = [wire.key("job", self._ticket), wire.key("lease", self._ticket)]
        data = self._run(_CLAIM, keys, self._holder, self._milliseconds)
        if data is None:
            return None
        job = wire.decode_job(data)
        self._run_keys = [wire.key("reports", job.run), wire.key("ended", job.run)]
        self._seconds = min(max(job.lease_seconds, 1.0), limits.BROKER_KEY_SECONDS)
        self._renew()
        return job

    def cancelled(self) -> Collection[str] | None:
        """As of the last report or heartbeat, so that asking costs no round trip."""
        return None if self.stop.is_set() or self.worker_stopping() else self._cancelled_tools

    def report(self, data: bytes, *, is_last: bool = False) -> None:
        """Sends nothing once the worker is stopping: what it sees then may be its own doing."""
        with self._lock:
            if self.worker_stopping():
                self.hand_back("its worker was shut down")
            else:
                self._send(data, is_last)

    def hand_back(self, reason: str) -> None:
        with self._lock:
            self._send(codec.encode(wire.HandedBack(reason)), is_last=True)
            self._end()

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        done = threading.Event()
        heart = threading.Thread(target=self._beat, args=(done,), name="lease", daemon=True)
        heart.start()
        try:
            yield
        finally:
            done.set()
            heart.join()

    @property
    def _milliseconds(self) -> int:
        return int(self._seconds * 1000)

    def _beat(self, done: threading.Event) -> None:
        renewed = time.monotonic()
        while not done.wait(_POLL_SECONDS):
            if self._ended_at is not None:
                if time.monotonic() - self._ended_at > limits.JOB_WIND_DOWN_SECONDS:
                    logger.error("A job did not stop when told to: ending its process.")
                    os._exit(1)  # Its sandboxes die with it, and Celery starts another.
            elif self.worker_stopping():
                self.hand_back("its worker was shut down")
            elif time.monotonic() - renewed > self._seconds / _BEATS_PER_LEASE:
                renewed = time.monotonic()
                self._renew()

    def _renew(self) -> None:
        with self._lock, suppress(redis.RedisError):
            self._take_in(self._run(_RENEW, self._keys, self._holder, self._milliseconds))

    def _send(self, data: bytes, is_last: bool) -> None:
        before, after = (f"{self._holder}:{count}" for count in (self._sent, self._sent + 1))
        arguments = (before, after, self._milliseconds, self._ticket, data, limits.BROKER_KEY_SECONDS)
        keys = [*self._keys, *self._run_keys[: 1 + is_last]]
        give_up = time.monotonic() + self._seconds
        while self._ended_at is None:
            try:
                reply = self._run(_REPORT, keys, *arguments)
            except redis.RedisError:
                if time.monotonic() > give_up or self.worker_stopping():
                    self._end()
                time.sleep(_POLL_SECONDS)
            else:
                self._sent += 1
                self._take_in(reply)
                return

    def _run(self, script: str, keys: list[str], *arguments: str | bytes | float) -> Any:
        return self._scripts[script](keys, arguments)

    def _take_in(self, cancel_set: list[bytes] | None) -> None:
        if cancel_set is None:
            self._end()
        elif wire.CANCEL_ALL in cancel_set:
            self.stop.set()
        else:
            with suppress(ValueError):
                self._cancelled_tools = frozenset(codec.decode(member, str) for member in cancel_set)

    def _end(self) -> None:
        self._ended_at = self._ended_at or time.monotonic()
        self.stop.set()
