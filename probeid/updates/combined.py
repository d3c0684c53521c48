"""One report for a server that was both checked against its bank and run beside its admitted version."""

from collections.abc import Sequence

from msgspec.structs import replace

from probeid.compare.concerns import covers, urgency
from probeid.model.report import Evidence, ServerReport, ToolReport, ToolVerdict, Waiver
from probeid.updates.verdict import doubt_of

_WORST_FIRST: tuple[ToolVerdict, ...] = ("refused", "inconclusive", "accepted", "skipped")


def combined(verified: ServerReport, compared: ServerReport, waivers: Sequence[Waiver]) -> ServerReport:
    """The stricter verdict stands. A waiver holds for what either found in its tool."""
    assert compared.comparison is not None
    own = {tool.name: tool for tool in compared.tools}
    tools = [_tool(tool, own.pop(tool.name, tool)) for tool in verified.tools]
    tools += own.values()
    waived = {waiver.tool: waiver for waiver in waivers}
    tools = [one if one.verdict == "accepted" else replace(one, waiver=waived.get(one.name)) for one in tools]
    counted = [tool for tool in compared.tools if tool.name not in waived]
    verdict, reason = compared.verdict, compared.reason
    is_waived = any(tool.name in waived and tool.verdict == verdict for tool in compared.tools)
    is_differing = compared.evidence or any(tool.evidence for tool in counted)
    if verdict != "accepted" and is_waived and not is_differing:
        doubt = doubt_of(compared.comparison, counted)
        outcome = "differed" if verdict == "refused" else "were unsettled"
        verdict = "inconclusive" if doubt else "accepted"
        reason = f"only waived tools {outcome}" + (doubt and f", but {doubt}")
    if verdict != "refused" and verified.verdict != "accepted":
        verdict, reason = verified.verdict, verified.reason
    return replace(
        verified,
        verdict=verdict,
        reason=reason,
        tools=tuple(tools),
        evidence=_evidence(verified.evidence, compared.evidence),
        warnings=tuple(dict.fromkeys((*verified.warnings, *compared.warnings))),
        comparison=compared.comparison,
    )


def _tool(verified: ToolReport, compared: ToolReport) -> ToolReport:
    if compared is verified or compared.verdict in ("accepted", "skipped"):
        return verified
    worse = min(compared, verified, key=lambda tool: _WORST_FIRST.index(tool.verdict))
    return replace(
        verified,
        verdict=worse.verdict,
        behavior=min(verified.behavior, compared.behavior, key=_WORST_FIRST.index),
        reason=worse.reason,
        evidence=_evidence(verified.evidence, compared.evidence),
    )


def _evidence(verified: Sequence[Evidence], witnesses: Sequence[Evidence]) -> tuple[Evidence, ...]:
    """A witness is smaller than an entry of the bank, so it stands for those that have its cause."""
    others = [one for one in verified if not any(covers(witness, one) for witness in witnesses)]
    counted = (
        replace(witness, entries=max((one.entries for one in verified if covers(witness, one)), default=0))
        for witness in witnesses
    )
    return tuple(sorted((*counted, *others), key=urgency))
