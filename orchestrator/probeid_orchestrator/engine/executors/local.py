"""Runs batches on threads of this process. The servers are processes, so the cores are used all the same."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count, islice
from queue import SimpleQueue

from probeid.bank.model import Recording
from probeid.errors import ProbeIDError
from probeid.model.launch import Target
from probeid.model.report import ServerReport
from probeid_orchestrator.engine.executors.interface import (
    ComparisonRequest,
    RecordingRequest,
    RecordingResult,
)
from probeid_workers.admission.options import Progress
from probeid_workers.batch import run_batch
from probeid_workers.cores import cores
from probeid_workers.install import forget_resolutions
from probeid_workers.messages import Batch, Finished, Message
from probeid_workers.server import ObservedServer

# A thread still waiting on a call after this is left behind; its sandbox ends with this process.
CLOSE_SECONDS = 2.0
# A batch may run one answer further ahead of its scoring for every so many that it has sent.
ANSWERS_PER_LEAD = 16
LONGEST_LEAD = 128


@dataclass
class _Job:
    cancelled: set[str] | None = field(default_factory=set)
    scored: SimpleQueue[None] = field(default_factory=SimpleQueue)


class LocalExecutor:
    """Runs work on threads, at first in step with its scoring, so that an early refusal wastes no call."""

    shares_installs = True

    def __init__(self, capacity: int | None = None) -> None:
        forget_resolutions()  # A package may have been released since this process last checked it.
        self.capacity = capacity or cores()
        self._slots = threading.Semaphore(self.capacity)
        self._inbox: SimpleQueue[Message] = SimpleQueue()
        self._jobs: dict[str, _Job] = {}
        self._threads: list[threading.Thread] = []
        self._being_scored: _Job | None = None
        self._warm: ObservedServer | None = None
        self._closed = False

    def warm_up(self, target: Target, fixture: bytes, secrets: Mapping[str, str]) -> None:
        if self._warm is None and target.launch.url is None:
            self._warm = ObservedServer(target, fixture, secrets)
            self._warm.spawn()

    def submit(self, batch: Batch, fixture: bytes, secrets: Mapping[str, str]) -> None:
        if self._warm is not None and self._warm.target == batch.target:
            server, self._warm = self._warm, None
        else:
            server = ObservedServer(batch.target, fixture, secrets)
        job = self._jobs[batch.id] = _Job()
        thread = threading.Thread(target=self._run, args=(job, batch, server), daemon=True)
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        thread.start()

    def receive(self) -> Message:
        if self._being_scored is not None:
            self._being_scored.scored.put(None)
        message = self._inbox.get()
        self._being_scored = self._jobs[message.batch]
        if isinstance(message, Finished):
            del self._jobs[message.batch]
        return message

    def cancel(self, batch: str, tools: Collection[str] | None = None) -> None:
        job = self._jobs.get(batch)
        if job is not None and job.cancelled is not None:
            job.cancelled = None if tools is None else job.cancelled.union(tools)

    def record(self, request: RecordingRequest, on_progress: Callable[[Progress], None]) -> Recording:
        from probeid_workers.admission.record import record

        return record(request.target, request.fixture, request.secrets, request.options, on_progress)

    def record_many(self, requests: Iterable[RecordingRequest]) -> Iterator[RecordingResult]:
        from probeid_workers.admission.process import Admission, AdmissionProcess, AdmissionThread

        results: SimpleQueue[tuple[AdmissionProcess | AdmissionThread, Recording | ProbeIDError]] = (
            SimpleQueue()
        )
        waiting = iter(requests)
        running: dict[AdmissionProcess | AdmissionThread, RecordingRequest] = {}

        def await_result(job: AdmissionProcess | AdmissionThread) -> None:
            results.put((job, job.result()))

        try:
            while True:
                for one in islice(waiting, self.capacity - len(running)):
                    admission = Admission(one.target, one.fixture, {**one.secrets}, one.options)
                    job = AdmissionThread(admission) if one.target.launch.url else AdmissionProcess(admission)
                    running[job] = one
                    threading.Thread(target=await_result, args=(job,), daemon=True).start()
                if not running:
                    return
                job, result = results.get()
                yield running.pop(job), result
        finally:
            for job in running:
                job.stop()

    def compare(self, request: ComparisonRequest, on_progress: Callable[[Progress], None]) -> ServerReport:
        from probeid_workers.comparison.compare import compare

        return compare(request.job, request.fixture, request.secrets, on_progress)

    def close(self) -> None:
        self._closed = True
        if self._warm is not None:
            self._warm.close()
        for job in self._jobs.values():
            job.cancelled = None
            job.scored.put(None)
        deadline = time.monotonic() + CLOSE_SECONDS
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))

    def _run(self, job: _Job, batch: Batch, server: ObservedServer) -> None:
        sent = count(1)

        def emit(message: Message) -> None:
            self._inbox.put(message)
            lead, since = divmod(next(sent), ANSWERS_PER_LEAD)
            gains_lead = since == 0 and lead <= LONGEST_LEAD
            if not (self._closed or gains_lead or isinstance(message, Finished)):
                job.scored.get()

        with self._slots:
            run_batch(batch, server, emit, lambda: job.cancelled)
