"""What a check is given: the server as the user named it, and the options."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from probeid.bank import fixture
from probeid.code.install_code import digests_in
from probeid.errors import ProbeIDError, UnknownKeyError, UsageError
from probeid.limits import DEFAULT_DEPTH
from probeid.model.launch import Launch, SandboxName, Target
from probeid.model.report import ServerReport
from probeid.stats.gates.settings import GateSettings
from probeid.verification.launches import moved_data
from probeid_orchestrator.store import StoredBank


@dataclass(frozen=True)
class CheckOptions:
    """What the user may choose about a verification."""

    gate: GateSettings = field(default_factory=GateSettings)
    tools: tuple[str, ...] = ()
    depth: int = DEFAULT_DEPTH
    strict: bool = False
    timeout: float | None = None
    sandbox: SandboxName | None = None
    seed: int | None = None
    rivals: int = 1  # How many candidates share δ.

    def __post_init__(self) -> None:
        if self.depth < 0:
            raise UsageError(f"--depth is a number of calls: give 0 or more, not {self.depth}.")
        check_timeout(self.timeout)


def check_timeout(seconds: float | None) -> None:
    if seconds is not None and not 0 < seconds < math.inf:
        raise UsageError(f"--timeout is a number of seconds: give more than 0, not {seconds}.")


@dataclass(frozen=True)
class Subject:
    """A server as the user named it."""

    name: str
    launch: Launch
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    source: str | None = None
    notes: tuple[str, ...] = ()  # What was made of its arguments, for the user to read.
    packages: Mapping[str, str] = field(default_factory=dict)  # Install exactly these; empty resolves afresh.
    left_out: tuple[str, ...] = ()  # Credentials that it passes on only if they are set, and they are not.
    line: int | None = None  # Where its entry begins in `source`.


def failure_report(name: str, error: ProbeIDError, source: str | None = None) -> ServerReport:
    return ServerReport(
        name=name,
        verdict="error",
        reason=str(error),
        cause=error.cause,
        detail=error.detail,
        source=source,
        unknown_key=error.key_id if isinstance(error, UnknownKeyError) else None,
    )


def target_for(subject: Subject, stored: StoredBank, options: CheckOptions) -> Target:
    archive = fixture.digest(stored.bank.fixture)
    inventory = stored.bank.recording.inventory
    steps = inventory.install_code if inventory else None
    return Target(
        subject.name,
        subject.launch,
        archive,
        options.sandbox,
        packages=dict(subject.packages),
        upstream=stored.bank.recording.upstream,
        stores=stored.stores,
        fixed_folders=stored.bank.recording.fixed_folders,
        of_first_release=stored.bank.recording.watch.is_of_first_release,
        watch=stored.bank.recording.watch,
        moved_data=moved_data(stored.bank.launch, subject.launch),
        install_digests=None if steps is None else digests_in(steps),
    )


def check_tools(stored: StoredBank, tools: Sequence[str]) -> None:
    known = stored.bank.recording.listing.tools
    if unknown := [tool for tool in tools if tool not in known]:
        raise UsageError(f"Bank {stored.bank.name} has no tool {unknown[0]!r}; it has {', '.join(known)}.")
