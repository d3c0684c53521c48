"""What `ObservedServer` needs of the place where a server runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from probeid.model.calls import Observation, Status
from probeid.model.values import Json
from probeid.upstream.serving import Responder
from probeid_workers.protocol.transport import Transport


@dataclass(frozen=True)
class Controls:
    """What admission may add to a sandbox. A verification has only the stored replies."""

    movable_clock: bool = False
    responder: Responder | None = None  # In place of the target's stored replies.
    on_reads: Callable[[bytes], None] | None = None  # Loads the hooks, and is given what they report.


class Host(Protocol):
    """The place where a server runs. Methods raise only `probeid.errors`."""

    @property
    def is_sandboxed(self) -> bool:
        """Whether the server can be restarted, its disk restored and its side effects seen."""

    @property
    def packages(self) -> dict[str, str]: ...

    @property
    def unwatched(self) -> tuple[str, ...]:
        """The side-effect channels that cannot be seen there."""

    @property
    def advice(self) -> str:
        """What to check if the server does not start."""

    def connect(self) -> Transport:
        """A new connection, which ends the one before."""

    def failure_detail(self) -> str:
        """What may explain a failure to start. Not yet redacted."""

    def gather(self) -> bool:
        """Collects side effects for the next observation, and says whether there were new ones."""

    def observe(self, status: Status, output: Json = None) -> Observation:
        """An outcome, with the side effects since the last one."""

    def checkpoint(self) -> None: ...

    def restore(self) -> None: ...

    def wipe(self) -> None: ...

    def move_clock(self, seconds: float) -> bool: ...

    def close(self) -> None:
        """Safe from any thread, and more than once."""
