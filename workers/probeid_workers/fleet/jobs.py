"""Runs one claimed job in a worker's process, and reports on it."""

import logging
import time
import traceback
from typing import cast

import redis

from probeid import limits
from probeid.bank import codec
from probeid.bank.fixture import digest
from probeid.errors import CouldNotRunError, ProbeIDError
from probeid.model.calls import NO_ANSWER
from probeid_workers.admission.options import Progress
from probeid_workers.batch import run_batch
from probeid_workers.comparison.job import ComparisonJob
from probeid_workers.fleet import wire
from probeid_workers.fleet.lease import Lease
from probeid_workers.fleet.policy import WorkerPolicy
from probeid_workers.install import forget_resolutions
from probeid_workers.messages import Answered, Batch, Finished, Listed
from probeid_workers.server import ObservedServer

logger = logging.getLogger(__name__)


class JobRunner:
    """Runs one job under its lease, and reports what comes of it."""

    def __init__(self, client: redis.Redis, lease: Lease, policy: WorkerPolicy, queue: str) -> None:
        self._client = client
        self._lease = lease
        self._policy = policy
        self._queue = queue
        self._batch_id = ""
        self._answered = 0
        self._outcome = "handed back"
        self._over = False

    def run(self) -> dict[str, str | int]:
        """Never raises, and returns only counts: Flower shows results and exceptions to anyone."""
        try:
            job = self._lease.claim()
        except (redis.RedisError, ValueError):
            return {"outcome": "unreadable"}
        work = (
            None
            if job is None
            else (job.admission or job.comparison)
            if self._queue == wire.ADMISSIONS
            else job.batch
        )
        if work is None:
            return {"outcome": "withdrawn or already taken"}
        self._batch_id = work.id if isinstance(work, Batch) else ""
        with self._lease.kept_alive():
            try:
                self._run(work)
            except ProbeIDError as error:
                self._report(Finished(self._batch_id, error.cause, str(error), error.detail))
            except redis.RedisError:
                self._lease.hand_back("its worker lost the broker")
            except Exception as error:
                # The exception's text is left out: it may quote an answer or a secret.
                kind = type(error).__name__
                logger.error("%s in a job:\n%s", kind, "".join(traceback.format_tb(error.__traceback__)))
                self._lease.hand_back(f"its worker failed with {kind}; see the worker's log")
        return {"outcome": self._outcome, "answered": self._answered}

    def _run(self, work: wire.Work) -> None:
        fixture = cast(bytes | None, self._client.get(wire.key("fixture", work.target.fixture)))
        if fixture is None or digest(fixture) != work.target.fixture:
            self._lease.hand_back("its fixture was missing or did not match its digest")
            return
        forget_resolutions()
        target, secrets = work.target, self._policy.permit(work.target, fixture)
        if isinstance(work, Batch):
            run_batch(work, ObservedServer(target, fixture, secrets), self._report, self._lease.cancelled)
        elif isinstance(work, ComparisonJob):
            from probeid_workers.comparison.compare import compare

            old_secrets = self._policy.permit(work.old, fixture)
            report = compare(
                work, fixture, {"old": old_secrets, "new": secrets}, self._progressed, self._lease.stop
            )
            self._report(wire.Compared(report))
        else:
            from probeid_workers.admission.record import record

            recording = record(target, fixture, secrets, work.options, self._progressed, self._lease.stop)
            self._report(wire.Recorded(recording))

    def _progressed(self, progress: Progress) -> None:
        self._report(wire.Progressed(progress))

    def _report(self, report: wire.Report) -> None:
        if self._over:
            return
        data = codec.encode(report)
        if len(data) > (limit := wire.report_limit(self._queue)):
            most = f"the {limit // limits.MIB} MiB that a worker may send at once"
            message = f"The server's answers exceed {most}: run without --broker."
            self._report(Finished(self._batch_id, CouldNotRunError.cause, message))
            self._lease.stop.set()
            return
        if _may_be_our_doing(report):
            self._outlive_the_server()
        self._lease.report(data, is_last=isinstance(report, wire.Last))
        self._answered += isinstance(report, Answered)
        if isinstance(report, wire.Last) and not self._lease.worker_stopping():
            self._over = True
            self._outcome = getattr(report, "cause", None) or "finished"

    def _outlive_the_server(self) -> None:
        """Whatever ends a worker may reach its sandboxes first, which looks like a server that crashed."""
        deadline = time.monotonic() + limits.FAILURE_HOLD_SECONDS
        while time.monotonic() < deadline and not self._lease.worker_stopping():
            time.sleep(0.02)


def _may_be_our_doing(report: wire.Report) -> bool:
    deaths = NO_ANSWER - {"timeout"}  # A server killed in mid-sentence leaves garbage.
    match report:
        case Answered():
            return any(observation.status in deaths for observation in report.observations)
        case Listed():
            return report.effects.status in deaths
        case Finished():
            return report.cause is not None
    return isinstance(report, wire.Recorded | wire.Compared)
