"""The stricter test that a sweep gives a server whose refusal could be chance."""

from dataclasses import replace as replace_field

from msgspec.structs import replace

from probeid.model.report import ServerReport
from probeid_orchestrator.engine.candidate import Candidate


def is_certain(report: ServerReport) -> bool:
    """These are compared whole, so chance plays no part."""
    judged = [found for tool in report.tools if tool.waiver is None for found in tool.evidence]
    kinds = ("definition", "instructions", "install code", "launch")
    return any(found.kind in kinds for found in (*judged, *report.evidence))


def second_test(first: Candidate, report: ServerReport, level: float) -> Candidate:
    """Only the refused tools are probed again, each at the share of `level` that it would have among all."""
    refused = tuple(tool.name for tool in report.tools if tool.verdict == "refused" and tool.waiver is None)
    share = len(refused) / len(report.tools) if refused else 1.0
    gate = replace(first.options.gate, delta=level * share)
    options = replace_field(first.options, gate=gate, tools=refused)
    second = Candidate.with_own_draw(first.subject, first.stored, options)
    second.target = first.target  # The same install.
    return second
