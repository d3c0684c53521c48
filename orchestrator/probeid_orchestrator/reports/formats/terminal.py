"""The report as it prints. Server text goes in as `Text`, which rich never reads as markup."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from probeid.model.report import Report, ServerReport, ToolReport
from probeid_orchestrator.reports import causes, comparison, coverage, summary
from probeid_orchestrator.reports.excerpts import Excerpt
from probeid_orchestrator.reports.findings import BRIEF, Finding
from probeid_orchestrator.reports.text import count, printable

_FILE_COLUMNS = 110
_PACKAGES_SHOWN = _CHANGES_SHOWN = 10
VERDICT_STYLES = {
    "accepted": "green",
    "selected": "green",
    "refused": "red",
    "error": "magenta",
    "inconclusive": "yellow",
    "abstained": "yellow",
    "skipped": "dim",
}
_SIDE_STYLES = {"admitted": "bold green", "-": "bold green", "observed": "bold red", "+": "bold red"}
_SIDE_STYLES |= {"old": "bold green", "new": "bold red"}


def render(report: Report) -> str:
    output = io.StringIO()
    print_report(report, Console(file=output, width=_FILE_COLUMNS, color_system=None, force_terminal=False))
    return output.getvalue()


def console_for(file: TextIO | None = None) -> Console:
    """For stdout by default. In a log or a file, rich's 80 columns would break names in two."""
    console = Console(file=file)
    has_width = console.is_terminal or "COLUMNS" in os.environ
    return console if has_width else Console(file=file, width=_FILE_COLUMNS)


def print_report(report: Report, console: Console) -> None:
    print_blocks(_blocks(report), console)


def print_blocks(blocks: Iterable[RenderableType], console: Console) -> None:
    for block in blocks:
        if (
            isinstance(block, Text) and block.no_wrap
        ):  # A command stays on one line, so that it can be copied.
            console.print(Text(_encodable(block.plain, console), block.style), soft_wrap=True)
            continue
        for segments in console.render_lines(block, pad=False):
            line = Text.assemble(*((_encodable(part.text, console), part.style or "") for part in segments))
            line.rstrip()
            console.print(line, soft_wrap=True)


def _encodable(text: str, console: Console) -> str:
    return text.encode(console.encoding, "backslashreplace").decode(console.encoding)


def _blocks(report: Report) -> Iterator[RenderableType]:
    for server in report.servers:
        yield from _server(server, alone=len(report.servers) == 1)
        yield Text(" ")
    verdict = (report.verdict.upper(), f"bold {VERDICT_STYLES[report.verdict]}")
    yield Text.assemble(verdict, "  ", summary.conclusion(report), (f"  ({summary.settings(report)})", "dim"))
    if report.ranking:
        yield Text(summary.ranking(report))
    if report.guarantee and any(server.verdict != "error" for server in report.servers):
        yield Text(printable(report.guarantee), "dim")
    if report.seeded:
        yield Text(summary.SEEDED, "yellow")


def _server(server: ServerReport, alone: bool) -> Iterator[RenderableType]:
    """Among several servers, a plainly accepted tool is only counted and a refusal shows one case a kind."""
    yield verdict_line(server.name, server.verdict, summary.server_reason(server))
    if server.detail:
        yield _indented(_labelled([("|", Text(line, "dim")) for line in summary.detail_lines(server)]))
    if tools := list(
        filter(
            summary.asked_for if alone and not server.comparison else summary.needs_attention, server.tools
        )
    ):
        yield _indented(_verdict_table(tools))
    if server.tools:
        yield _indented(Text(summary.coverage(server), "dim"))
        if server.comparison:
            yield _indented(Text(comparison.headline(server.comparison), "dim"))
        if server.coverage:
            yield _indented(Text(coverage.headline(server.coverage), "dim"))
    detail = BRIEF if alone else BRIEF._replace(findings=1)
    for subject, finding in causes.shown(causes.by_cause(server), detail):
        yield Text(" ")
        yield from finding_blocks(subject, finding)
    if remarks := _remarks(server):
        yield Text(" ")
        yield _indented(_labelled(remarks))


def verdict_line(name: str, verdict: str, reason: str) -> Text:
    style = f"bold {VERDICT_STYLES[verdict]}"
    return Text.assemble((summary.name(name), "bold"), "  ", (verdict, style), "  ", reason)


def _verdict_table(tools: Sequence[ToolReport]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("tool", overflow="fold", max_width=40)
    table.add_column("verdict", overflow="fold")
    table.add_column("calls", justify="right", no_wrap=True)
    table.add_column("reason", overflow="fold")
    for tool in tools:
        table.add_row(
            Text(summary.name(tool.name)),
            Text(summary.verdict(tool), VERDICT_STYLES[tool.verdict]),
            Text(f"{tool.calls:,}"),
            Text(summary.tool_reason(tool), "" if summary.needs_attention(tool) else "dim"),
        )
    return table


def finding_blocks(subject: str, finding: Finding) -> Iterator[RenderableType]:
    title = Text.assemble((summary.name(subject), "bold"), (f" [{finding.kind}] ", "red"), finding.summary)
    yield _indented(title)
    if rows := finding.rows():
        yield _indented(_labelled([(label, _highlighted(label, text)) for label, text in rows]), 4)
    if finding.replay:
        yield Text(f"    replay: {finding.replay}", "dim", no_wrap=True)


def _highlighted(label: str, text: Excerpt) -> Text:
    style = _SIDE_STYLES.get(label, "")
    return Text.assemble(*((part, style if differs else "") for part, differs in text.marked()))


def _remarks(server: ServerReport) -> list[tuple[str, Text]]:
    remarks = [("package", Text(summary.package(change))) for change in server.packages[:_PACKAGES_SHOWN]]
    if hidden := len(server.packages) - len(remarks):
        remarks.append(("", Text(f"{count(hidden, 'more changed package')} in the JSON report", "dim")))
    remarks += [(label, Text(text)) for label, text in comparison.remarks(server, _CHANGES_SHOWN)]
    remarks += [("code", Text(summary.sentence(remark))) for remark in server.code_remarks]
    remarks += [
        ("waiver", Text(f"{summary.name(tool.name)} {summary.waiver(tool.waiver)}", "yellow"))
        for tool in server.tools
        if tool.waiver
    ]
    return remarks + [("warning", Text(summary.sentence(warning), "yellow")) for warning in server.warnings]


def _labelled(rows: Sequence[tuple[str, Text]]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", justify="right", no_wrap=True)
    table.add_column(overflow="fold")
    for label, text in rows:
        table.add_row(Text(label), text)
    return table


def _indented(block: RenderableType, columns: int = 2) -> Padding:
    return Padding(block, (0, 0, 0, columns), expand=False)
