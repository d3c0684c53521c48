"""GitHub-flavoured Markdown, for a job summary or a pull request.

Backslashes do not stop GitHub from linking addresses, @names and #numbers. Code spans do, so all but
plain words go in one.
"""

import re
from collections.abc import Iterator
from itertools import groupby

from probeid.model.report import Report, ServerReport
from probeid_orchestrator.reports import coverage, summary
from probeid_orchestrator.reports.findings import BRIEF, Finding, findings
from probeid_orchestrator.reports.text import printable

_PLAIN_WORD = re.compile(r"(?!\(?www\.)\(?[^\W_]+(?:[-.,'][^\W_]+)*%?\)?[,.;:]?", re.IGNORECASE)


def render(report: Report) -> str:
    blocks = [f"# ProbeID: {report.verdict}", f"**Result:** {_prose(summary.conclusion(report))}"]
    for server in report.servers:
        blocks += _server(server)
    blocks.append("---")
    if report.ranking:
        blocks.append(_prose(summary.ranking(report)))
    guarantee = _prose(printable(report.guarantee))
    blocks.append(f"**Guarantee:** {guarantee} ({_prose(summary.settings(report))})")
    if report.seeded:
        blocks.append(f"**{summary.SEEDED}**")
    return "\n\n".join(blocks) + "\n"


def _server(server: ServerReport) -> Iterator[str]:
    yield f"## {_code(summary.name(server.name))}: {server.verdict}"
    if reason := summary.server_reason(server):
        yield f"**Reason:** {_prose(reason)}"
    if server.detail:
        yield _fenced(summary.detail_lines(server))
    if server.tools:
        rows = [
            (
                _code(summary.name(tool.name)),
                f"**{summary.verdict(tool)}**" if tool.verdict == "refused" else summary.verdict(tool),
                f"{tool.calls:,}",
                _prose(summary.tool_reason(tool)),
            )
            for tool in server.tools
        ]
        header = ["| Tool | Verdict | Calls | Reason |", "|---|---|--:|---|"]
        yield "\n".join(header + [f"| {' | '.join(map(_cell, row))} |" for row in rows])
        yield f"{summary.coverage(server)}."
        if server.coverage:
            yield f"{_prose(coverage.headline(server.coverage))}."
            if parts := coverage.parts(server.coverage):
                yield "\n".join(f"- Not run: {_code(part)}" for part in parts)
    for subject, evidence in [(server.name, server.evidence), *((t.name, t.evidence) for t in server.tools)]:
        for finding in findings(evidence, BRIEF):
            yield from _finding(subject, finding)
    waived = [tool for tool in server.tools if tool.waiver]
    remarks = [
        *(f"- {_prose(summary.sentence(remark))}" for remark in server.code_remarks),
        *(f"- Package: {_code(summary.package(change))}" for change in server.packages),
        *(f"- Tool {_code(summary.name(t.name))} {_prose(summary.waiver(t.waiver))}" for t in waived),
        *(f"- Warning: {_prose(summary.sentence(warning))}" for warning in server.warnings),
    ]
    if remarks:
        yield "\n".join(remarks)


def _finding(subject: str, finding: Finding) -> Iterator[str]:
    yield f"### {_code(summary.name(subject))}: {finding.kind}"
    yield f"**Found:** {_prose(finding.summary)}"
    signs = {"admitted": "- admitted", "observed": "+ observed", "-": "-", "+": "+"}
    if rows := finding.rows():
        yield _fenced([f"{signs.get(label, f'  {label}'):<10}  {text}" for label, text in rows], "diff")


def _prose(text: str) -> str:
    runs = groupby(text.split(), key=lambda word: bool(_PLAIN_WORD.fullmatch(word)))
    return " ".join(" ".join(words) if plain else _code(" ".join(words)) for plain, words in runs)


def _code(text: str) -> str:
    ticks = _ticks(text, 1)
    padding = " " if "`" in text or not text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def _fenced(lines: list[str], language: str = "text") -> str:
    text = "\n".join(lines)
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _cell(text: str) -> str:
    """Parsers disagree on a pipe that follows a backslash, so that one is spelled out."""
    return text.replace("\\|", r"\\x7c").replace("|", r"\|")
