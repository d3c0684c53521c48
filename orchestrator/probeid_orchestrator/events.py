"""What a run tells its listener as it goes. A run that is not interrupted ends with `RunFinished`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from probeid.model.report import Report, ServerReport


@dataclass(frozen=True)
class Advanced:
    """The work on a server has got this far in a stage."""

    server: str
    stage: str
    done: int
    total: int


@dataclass(frozen=True)
class ServerFinished:
    """One server has its verdict."""

    report: ServerReport


@dataclass(frozen=True)
class RunFinished:
    """The run is over, with this report."""

    report: Report


Event: TypeAlias = Advanced | ServerFinished | RunFinished
Listener: TypeAlias = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener of a run that nobody watches."""
