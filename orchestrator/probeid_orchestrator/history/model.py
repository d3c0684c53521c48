"""What history keeps. The exports have these fields, under these names."""

from datetime import UTC, datetime
from typing import Literal, TypeAlias

from msgspec import Struct, field

from probeid.model.comparison import Concern
from probeid.model.report import PackageChange, ToolVerdict

# `recorded` is a first sighting: it says how a server behaved, and nothing of whether that is good.
Outcome: TypeAlias = Literal["refused", "error", "inconclusive", "accepted", "recorded", "skipped"]
ChangeKind: TypeAlias = Literal["new version", "dependencies", "launch", "service", "unexplained"]

CHANGE_WORDS: dict[ChangeKind, str] = {
    "new version": "new version",
    "dependencies": "same version, other dependencies",
    "launch": "started differently",
    "service": "changed on the service's side",
    "unexplained": "same launch and packages",
}


class ToolRecord(Struct, frozen=True):
    """One tool of a server in one run."""

    name: str
    verdict: ToolVerdict | Literal["recorded"]
    reason: str = ""
    weak: bool = False
    calls: int = 0
    entries: int = 0
    mismatches: int = 0
    example: str = ""  # An input and both answers.


class ServerRecord(Struct, frozen=True, kw_only=True):
    """One server in one run."""

    run: int = 0
    time: datetime = field(default_factory=lambda: datetime.now(UTC))
    name: str
    verdict: Outcome
    reason: str = ""
    cause: str | None = None
    detail: str = ""
    version: str = ""
    status: str = "active"  # In its registry.
    change: ChangeKind | None = None  # Since its bank was made.
    packages: tuple[PackageChange, ...] = ()
    baseline: Literal["admitted", "recorded"] | None = None
    bank_digest: str | None = None
    e_value: float | None = None  # None where chance played no part, or outside a census.
    new_drift: bool = False
    concern: Concern | None = None  # The most alarming kind of drift behind a refusal.
    conditions_digest: str | None = None  # Of all that the result rests on, if it is likely to recur.
    short_draws: int = 0  # In a row, this one included; 0 for a full check.
    tools: tuple[ToolRecord, ...] = ()

    @property
    def refused_tools(self) -> set[str]:
        return {tool.name for tool in self.tools if tool.verdict == "refused"}


class LastCheck(Struct, frozen=True):
    """What a sweep needs to know of the last time that a server ran."""

    version: str = ""
    bank_digest: str | None = None
    conditions_digest: str | None = None
    short_draws: int = 0


class Run(Struct, frozen=True):
    """One census, verification or audit in history."""

    id: int
    source: str  # What a census swept; empty for `verify` and `audit`.
    settings: str
    started: datetime
    finished: datetime | None
    settled: datetime | None = None  # When its refusals first went through e-BH.
    tools: int | None = None
    tools_covered: int | None = None  # Recorded or decided, and not weak.


class SweepSummary(Struct, frozen=True, kw_only=True):
    """What a sweep came to, over all its servers."""

    schema: str = "probeid.census/1"
    verdict: Outcome
    run: int
    counts: dict[str, int]  # By verdict.
    guarantee: str
    delta: float
    fdr: float
    seeded: bool
    causes: dict[str, int]  # Of the errors, the most common first.
    short_draws: int
    unchecked: dict[str, str]  # Servers with no result, each with the failure of ours that is to blame.

    @property
    def promise(self) -> str:
        return "The draw was seeded: no guarantee holds." if self.seeded else self.guarantee
