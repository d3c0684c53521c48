"""What is kept in Redis, and under which key.

A job is a batch, an admission or a comparison. An attempt at it has a random ticket and one of three states:
waiting (its `job` key exists), running (its `lease` key exists), or over. A Celery task carries only the
ticket, so delivering one twice does nothing, and monitoring never sees a probe.
"""

from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct

from probeid import limits
from probeid.bank import codec
from probeid.bank.model import Recording
from probeid.model.launch import Target
from probeid.model.report import ServerReport
from probeid_workers.admission.options import AdmissionOptions, Progress
from probeid_workers.comparison.job import ComparisonJob
from probeid_workers.messages import Batch, Finished, Message

# Each names a queue and the one task that is sent to it.
BATCHES = "probeid.batch"
ADMISSIONS = "probeid.admission"

CELERY_PREFIX = "probeid:celery:"
WORKERS_KEY = "probeid:workers"

# A cancel set holds tool names as JSON strings, and perhaps this.
CANCEL_ALL = b"null"


class AdmissionJob(Struct, frozen=True):
    """A server to record."""

    target: Target
    options: AdmissionOptions


class Job(Struct, frozen=True):
    """One batch, admission or comparison, as it is stored for a worker to claim."""

    run: str  # Names the stream that the reports go to.
    lease_seconds: float
    batch: Batch | None = None
    admission: AdmissionJob | None = None
    comparison: ComparisonJob | None = None  # It is sent to the queue of admissions, as it explores too.


class Progressed(Struct, frozen=True, tag=True):
    """A worker's report of an admission's progress."""

    progress: Progress


class Recorded(Struct, frozen=True, tag=True):
    """The last report of an admission that succeeded."""

    recording: Recording


class Compared(Struct, frozen=True, tag=True):
    """The last report of a comparison that came to a verdict."""

    report: ServerReport


class HandedBack(Struct, frozen=True, tag=True):
    """This attempt is over through no fault of the server's, and another may succeed."""

    reason: str


Work: TypeAlias = Batch | AdmissionJob | ComparisonJob
Last: TypeAlias = Finished | Recorded | Compared
Report: TypeAlias = Message | Progressed | Recorded | Compared | HandedBack


def key(kind: Literal["job", "lease", "cancel", "reports", "ended", "fixture", "worker"], name: str) -> str:
    """The name is a ticket for three, a run for the next two, then a fixture's digest and a worker's."""
    return f"probeid:{kind}:{name}"


def encode_job(job: Job) -> bytes:
    """MessagePack is far quicker to write, but has no lone surrogate and no integer beyond 64 bits."""
    try:
        return msgspec.msgpack.encode(job)
    except (UnicodeEncodeError, OverflowError):
        return codec.encode(job)


def decode_job(data: bytes) -> Job:
    """Raises `ValueError` if it is none."""
    if data.startswith(b"{"):
        return codec.decode(data, Job)
    try:
        return msgspec.msgpack.decode(data, type=Job)
    except (msgspec.DecodeError, RecursionError):
        raise ValueError("not a job") from None


def report_limit(queue: str) -> int:
    return limits.RECORDING_BYTES if queue == ADMISSIONS else limits.REPORT_BYTES
