"""The Celery executor's traffic with Redis. Any method may raise one of `BROKER_ERRORS`."""

import json
import secrets
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, Final, Literal, TypeAlias
from uuid import uuid4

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
        self._producer: Any = None
        self._declared: set[str] = set()  # Queues, on the producer's connection.
        self._stream = wire.key("reports", self.run)
        self._ended = wire.key("ended", self.run)
        self._first_unread = b""  # The id after the last report that was read, until those are deleted.
        self._has_backlog = False

    def slots(self) -> Counter[str]:
        return presence.slots(self._client)

    def store(self, job: Outstanding) -> str:
        """Puts a new attempt where workers can claim it, and returns its ticket."""
        ticket, work = secrets.token_hex(16), job.work
        batch = work if isinstance(work, Batch) else None
        admission = work if isinstance(work, wire.AdmissionJob) else None
        comparison = work if isinstance(work, ComparisonJob) else None
        fixture_key = wire.key("fixture", work.target.fixture)
        payload = wire.encode_job(wire.Job(self.run, self._lease_seconds, batch, admission, comparison))
        pipeline = self._client.pipeline()
        pipeline.expire(fixture_key, limits.BROKER_KEY_SECONDS)
        pipeline.set(wire.key("job", ticket), payload, ex=limits.BROKER_KEY_SECONDS)
        _add_cancels(pipeline, ticket, job)
        has_fixture = pipeline.execute()[0]
        if job.attempts or not has_fixture:  # On a retry, the stored copy may be what went wrong.
            self._client.set(fixture_key, job.fixture, ex=limits.BROKER_KEY_SECONDS)
        return ticket

    def enqueue(self, job: Outstanding) -> int:
        """Sends the attempt's task, and returns when, by Redis's clock."""
        seconds, microseconds = self._client.time()
        sent = int(seconds) * 1_000_000 + int(microseconds)
        arguments = {"ticket": job.ticket, "run": self.run, **_summary(job)}
        # Not `send_task`, which also routes the task and sets up a result that nobody reads.
        task = self._app.amqp.create_task_message(str(uuid4()), job.queue, (), arguments, ignore_result=True)
        try:
            self._producer = self._producer or self._connect()
            self._app.amqp.send_task_message(
                self._producer,
                job.queue,
                task,
                queue=job.queue,
                headers={_SENT_HEADER: sent},
                # Kombu would declare a queue that expires anew for each task, in three round trips.
                declare=[] if job.queue in self._declared else None,
                retry=False,
            )
        except BaseException:
            self._disconnect()
            raise
        self._declared.add(job.queue)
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
        if first_unread := self._first_unread:
            self._first_unread = b""  # Never repeated after a failure: Redis may have started anew.
            pipeline.xtrim(self._stream, minid=first_unread, approximate=False)
        if wait_seconds and not self._has_backlog:
            pipeline.blpop([self._ended], wait_seconds)
        pipeline.xread({self._stream: 0}, count=_REPORTS_PER_READ)
        streams = pipeline.execute()[-1]
        entries = streams[0][1] if streams else []
        self._has_backlog = len(entries) == _REPORTS_PER_READ
        if entries:
            milliseconds, sequence = entries[-1][0].split(b"-")
            self._first_unread = b"%s-%d" % (milliseconds, int(sequence) + 1)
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

    def _connect(self) -> Any:
        url = self._broker.url_with_password
        connection = self._app.connection_for_write(url, transport_options={"max_retries": 0})
        return self._app.amqp.Producer(connection, auto_declare=False)

    def _disconnect(self) -> None:
        producer, self._producer, self._declared = self._producer, None, set()
        if producer is not None:
            with suppress(*BROKER_ERRORS):
                producer.connection.release()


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
