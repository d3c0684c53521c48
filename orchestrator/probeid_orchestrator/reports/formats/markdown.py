"""GitHub-flavoured Markdown, for a job summary or a pull request. What calls for a decision comes first."""

from collections.abc import Iterator, Sequence

from probeid.model.report import Report, ServerReport, ToolReport
from probeid_orchestrator.reports import comparison, coverage, opening, summary
from probeid_orchestrator.reports.findings import BRIEF, Finding
from probeid_orchestrator.reports.markup import as_diff, code, fenced, prose, table
from probeid_orchestrator.reports.opening import WorstFinding
from probeid_orchestrator.reports.text import printable


def render(report: Report) -> str:
    worst, servers = opening.worst_finding(report), opening.worst_first(report)
    blocks = [f"# ProbeID: {report.verdict}", *_opening(report, worst)]
    for server in servers:
        blocks += _server(server, worst)
    blocks.append("## What was checked")
    for server in servers:
        blocks += _checked(server)
    blocks.append(f"**Guarantee:** {prose(printable(report.guarantee))} ({prose(summary.settings(report))})")
    return "\n\n".join(blocks) + "\n"


def _opening(report: Report, worst: WorstFinding | None) -> Iterator[str]:
    # After a label, no name can begin a list or a quotation.
    yield f"**Result:** {prose(opening.what_happened(report))}"
    if report.ranking:
        yield prose(summary.ranking(report))
    if report.seeded:
        yield f"**{summary.SEEDED}**"
    if worst:
        yield f"**Worst finding:** {prose(opening.headline(worst, report))}."
        yield from _case(opening.worst_case(worst, BRIEF))
    for index, step in enumerate(opening.next_steps(report)):
        yield f"{'' if index else '**Next:** '}{step.purpose}{':' if step.command else '.'}"
        if step.command:
            yield fenced([step.command], "sh")


def _server(server: ServerReport, worst: WorstFinding | None) -> Iterator[str]:
    yield f"## {code(summary.name(server.name))}: {server.verdict}"
    if reason := summary.server_reason(server):
        yield f"**Reason:** {prose(reason)}"
    if server.detail:
        yield fenced(summary.detail_lines(server))
    if tools := summary.to_review(server):
        yield _verdicts(tools)
    waived = [tool for tool in server.tools if tool.waiver]
    remarks = [
        *(f"- {prose(summary.sentence(remark))}" for remark in server.code_remarks),
        *(f"- {label.capitalize()}: {code(text)}" for label, text in comparison.remarks(server)),
        *(f"- Package: {code(summary.package(change))}" for change in server.packages),
        *(f"- Tool {code(summary.name(t.name))} {prose(summary.waiver(t.waiver))}" for t in waived),
        *(f"- Warning: {prose(summary.sentence(warning))}" for warning in server.warnings),
    ]
    if remarks:
        yield "\n".join(remarks)
    for subject, finding in opening.other_findings(server, worst, BRIEF):
        yield f"### {code(summary.name(subject))}: {finding.kind}"
        yield from _case(finding)


def _checked(server: ServerReport) -> Iterator[str]:
    if not server.tools:
        return
    yield f"### {code(summary.name(server.name))}"
    yield f"{summary.coverage(server)}."
    if server.comparison:
        yield f"{prose(comparison.headline(server.comparison))}."
    if tools := summary.settled(server):
        yield _verdicts(tools)
    if server.coverage:
        yield f"{prose(coverage.headline(server.coverage))}."
        if parts := coverage.parts(server.coverage):
            yield "\n".join(f"- Not run: {code(part)}" for part in parts)


def _verdicts(tools: Sequence[ToolReport]) -> str:
    rows = [
        (
            code(summary.name(tool.name)),
            f"**{summary.verdict(tool)}**" if tool.verdict == "refused" else summary.verdict(tool),
            f"{tool.calls:,}",
            prose(summary.tool_reason(tool)),
        )
        for tool in tools
    ]
    return table(("Tool", "Verdict", "Calls", "Reason"), "|---|---|--:|---|", rows)


def _case(finding: Finding) -> Iterator[str]:
    yield f"**Found:** {prose(finding.summary)}"
    if finding.rows():
        yield as_diff(finding)
    if finding.replay:
        yield fenced([finding.replay], "sh")
