"""What the Celery executor remembers of a job until it ends, so that nothing depends on Redis's memory."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

from probeid import limits
from probeid.bank import codec
from probeid.model.calls import NO_ANSWER
from probeid_workers.fleet import wire
from probeid_workers.messages import Answered, Batch, Finished, Listed


@dataclass(eq=False)
class Outstanding:
    """A job that was submitted to the fleet and has not ended."""

    id: str
    work: wire.Work
    fixture: bytes
    attempts: int = 0
    ticket: str = ""  # Of the current attempt; empty until that is stored.
    queued_at: int = 0  # When its task was sent, in microseconds by Redis's clock; 0 until then.
    heard_at: float = 0.0  # When it was last seen waiting, or last reported.
    missed: int = 0  # Looks in a row that found it waiting although its task had left the queue.
    cancelled_tools: set[str] = field(default_factory=set)
    cancelled: bool = False
    _moments: set[str] = field(default_factory=set)
    _last_probe: int = -1

    @property
    def queue(self) -> str:
        return wire.BATCHES if isinstance(self.work, Batch) else wire.ADMISSIONS

    @cached_property
    def longest_silence(self) -> float:
        """Seconds without a report after which the job is stuck, although its worker lives."""
        if isinstance(self.work, Batch):
            own = max((probe.timeout * len(probe.calls) for probe in self.work.probes), default=0.0)
        else:
            own = self.work.options.budget
        return own + limits.JOB_SILENCE_SECONDS

    def read(self, data: bytes) -> wire.Report:
        """Raises `ValueError` unless this is a report that this job could have led to."""
        if len(data) > wire.report_limit(self.queue):
            raise ValueError("too large")
        report = codec.decode(data, cast(type[wire.Report], wire.Report))
        if not self._fits(report):
            raise ValueError("not an answer to what was asked")
        return report

    def is_news(self, report: wire.Report) -> bool:
        """A retry starts over, so that depth on one connection holds. The first observation stands."""
        if isinstance(report, Listed):
            if report.moment in self._moments:
                return False
            self._moments.add(report.moment)
        elif isinstance(report, Answered):
            if report.probe <= self._last_probe:
                return False
            self._last_probe = report.probe
        return True

    def _fits(self, report: wire.Report) -> bool:
        if isinstance(report, wire.HandedBack):
            return True
        if not isinstance(self.work, Batch):
            failed = isinstance(report, Finished) and report.cause is not None
            result = wire.Recorded if isinstance(self.work, wire.AdmissionJob) else wire.Compared
            return failed or isinstance(report, wire.Progressed | result)
        if (
            isinstance(report, wire.Progressed | wire.Recorded | wire.Compared)
            or report.batch != self.work.id
        ):
            return False
        if isinstance(report, Answered):
            probes = self.work.probes
            if not 0 <= report.probe < len(probes) or report.calls_before < 0:
                return False
            calls, seen = len(probes[report.probe].calls), report.observations
            return len(seen) == calls or (0 < len(seen) < calls and seen[-1].status in NO_ANSWER)
        return True
