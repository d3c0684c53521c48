"""What the user asks of the proxy, and what the proxy says of a call."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from msgspec import Struct

from probeid import limits
from probeid.errors import UsageError
from probeid.model.report import ServerReport, ToolVerdict
from probeid.model.values import JsonObject

Action: TypeAlias = Literal["allow", "block"]
Ground: TypeAlias = Literal[
    "accepted", "waived", "refused", "inconclusive", "skipped", "unknown", "changed", "turned", "unchecked"
]

# What an agent is told. These are fixed texts, so that no server can write to the model through them.
_DO_NOT_RETRY = "Do not retry. Use another tool, or tell the user"
_EXPLANATIONS: dict[Ground, str] = {
    "refused": f"it no longer behaves as it did when it was approved. {_DO_NOT_RETRY} to run `probeid diff`.",
    "inconclusive": f"its verification was inconclusive. {_DO_NOT_RETRY} about `--inconclusive allow`.",
    "skipped": f"it has not been verified. {_DO_NOT_RETRY} about `--skipped allow`.",
    "unknown": f"it is not among the approved tools of this server. {_DO_NOT_RETRY}.",
    "changed": f"its definition has changed since it was approved. {_DO_NOT_RETRY}.",
    "turned": (
        "its server began to give wrong answers, so recent results from that server may be wrong too. "
        f"{_DO_NOT_RETRY}."
    ),
    "unchecked": "it could not be checked just now. Try once more later; if that fails, tell the user.",
}


@dataclass(frozen=True)
class Policy:
    """Which tools the proxy or the guard lets through, and how much it probes live."""

    observe: bool = False  # Log what would be blocked, and block nothing.
    inconclusive: Action = "block"
    skipped: Action = "block"
    probe_rate: float = 0.125  # Live probes for each call of the agent's.
    probe_tools: tuple[str, ...] = ()  # Probed live, in place of those that admission found fit.
    cache_seconds: float = limits.VERDICT_SECONDS

    def __post_init__(self) -> None:
        if not 0 <= self.probe_rate <= 1:
            raise UsageError(f"--probe-rate is a share of the calls: give 0 to 1, not {self.probe_rate}.")
        if not {self.inconclusive, self.skipped} <= {"allow", "block"}:
            raise UsageError("The policy for inconclusive and skipped tools is `allow` or `block`.")

    def decide(self, ground: Ground) -> "CallDecision":
        chosen = {"inconclusive": self.inconclusive, "skipped": self.skipped}.get(ground)
        return CallDecision(self.observe or chosen == "allow" or ground in ("accepted", "waived"), ground)


class Verdicts(Struct, frozen=True):
    """What the proxy keeps of a verification."""

    tools: dict[str, ToolVerdict]
    turned: bool = False  # It passed, and was then caught on a live connection.
    tainted: bool = False  # By drift that belongs to no one tool, and that no waiver covers.

    @classmethod
    def of(cls, report: ServerReport, *, strict: bool) -> "Verdicts":
        tools: dict[str, ToolVerdict] = {}
        for tool in report.tools:
            if report.evidence:
                tools[tool.name] = "refused"
            elif strict and tool.weak_if_strict and tool.verdict == "accepted":
                tools[tool.name] = "inconclusive"
            else:
                tools[tool.name] = tool.verdict
        return cls(tools, tainted=bool(report.evidence))


@dataclass(frozen=True)
class CallDecision:
    """Whether a call is allowed, and on what ground."""

    allowed: bool
    ground: Ground

    def tool_error(self, *, after_the_call: bool = False) -> JsonObject:
        what = "withheld the result of this call, which did run" if after_the_call else "blocked this tool"
        return {"content": [{"type": "text", "text": self.explained(what)}], "isError": True}

    def explained(self, what: str = "blocked this request") -> str:
        return f"ProbeID {what}: {_EXPLANATIONS[self.ground]}"
