"""What every executor offers."""

from collections.abc import Callable, Collection, Mapping
from typing import Protocol

from probeid.bank.model import Recording
from probeid.launch import Target
from probeid_workers.admission.options import AdmissionOptions, Progress
from probeid_workers.messages import Batch, Message


class Executor(Protocol):
    """Used from one thread. Secrets serve the local executor alone: a worker reads its own."""

    @property
    def capacity(self) -> int:
        """How many batches can run at once."""

    def submit(self, batch: Batch, fixture: bytes, secrets: Mapping[str, str]) -> None: ...

    def receive(self) -> Message:
        """Waits for the next message of any submitted batch.

        A batch's messages keep their order, none comes twice, and each batch ends with one `Finished`.
        """

    def cancel(self, batch: str, tools: Collection[str] | None = None) -> None:
        """Drops the batch's remaining probes of these tools, or all that remains of it."""

    def record(
        self,
        target: Target,
        fixture: bytes,
        secrets: Mapping[str, str],
        options: AdmissionOptions,
        on_progress: Callable[[Progress], None],
    ) -> Recording:
        """Admits a server."""

    def close(self) -> None:
        """Ends whatever is still running."""
