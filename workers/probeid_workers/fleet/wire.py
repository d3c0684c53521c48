"""What is kept in Redis, under which key, and how it is spelled.

A job is a batch or an admission. Each attempt at it has a random ticket, and is in one of three states:
waiting (its `job` key exists), running (its `lease` key exists), or over. A Celery task carries only the
ticket, so delivering one twice does nothing, and monitoring never sees a probe.
"""

import json
from typing import Any, TypeAlias, TypeVar

import msgspec
from msgspec import Struct

from probeid import limits
from probeid.bank.model import Recording
from probeid.model.launch import Target
from probeid_workers.admission.options import AdmissionOptions, Progress
from probeid_workers.messages import Batch, Message

T = TypeVar("T")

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
    """One batch or one admission, as it is stored for a worker to claim."""

    run: str  # Names the stream that the reports go to.
    lease_seconds: float
    batch: Batch | None = None
    admission: AdmissionJob | None = None


class Progressed(Struct, frozen=True, tag=True):
    """A worker's report of an admission's progress."""

    progress: Progress


class Recorded(Struct, frozen=True, tag=True):
    """The last report of an admission that succeeded."""

    recording: Recording


class HandedBack(Struct, frozen=True, tag=True):
    """This attempt is over through no fault of the server's, and another may succeed."""

    reason: str


Work: TypeAlias = Batch | AdmissionJob
Report: TypeAlias = Message | Progressed | Recorded | HandedBack


def job_key(ticket: str) -> str:
    return f"probeid:job:{ticket}"


def lease_key(ticket: str) -> str:
    return f"probeid:lease:{ticket}"


def cancel_key(ticket: str) -> str:
    return f"probeid:cancel:{ticket}"


def stream_key(run: str) -> str:
    return f"probeid:reports:{run}"


def fixture_key(digest: str) -> str:
    return f"probeid:fixture:{digest}"


def worker_key(name: str) -> str:
    return f"probeid:worker:{name}"


def report_limit(queue: str) -> int:
    return limits.RECORDING_BYTES if queue == ADMISSIONS else limits.REPORT_BYTES


def encode(value: object) -> bytes:
    """The standard library's JSON, because it alone carries lone surrogates, NaN and huge integers intact."""
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode()


def decode(data: bytes, kind: type[T] | Any) -> T:
    """Raises `ValueError`, with a message that quotes nothing of the data."""
    try:
        return msgspec.convert(json.loads(data), kind)
    except (ValueError, RecursionError, msgspec.ValidationError):
        raise ValueError("not a valid message") from None
