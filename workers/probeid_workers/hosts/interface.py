"""What `ObservedServer` needs of the place where a server runs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from probeid.canonical.folders import FixedFolders
from probeid.canonical.form import Redact
from probeid.model.calls import SIDE_EFFECTS, Call, Observation, Status
from probeid.model.launch import Target
from probeid.model.values import Json
from probeid.upstream.serving import Responder
from probeid_sandbox.hooks import Hook
from probeid_sandbox.interface import Variation
from probeid_workers.protocol.inputs import Inputs
from probeid_workers.protocol.transport import Transport


class MadeCall(NamedTuple):
    """A call that a process was sent, and how long that took."""

    call: Call
    seconds: float


class ThrottleObserver(Protocol):
    """Watches a trusted server's answers for a limit on its rate of calls."""

    def answered(self, target: Target, calls: Sequence[MadeCall], last: Observation) -> None:
        """`calls` are all that one process was sent."""

    def backed_off(self, wording: str) -> None:
        """A notice in that wording went away after a wait."""


@dataclass(frozen=True)
class Controls:
    """What admission or a comparison may add to a sandbox. A verification has only the stored replies."""

    movable_clock: bool = False
    responder: Responder | None = None  # In place of the target's stored replies.
    hooks: tuple[Hook, ...] = ()
    variation: Variation = field(default_factory=Variation)
    inputs: Inputs | None = None  # In place of those of the target's client.
    start_seconds: float | None = None  # To wait for its greeting.
    throttle_observer: ThrottleObserver | None = None


class Host(ABC):
    """The place where a server runs. Methods raise only `probeid.errors`.

    The defaults are for a place with no disk or clock of ours, where only answers can be seen.
    """

    is_sandboxed: bool  # Whether the server can be restarted, its disk restored and its side effects seen.
    packages: dict[str, str]
    unwatched: tuple[str, ...] = SIDE_EFFECTS  # The side-effect channels that cannot be seen there.
    hidden_files: tuple[str, ...] = ()  # Data beside the server's code that it is not shown.
    advice: str  # What to check if the server does not start.
    folders: FixedFolders | None = None  # Those that hold its code, where the target has them fixed.
    neutral: Redact | None  # Takes secrets and those folders out of what is compared.

    @abstractmethod
    def connect(self) -> Transport:
        """A new connection, which ends the one before."""

    @abstractmethod
    def wipe(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Safe from any thread, and more than once."""

    def failure_detail(self) -> str:
        """What may explain a failure to start. Not yet redacted."""
        return ""

    def gather(self) -> bool:
        """Collects side effects for the next observation, and says whether there were new ones."""
        return False

    def observe(self, status: Status, output: Json = None) -> Observation:
        """An outcome, with the side effects since the last one."""
        return Observation(status, output)

    def checkpoint(self) -> None:
        return None

    def restore(self) -> None:
        return None

    def move_clock(self, seconds: float, step: float = 0.0) -> bool:
        return False
