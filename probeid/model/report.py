"""The result of a run. Every report format is drawn from these values."""

from datetime import date, datetime
from enum import Enum
from typing import Literal, TypeAlias

from msgspec import Struct

from probeid.errors import error_for
from probeid.model.calls import Call, Observation
from probeid.model.comparison import Comparison, Concern, Witness
from probeid.model.coverage import CodeCoverage
from probeid.model.difference import Difference
from probeid.model.launch import Client, Launch, SandboxName
from probeid.model.upstream import Covers

SCHEMA = "probeid.report/1"
COMPARISON = "comparison"  # In place of a gate's name: no draw was made, so delta and tolerance are 0.

ToolVerdict: TypeAlias = Literal["accepted", "refused", "inconclusive", "skipped"]
ServerVerdict: TypeAlias = Literal["accepted", "refused", "inconclusive", "error"]
EvidenceKind: TypeAlias = Literal[
    "values",
    "added fields",
    "error wording",
    "side effects",
    "no answer",
    "definition",
    "instructions",
    "install code",
    "launch",
    "version header",
]
CaseStep: TypeAlias = int | Literal["restart"]  # An entry of the bank, or a second start on the same disk.


class SkipReason(Enum):
    """Why a tool was not probed. Each value is how a report says it."""

    NOT_ASKED_FOR = "not asked for"
    NOT_RECORDED = ""  # The tool's profile says why.
    NOT_HARMLESS = "not read-only, and the server is not isolated; probe it with --allow-tool"
    NO_LONGER_LISTED = "no longer listed"


class Evidence(Struct, frozen=True, kw_only=True):
    """One observed change, with what is needed to show it and replay it."""

    kind: EvidenceKind
    summary: str
    differences: tuple[Difference, ...]
    entry: int | None = None  # Its index in the bank.
    calls: tuple[Call, ...] = ()  # The episode as far as the call that differed.
    expected: Observation | None = None
    observed: Observation | None = None
    distance: float | None = None  # Structural, between the two.
    confirmed: bool | None = True  # Whether it happened again on a fresh connection; None if not tried.
    after_calls: int | None = None  # Set if it shows only once a connection has served this many calls.
    second_start: bool = False
    lead_up: tuple[CaseStep, ...] = ()  # What must come before the entry for it to show.
    client: Client | None = None  # Set if it was shown to another than the bank's own.
    witness: Witness | None = None  # In a comparison, where `expected` is what the old version did.
    concern: Concern | None = None  # How alarming its cause is, if it comes from entries of the bank.
    entries: int = 0  # Of the bank, that showed this cause in this tool.
    after_difference: bool = False  # An earlier call of the episode differed too, and may have led to it.


class TracePoint(Struct, frozen=True):
    """The evidence after some entries, as a share of what each decision needs: 1 decides."""

    entries: int
    toward_accept: float
    toward_refuse: float


class Waiver(Struct, frozen=True):
    """Keeps one tool's verdict from counting against its server, until it expires."""

    tool: str
    reason: str
    expires: date


class ToolReport(Struct, frozen=True, kw_only=True):
    """The verdict on one tool, and what it rests on."""

    name: str
    verdict: ToolVerdict
    behavior: ToolVerdict  # The verdict on its answers alone, whatever became of its definition.
    weak: bool = False
    covers: Covers | None = None  # None if it was not probed, or its bank does not say.
    reason: str
    calls: int = 0
    evidence: tuple[Evidence, ...] = ()
    entries: int = 0  # Drawn and scored.
    mismatches: int = 0
    bank_size: int = 0
    interval: tuple[float, float] | None = None  # For the share of the bank that differs.
    trace: tuple[TracePoint, ...] = ()
    waiver: Waiver | None = None

    @property
    def weak_if_strict(self) -> bool:
        return self.weak or self.covers == "requests only"


class PackageChange(Struct, frozen=True):
    """A package whose version is not the admitted one."""

    name: str
    admitted: str | None
    found: str | None


class CodeReport(Struct, frozen=True, kw_only=True):
    """How a candidate's code compares with the digests in its bank."""

    state: Literal["same", "different", "unknown"]
    summary: str
    files: tuple[str, ...] = ()  # The server's own that were changed, added or removed.
    packages: tuple[str, ...] = ()  # The same for its dependencies.
    full: bool = False  # Whether that made acceptance wait for the whole bank.


class ServerReport(Struct, frozen=True, kw_only=True):
    """The verdict on one server and on each of its tools."""

    name: str
    verdict: ServerVerdict
    reason: str = ""
    cause: str | None = None  # With `error`: the `cause` of a class in `probeid.errors`.
    detail: str = ""
    tools: tuple[ToolReport, ...] = ()
    evidence: tuple[Evidence, ...] = ()  # Drift that belongs to no one tool.
    packages: tuple[PackageChange, ...] = ()
    depth: int = 0  # The most calls made on one connection.
    bank: str | None = None  # Its name.
    bank_digest: str | None = None
    source: str | None = None  # The client config that names this server.
    line: int | None = None  # Where its entry begins in `source`, counted from 1.
    unknown_key: str | None = None  # The id of the key that signed its bank, if that key is not known here.
    launch: Launch | None = None  # What was checked. It names its secrets and holds none.
    sandbox: SandboxName | None = None  # If one was asked for.
    warnings: tuple[str, ...] = ()
    code: CodeReport | None = None  # None if its bank has no inventory, or it did not start.
    coverage: CodeCoverage | None = None  # Of the admitted code by the whole bank, if the bank says.
    comparison: Comparison | None = None  # If it was run beside an older version.

    @property
    def code_remarks(self) -> tuple[str, ...]:
        if not self.code or self.code.state == "same" or self.comparison:
            return ()
        hint = " `probeid compare` runs both versions on inputs aimed at the change."
        return (self.code.summary + hint * (self.code.state == "different"),)

    @property
    def exit_code(self) -> int:
        if self.verdict == "error":
            return 5 if error_for(self.cause or "").exit_code == 5 else 4
        return {"accepted": 0, "refused": 1, "inconclusive": 3}[self.verdict]


class RankedTwin(Struct, frozen=True):
    """One of the twins, with how well its description fits the intent."""

    name: str
    score: float


class Report(Struct, frozen=True, kw_only=True):
    """The result of one run, over all its servers."""

    schema: str = SCHEMA
    verdict: ServerVerdict | Literal["selected", "abstained"]
    selected: str | None = None
    reason: str = ""
    guarantee: str
    delta: float
    tolerance: float
    gate: str
    distance: str
    seeded: bool = False  # The draw was predictable, so the guarantee does not hold against an adversary.
    started: datetime
    seconds: float
    servers: tuple[ServerReport, ...]
    ranking: tuple[RankedTwin, ...] = ()  # Twins by description. It carries no guarantee.

    @property
    def exit_code(self) -> int:
        if self.verdict == "selected":
            return 0
        if self.verdict == "abstained" and any(server.verdict != "error" for server in self.servers):
            return 3
        codes = {server.exit_code for server in self.servers}
        return next((code for code in (5, 1, 4, 3, 0) if code in codes), 3)  # No server is no success.
