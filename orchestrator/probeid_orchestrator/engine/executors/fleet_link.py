"""The Celery executor's traffic with Redis. Any method may raise one of `BROKER_ERRORS`."""

import json
import secrets
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, Final, Literal, TypeAlias

import redis
from kombu.exceptions import KombuError

from probeid import limits
from probeid.bank import codec
from probeid_orchestrator.engine.executors.outstanding import Outstanding
from probeid_workers.comparison.job import ComparisonJob
from probeid_workers.fleet import presence, wire
from probeid_workers.fleet.app import make_app
from probeid_workers.fleet.broker import Broker
from probeid_workers.messages import Batch

BROKER_ERRORS = (redis.RedisError, KombuError, OSError)

# `dequeued`: no worker has claimed the attempt, yet its task is no longer in the queue.
State: TypeAlias = Literal["queued", "dequeued", "running", "gone"]

_REPORTS_PER_READ = 256
_SENT_HEADER = "probeid_sent"


class FleetLink:
    """The orchestrator's side of the broker: it stores jobs, sends their tasks and reads the reports."""

    def __init__(self, broker: Broker, lease_seconds: float) -> None:
        self.run = secrets.token_hex(8)
        self._client = broker.connect()
        self._broker = broker
        self._lease_seconds = lease_seconds
        self._app = make_app(broker)
        self._connection: Any = None
        self._stream = wire.key("reports", self.run)
        self._ended = wire.key("ended", self.run)
        self._read_ids: list[bytes] = []

    def slots(self) -> Counter[str]:
        return presence.slots(self._client)

    def store(self, job: Outstanding) -> str:
        """Puts a new attempt where workers can claim it, and returns its ticket."""
        ticket, work = secrets.token_hex(16), job.work
        batch = work if isinstance(work, Batch) else None
        admission = work if isinstance(work, wire.AdmissionJob) else None
        comparison = work if isinstance(work, ComparisonJob) else None
        fixture_key = wire.key("fixture", work.target.fixture)
        # A retry sends the fixture afresh: the stored copy may be what went wrong.
        if job.attempts or not self._client.expire(fixture_key, limits.BROKER_KEY_SECONDS):
            self._client.set(fixture_key, job.fixture, ex=limits.BROKER_KEY_SECONDS)
        payload = codec.encode(wire.Job(self.run, self._lease_seconds, batch, admission, comparison))
        pipeline = self._client.pipeline()
        pipeline.set(wire.key("job", ticket), payload, ex=limits.BROKER_KEY_SECONDS)
        _add_cancels(pipeline, ticket, job)
        pipeline.execute()
        return ticket

    def enqueue(self, job: Outstanding) -> int:
        """Sends the attempt's task, and returns when, by Redis's clock."""
        seconds, microseconds = self._client.time()
        sent = int(seconds) * 1_000_000 + int(microseconds)
        self._connection = self._connection or self._app.connection_for_write(
            self._broker.url_with_password, transport_options={"max_retries": 0}
        )
        try:
            self._app.send_task(
                job.queue,
                kwargs={"ticket": job.ticket, "run": self.run, **_summary(job)},
                queue=job.queue,
                headers={_SENT_HEADER: sent},
                connection=self._connection,
                retry=False,
                ignore_result=True,
            )
        except BaseException:
            self._disconnect()
            raise
        return sent

    def cancel(self, job: Outstanding) -> bool:
        """True if that withdrew the whole job before any worker had it."""
        pipeline = self._client.pipeline()
        _add_cancels(pipeline, job.ticket, job)
        if job.cancelled:
            pipeline.delete(wire.key("job", job.ticket))
        return bool(pipeline.execute()[-1]) and job.cancelled

    def retire(self, tickets: Collection[str]) -> None:
        """A worker that still runs one of these attempts stops, and can report no more."""
        kinds: Final = ("job", "lease", "cancel")
        if tickets:
            self._client.delete(*(wire.key(kind, ticket) for ticket in tickets for kind in kinds))

    def read(self, wait_seconds: float) -> list[tuple[str, bytes]]:
        """The next reports, with their tickets.

        A read costs as much as several answers, so they gather for `wait_seconds` or until a job ends.
        Entries are deleted once read, so Redis's memory stays flat, and no cursor can go stale in a restart.
        """
        pipeline = self._client.pipeline(transaction=False)
        if self._read_ids:
            pipeline.xdel(self._stream, *self._read_ids)
        if wait_seconds and len(self._read_ids) < _REPORTS_PER_READ:
            pipeline.blpop([self._ended], wait_seconds)
        pipeline.xread({self._stream: 0}, count=_REPORTS_PER_READ)
        streams = pipeline.execute()[-1]
        entries = streams[0][1] if streams else []
        self._read_ids = [entry_id for entry_id, _ in entries]
        return [
            (fields.get(b"ticket", b"").decode(errors="replace"), fields.get(b"report", b""))
            for _, fields in entries
        ]

    def look(self, jobs: Sequence[Outstanding]) -> list[State]:
        """Where each attempt stands. Also renews its keys, and repeats cancels that may have been lost."""
        queues = (wire.BATCHES, wire.ADMISSIONS)
        pipeline = self._client.pipeline()
        for queue in queues:
            pipeline.lindex(wire.CELERY_PREFIX + queue, -1)
        for job in jobs:
            pipeline.expire(wire.key("job", job.ticket), limits.BROKER_KEY_SECONDS)
            pipeline.exists(wire.key("lease", job.ticket))
        for job in jobs:
            _add_cancels(pipeline, job.ticket, job)
        for digest in {job.work.target.fixture for job in jobs}:
            pipeline.expire(wire.key("fixture", digest), limits.BROKER_KEY_SECONDS)
        replies = iter(pipeline.execute())
        oldest = {queue: _sent_time(next(replies)) for queue in queues}
        states: list[State] = []
        for job in jobs:
            waiting, leased = next(replies), next(replies)
            if waiting:
                states.append("queued" if oldest[job.queue] <= job.queued_at else "dequeued")
            else:
                states.append("running" if leased else "gone")
        return states

    def close(self, tickets: Collection[str]) -> None:
        with suppress(*BROKER_ERRORS):  # What cannot be removed now expires.
            self.retire(tickets)
            self._client.delete(self._stream, self._ended)
        self._disconnect()
        self._client.close()
        self._app.close()

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(*BROKER_ERRORS):
                connection.release()


def _add_cancels(pipeline: Any, ticket: str, job: Outstanding) -> None:
    members = [wire.CANCEL_ALL] if job.cancelled else [codec.encode(tool) for tool in job.cancelled_tools]
    if members:
        pipeline.sadd(wire.key("cancel", ticket), *members)
        pipeline.expire(wire.key("cancel", ticket), limits.BROKER_KEY_SECONDS)


def _summary(job: Outstanding) -> dict[str, str | int]:
    """All that Flower gets to see of a job."""
    name = job.work.target.name.encode(errors="replace").decode()
    summary: dict[str, str | int] = {"server": name, "attempt": job.attempts}
    if isinstance(job.work, Batch):
        summary["probes"] = len(job.work.probes)
        summary["calls"] = sum(len(probe.calls) for probe in job.work.probes)
    return summary


def _sent_time(task: bytes | None) -> float:
    """When the task at the head of a queue was sent. Those sent before it have left the queue."""
    try:
        return float(json.loads(task or b"")["headers"][_SENT_HEADER])
    except (ValueError, LookupError, TypeError):
        return float("inf")
