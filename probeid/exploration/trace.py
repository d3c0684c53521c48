"""What exploration hands to the rest of admission."""

from msgspec import Struct

from probeid.bank.model import Label
from probeid.code.coverage.source import Branch
from probeid.model.calls import Call, Observation


class Trace(Struct, frozen=True):
    """Calls made in order from a reset sandbox, with one observation and one label for each."""

    calls: tuple[Call, ...]
    observations: tuple[Observation, ...]
    labels: tuple[Label, ...]
    tools: tuple[str, ...]  # Those it is there to test. Calls to others are only setup.
    seconds: float
    example: bool = False  # Supplied by the user.
    branches: frozenset[Branch] = frozenset()  # What it ran of the server's own code, where that is watched.
