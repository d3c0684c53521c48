"""Runs batches on Celery workers, so that a lost worker or broker never shows in their messages."""

import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from uuid import uuid4

from probeid import limits
from probeid.bank.model import Recording
from probeid.errors import CouldNotRunError, ProbeIDError, error_for
from probeid.model.launch import Target
from probeid.model.report import ServerReport
from probeid_orchestrator.engine.executors.fleet_link import BROKER_ERRORS, FleetLink, State
from probeid_orchestrator.engine.executors.interface import (
    PROMPT,
    ComparisonRequest,
    Polling,
    RecordingRequest,
    RecordingResult,
)
from probeid_orchestrator.engine.executors.outstanding import Outstanding
from probeid_workers.admission.options import Progress
from probeid_workers.fleet import wire
from probeid_workers.fleet.broker import Broker
from probeid_workers.messages import Answered, Batch, Finished, Listed, Message

_UNCLAIMED_SECONDS = 4.0  # A task that left the queue this long ago, unclaimed, is sent again.
_RECONNECT_SECONDS = 0.2


class CeleryExecutor:
    """An `Executor` that sends work to the fleet.

    Raises at once if the broker cannot be used or no worker is listening.
    Secrets are never sent: a worker reads its own.
    """

    shares_installs = False

    def __init__(
        self,
        broker_url: str,
        *,
        polling: Polling = PROMPT,
        lease_seconds: float = limits.LEASE_SECONDS,
        outage_seconds: float = limits.FLEET_OUTAGE_SECONDS,
    ) -> None:
        self._broker = Broker.parse(broker_url)
        self._link = FleetLink(self._broker, lease_seconds)
        self._polling = polling
        self._outage_seconds = outage_seconds
        self._jobs: dict[str, Outstanding] = {}  # By id.
        self._attempts: dict[str, Outstanding] = {}  # By ticket.
        self._retired: list[str] = []  # Tickets whose keys are yet to be deleted.
        self._messages: deque[Message] = deque()
        self._admission_reports: deque[tuple[Outstanding, wire.Report]] = deque()
        self._slots: Counter[str] = Counter()  # For each queue, as last seen with any worker.
        self._missing_since: dict[str, float] = {}  # For the broker, and for the workers of each queue.
        self._looked_at = time.monotonic()
        try:
            self._await_workers(wire.BATCHES)
        except BaseException:
            self.close()
            raise

    @property
    def capacity(self) -> int:
        return self._slots[wire.BATCHES]

    def warm_up(self, target: Target, fixture: bytes, secrets: Mapping[str, str]) -> None:
        """It is not known yet which worker will take the batch."""

    def submit(self, batch: Batch, fixture: bytes, secrets: Mapping[str, str]) -> None:
        if batch.id in self._jobs:
            raise ValueError(f"A batch needs an id of its own, not {batch.id!r}.")
        self._start(Outstanding(batch.id, batch, fixture))

    def receive(self) -> Message:
        while not self._messages:
            if not self._jobs:
                raise RuntimeError("No batch is outstanding.")
            self._advance()
        return self._messages.popleft()

    def cancel(self, batch: str, tools: Collection[str] | None = None) -> None:
        job = self._jobs.get(batch)
        if job is None or job.cancelled or (tools is not None and job.cancelled_tools.issuperset(tools)):
            return
        job.cancelled = tools is None
        job.cancelled_tools.update(tools or ())
        with self._riding_out_outages():
            if self._link.cancel(job) if job.ticket else job.cancelled:
                self._end(job, Finished(job.id))

    def record(self, request: RecordingRequest, on_progress: Callable[[Progress], None]) -> Recording:
        [(_, result)] = self.record_many([request], on_progress)
        if isinstance(result, ProbeIDError):
            raise result
        return result

    def record_many(
        self, requests: Iterable[RecordingRequest], on_progress: Callable[[Progress], None] = lambda _: None
    ) -> Iterator[RecordingResult]:
        waiting = iter(requests)
        running: dict[Outstanding, RecordingRequest] = {}
        try:
            while True:
                for request in islice(waiting, max(0, max(self._slots[wire.ADMISSIONS], 1) - len(running))):
                    if not self._slots[wire.ADMISSIONS]:
                        self._await_workers(wire.ADMISSIONS)
                    work = wire.AdmissionJob(request.target, request.options)
                    job = Outstanding(uuid4().hex, work, request.fixture)
                    running[job] = request
                    self._start(job)
                if not running:
                    return
                match self._next_admission_report():
                    case _, wire.Progressed(progress):
                        on_progress(progress)
                    case job, wire.Recorded(recording):
                        yield running.pop(job), recording
                    case job, Finished(_, cause, message, detail):
                        yield running.pop(job), error_for(cause or "")(message, detail)
        finally:
            self._withdraw(running)

    def compare(self, request: ComparisonRequest, on_progress: Callable[[Progress], None]) -> ServerReport:
        self._await_workers(wire.ADMISSIONS)
        job = Outstanding(uuid4().hex, request.job, request.fixture)
        try:
            self._start(job)
            while True:
                match self._next_admission_report():
                    case _, wire.Progressed(progress):
                        on_progress(progress)
                    case _, wire.Compared(report):
                        return report
                    case _, Finished(_, cause, message, detail):
                        raise error_for(cause or "")(message, detail)
        finally:
            self._withdraw([job])

    def _next_admission_report(self) -> tuple[Outstanding, wire.Report]:
        while not self._admission_reports:
            self._advance()
        return self._admission_reports.popleft()

    def _withdraw(self, jobs: Iterable[Outstanding]) -> None:
        self._admission_reports.clear()
        for job in jobs:
            self._jobs.pop(job.id, None)
            self._retire(job)
        with self._riding_out_outages():
            self._delete_retired()

    def close(self) -> None:
        self._link.close([*self._attempts, *self._retired])
        self._jobs, self._attempts, self._retired = {}, {}, []

    def _await_workers(self, queue: str) -> None:
        deadline = time.monotonic() + limits.FIRST_WORKER_SECONDS
        try:
            while not (slots := self._link.slots()[queue]):
                if time.monotonic() > deadline:
                    raise CouldNotRunError(self._no_worker(queue))
                time.sleep(_RECONNECT_SECONDS)
        except BROKER_ERRORS as error:
            raise CouldNotRunError(self._broker.explain(error)) from None
        self._slots[queue] = slots

    def _no_worker(self, queue: str) -> str:
        wanted, flag = ("takes admissions", " --admit") if queue == wire.ADMISSIONS else ("is listening", "")
        return f"No worker {wanted} at {self._broker}: start one with `probeid worker --broker URL{flag}`."

    def _start(self, job: Outstanding) -> None:
        self._jobs[job.id] = job
        if "broker" not in self._missing_since:
            with self._riding_out_outages():
                self._dispatch(job)

    def _dispatch(self, job: Outstanding) -> None:
        """Does whatever the current attempt still lacks, so it can be repeated after any failure."""
        if not job.ticket:
            job.ticket = self._link.store(job)
            job.attempts += 1
            job.queued_at, job.heard_at = 0, time.monotonic()
            self._attempts[job.ticket] = job
        if not job.queued_at:
            job.queued_at, job.missed = self._link.enqueue(job), 0

    def _advance(self) -> None:
        with self._riding_out_outages():
            if time.monotonic() - self._looked_at >= self._polling.look_seconds:
                self._supervise()
            else:
                self._take_reports(self._polling.gather_seconds)
            self._missing_since.pop("broker", None)
            return
        time.sleep(_RECONNECT_SECONDS)

    @contextmanager
    def _riding_out_outages(self) -> Iterator[None]:
        try:
            yield
        except BROKER_ERRORS as error:
            if self._missing_too_long("broker"):
                for job in list(self._jobs.values()):
                    self._fail(job, self._broker.explain(error))

    def _missing_too_long(self, what: str) -> bool:
        now = time.monotonic()
        return now - self._missing_since.setdefault(what, now) > self._outage_seconds

    def _take_reports(self, wait_seconds: float) -> bool:
        reports = self._link.read(wait_seconds)
        for ticket, data in reports:
            if job := self._attempts.get(ticket):
                self._take(job, data)
        return bool(reports)

    def _take(self, job: Outstanding, data: bytes) -> None:
        job.heard_at = time.monotonic()
        try:
            report = job.read(data)
        except ValueError as error:
            self._fail(job, f"A worker's report was {error}: check that it runs this version of ProbeID.")
            return
        if isinstance(report, wire.HandedBack):
            self._retry(job, report.reason)
        elif isinstance(report, wire.Last):
            self._end(job, report)
        elif job.is_news(report):
            self._deliver(job, report)

    def _supervise(self) -> None:
        slots = self._link.slots()
        jobs = list(self._attempts.values())
        states = list(zip(jobs, self._link.look(jobs), strict=True))
        if any(state == "gone" for _, state in states):
            # What an attempt reported before it was lost stands, so all of that is read first.
            while self._take_reports(0):
                pass
        for job, state in states:
            if job.ticket:
                self._attend(job, state)
        for queue in (wire.BATCHES, wire.ADMISSIONS):
            if slots[queue]:
                self._slots[queue] = slots[queue]
                self._missing_since.pop(queue, None)
                continue
            running = {job for job, state in states if state == "running"}
            stranded = [job for job in self._jobs.values() if job.queue == queue and job not in running]
            if stranded and self._missing_too_long(queue):
                for job in stranded:
                    self._fail(job, self._no_worker(queue))
        self._delete_retired()
        for job in self._jobs.values():
            self._dispatch(job)
        self._looked_at = time.monotonic()

    def _attend(self, job: Outstanding, state: State) -> None:
        if state == "gone":
            self._retry(job, "its worker was lost")
        elif state == "running":
            if time.monotonic() - job.heard_at > job.longest_silence and not self._take_reports(0):
                self._retry(job, "its worker made no progress")
        elif job.cancelled:
            self._end(job, Finished(job.id))
        else:
            job.heard_at = time.monotonic()
            job.missed = job.missed + 1 if state == "dequeued" else 0
            if (job.missed - 1) * self._polling.look_seconds >= _UNCLAIMED_SECONDS:
                job.queued_at = 0

    def _retry(self, job: Outstanding, reason: str) -> None:
        """Gives up the current attempt. The next look starts another."""
        self._retire(job)
        if job.cancelled:
            self._end(job, Finished(job.id))
        elif job.attempts >= limits.JOB_ATTEMPTS:
            self._fail(job, f"Gave up on {job.work.target.name} after {job.attempts} attempts: {reason}.")

    def _fail(self, job: Outstanding, message: str) -> None:
        self._end(job, Finished(job.id, CouldNotRunError.cause, message))

    def _end(self, job: Outstanding, report: wire.Last) -> None:
        self._retire(job)
        del self._jobs[job.id]
        self._deliver(job, report)

    def _deliver(self, job: Outstanding, report: wire.Report) -> None:
        if job.queue == wire.ADMISSIONS:
            self._admission_reports.append((job, report))
        elif isinstance(report, Listed | Answered | Finished):
            self._messages.append(report)

    def _retire(self, job: Outstanding) -> None:
        if self._attempts.pop(job.ticket, None):
            self._retired.append(job.ticket)
        job.ticket = ""

    def _delete_retired(self) -> None:
        self._link.retire(self._retired)
        self._retired.clear()
