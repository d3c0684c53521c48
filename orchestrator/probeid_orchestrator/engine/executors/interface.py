"""What every executor offers."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeAlias

from probeid.bank.model import Recording
from probeid.errors import ProbeIDError
from probeid.model.comparison import Version
from probeid.model.launch import Target
from probeid.model.report import ServerReport
from probeid_workers.admission.options import AdmissionOptions, Progress
from probeid_workers.comparison.job import ComparisonJob
from probeid_workers.messages import Batch, Message


@dataclass(frozen=True)
class RecordingRequest:
    """All that an executor needs to record one server."""

    target: Target
    fixture: bytes
    secrets: Mapping[str, str] = field(repr=False)
    options: AdmissionOptions


@dataclass(frozen=True)
class ComparisonRequest:
    """All that an executor needs to compare two versions."""

    job: ComparisonJob
    fixture: bytes
    secrets: Mapping[Version, Mapping[str, str]] = field(repr=False)


RecordingResult: TypeAlias = tuple[RecordingRequest, Recording | ProbeIDError]


class Polling(NamedTuple):
    """How often an executor asks its broker for news. The end of a job wakes it at once."""

    gather_seconds: float  # The longest that an answer waits to be read. Under `BROKER_REPLY_SECONDS`.
    look_seconds: float  # Between two looks at the workers and their leases.


PROMPT = Polling(0.05, 0.5)  # Someone waits for the verdict, so few calls may be made past a decision.
# In a sweep few servers are decided early, and each waking costs as much as dozens of answers.
SPARING = Polling(2.5, 4.0)


class Executor(Protocol):
    """Runs batches and admissions for one thread. Secrets serve only locally: a worker reads its own."""

    shares_installs: bool  # Whether batches that start together always resolve an unpinned package alike.

    @property
    def capacity(self) -> int:
        """How many batches can run at once."""

    def warm_up(self, target: Target, fixture: bytes, secrets: Mapping[str, str]) -> None:
        """Says that a batch for this server is coming. A failure to start is reported by that batch."""

    def submit(self, batch: Batch, fixture: bytes, secrets: Mapping[str, str]) -> None: ...

    def receive(self) -> Message:
        """Waits for the next message of any submitted batch.

        A batch's messages keep their order, none comes twice, and each batch ends with one `Finished`.
        """

    def cancel(self, batch: str, tools: Collection[str] | None = None) -> None:
        """Drops the batch's remaining probes of these tools, or all that remains of it."""

    def record(self, request: RecordingRequest, on_progress: Callable[[Progress], None]) -> Recording:
        """Admits a server."""

    def record_many(self, requests: Iterable[RecordingRequest]) -> Iterator[RecordingResult]:
        """Admits servers side by side, in any order. A request is taken up only when there is room for it."""

    def compare(self, request: ComparisonRequest, on_progress: Callable[[Progress], None]) -> ServerReport:
        """Runs two versions side by side."""

    def close(self) -> None:
        """Ends whatever is still running."""
