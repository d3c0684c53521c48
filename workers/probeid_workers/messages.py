"""What passes between the orchestrator and a worker. A batch holds questions and never their answers."""

from collections.abc import Collection
from typing import TypeAlias

from msgspec import Struct

from probeid.code.inventory import Inventory
from probeid.errors import ProbeIDError, error_for
from probeid.model.calls import Call, Observation, Reset
from probeid.model.launch import Target
from probeid.model.listing import Listing, Moment


class Probe(Struct, frozen=True, omit_defaults=True):
    """The calls of one entry, without their expected answers."""

    calls: tuple[Call, ...]
    reset: Reset
    timeout: float  # Seconds for each call.
    tools: tuple[str, ...] = ()  # Dropped once all these are cancelled. With none, it always runs.
    in_flight: bool = False  # One call, which may be sent together with neighbours that say so too.

    def is_decided(self, cancelled: Collection[str]) -> bool:
        return bool(self.tools) and all(tool in cancelled for tool in self.tools)


class Batch(Struct, frozen=True, omit_defaults=True):
    """Probes for one candidate, run in order, on one connection unless a probe asks for a restart.

    With `second_start` set, the tools are then listed again, the server is started once more on the same
    disk, and the probes from that index on go to the new process.
    """

    id: str
    target: Target
    probes: tuple[Probe, ...]
    second_start: int | None = None
    min_calls: int = 0  # Cancelled tools are still probed until the connection has served this many calls.
    wants_inventory: bool = False


class Listed(Struct, frozen=True, tag=True):
    """What the server listed at one moment of a batch."""

    batch: str
    moment: Moment
    listing: Listing
    effects: Observation  # What the server did outside any call.
    inventory: Inventory | None = None  # At the start, if the batch wants it and it can be had.


class Answered(Struct, frozen=True, tag=True):
    """What the server did on one probe."""

    batch: str
    probe: int  # Its index in the batch.
    observations: tuple[Observation, ...]  # Ends early at a call that got no answer.
    calls_before: int  # Served by the same connection before this probe.
    in_flight: bool = False


class Finished(Struct, frozen=True, tag=True):
    """The last message of every batch. A `cause` from `probeid.errors` says that it ended early."""

    batch: str
    cause: str | None = None
    message: str = ""
    detail: str = ""

    def error(self) -> ProbeIDError | None:
        return None if self.cause is None else error_for(self.cause)(self.message, self.detail)


Message: TypeAlias = Listed | Answered | Finished
