"""The sentences that every format shares. All text here is printable."""

from collections import Counter
from collections.abc import Iterable

from probeid.limits import SHOWN_NAME_CHARACTERS, SHOWN_SENTENCE_CHARACTERS
from probeid.model.report import (
    COMPARISON,
    PackageChange,
    Report,
    ServerReport,
    SkipReason,
    ToolReport,
    Waiver,
)
from probeid.model.upstream import Covers
from probeid_orchestrator.reports.text import count, printable, shorten

_DETAIL_LINES = 20
_PARTIAL: tuple[Covers, ...] = ("requests only", "errors only")

SEEDED = "The draw was seeded, so a server could have predicted it: the guarantee does not hold against one."


def name(text: str) -> str:
    return shorten(text, SHOWN_NAME_CHARACTERS)


def sentence(text: str) -> str:
    return shorten(text, SHOWN_SENTENCE_CHARACTERS)


def is_selection(report: Report) -> bool:
    return report.verdict in ("selected", "abstained")


def conclusion(report: Report) -> str:
    """What follows the overall verdict."""
    if report.selected is not None:
        if report.reason.startswith(f"{report.selected} "):
            return sentence(report.reason)
        return name(report.selected) + (f": {sentence(report.reason)}" if report.reason else "")
    if report.reason:
        return sentence(report.reason)
    if len(report.servers) == 1:
        return name(report.servers[0].name)
    return _tally([server.verdict for server in report.servers], "server")


def server_reason(server: ServerReport) -> str:
    cause = server.cause if server.cause and server.cause not in server.reason else ""
    return sentence(": ".join(part for part in (cause, server.reason) if part))


def coverage(server: ServerReport) -> str:
    """How much was checked. Empty for a server that never ran."""
    if not server.tools:
        return ""
    calls = count(sum(tool.calls for tool in server.tools), "call")
    tools = _tally(list(map(_counted_as, server.tools)), "tool")
    partly = partly_covered(tool.covers for tool in server.tools)
    return f"{tools}{partly}; {calls}, depth {server.depth:,} on one connection"


def _counted_as(tool: ToolReport) -> str:
    if not asked_for(tool):
        return tool.reason
    return "weak" if tool.verdict == "accepted" and tool.weak else tool.verdict


def partly_covered(labels: Iterable[Covers | None]) -> str:
    """What follows a count of tools, if some were not run as far as an answer."""
    counts = Counter(labels)
    parts = ", ".join(f"{counts[label]:,} on {label}" for label in _PARTIAL if counts[label])
    return parts and f"; {parts}"


def _tally(verdicts: list[str], noun: str) -> str:
    parts = ", ".join(f"{number:,} {verdict}" for verdict, number in sorted(Counter(verdicts).items()))
    return count(len(verdicts), noun) + (f": {parts}" if parts else "")


def verdict(tool: ToolReport) -> str:
    possible = (("weak", tool.weak), (str(tool.covers), tool.covers in _PARTIAL), ("waived", tool.waiver))
    marks = [mark for mark, applies in possible if applies]
    return f"{tool.verdict} ({', '.join(marks)})" if marks else tool.verdict


def tool_reason(tool: ToolReport) -> str:
    alone = f" (answers alone: {tool.behavior})" if tool.behavior != tool.verdict and not tool.waiver else ""
    return sentence(tool.reason) + alone


def asked_for(tool: ToolReport) -> bool:
    """False for a tool that `--tool` left out."""
    return (tool.verdict, tool.reason) != ("skipped", SkipReason.NOT_ASKED_FOR.value)


def needs_attention(tool: ToolReport) -> bool:
    return asked_for(tool) and (tool.verdict != "accepted" or tool.weak_if_strict or tool.waiver is not None)


def to_review(server: ServerReport) -> list[ToolReport]:
    """The tools that need attention, the refused first and the waived last."""
    order = ("refused", "inconclusive", "skipped", "accepted")
    tools = filter(needs_attention, server.tools)
    return sorted(tools, key=lambda tool: (tool.waiver is not None, order.index(tool.verdict)))


def settled(server: ServerReport) -> list[ToolReport]:
    return [tool for tool in server.tools if not needs_attention(tool)]


def waiver(given: Waiver | None) -> str:
    return f"waived until {given.expires}: {sentence(given.reason)}" if given else ""


def package(change: PackageChange) -> str:
    admitted, found = (name(version or "(absent)") for version in (change.admitted, change.found))
    return f"{name(change.name)} {admitted} -> {found}"


def detail_lines(server: ServerReport) -> list[str]:
    """The end of what a server that failed wrote to stderr."""
    return [sentence(line) for line in server.detail.splitlines()[-_DETAIL_LINES:]]


def settings(report: Report) -> str:
    if report.gate == COMPARISON:
        return f"two versions compared, {report.seconds:.1f} s"
    return printable(
        f"{report.gate} gate, delta {report.delta:g}, tolerance {report.tolerance:g}, {report.seconds:.1f} s"
    )


def ranking(report: Report) -> str:
    twins = ", ".join(f"{name(twin.name)} ({twin.score:.2f})" for twin in report.ranking)
    return f"Ranked by description, with no guarantee: {twins}" if twins else ""
