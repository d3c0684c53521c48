"""SARIF 2.1.0, with the locations, severities and fingerprints that GitHub code scanning needs."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from probeid.model.report import Evidence, Report, ServerReport, ToolReport
from probeid.model.values import JsonObject
from probeid_orchestrator.reports import comparison, summary
from probeid_orchestrator.reports.findings import BRIEF, findings
from probeid_orchestrator.reports.text import printable


class _Rule(NamedTuple):
    level: str
    severity: float  # GitHub's scale: over 9 is critical, 7 high, 4 medium.
    title: str
    advice: str


_REVIEW = "Review it with `probeid diff`. If it is intended, approve it with `probeid admit --replace`."
_RULES = {
    "values": _Rule("error", 8.0, "A tool's answers changed", _REVIEW),
    "added-fields": _Rule("error", 6.0, "A tool's answers have new fields", _REVIEW),
    "error-wording": _Rule("error", 5.0, "A tool's errors are worded differently", _REVIEW),
    "side-effects": _Rule("error", 9.5, "A server's file, network or credential use changed", _REVIEW),
    "install-code": _Rule("error", 9.5, "Code that runs at install is new or changed", _REVIEW),
    "launch": _Rule("error", 9.0, "A launch has a new setting that loads code or weakens TLS", _REVIEW),
    "no-answer": _Rule("error", 6.0, "A tool hangs, crashes or breaks the protocol", _REVIEW),
    "definition": _Rule("error", 8.0, "A tool definition was changed, added or removed", _REVIEW),
    "instructions": _Rule("error", 8.0, "A server's instructions changed", _REVIEW),
    "refused": _Rule("error", 8.0, "A server does not behave as it did when admitted", _REVIEW),
    "inconclusive": _Rule("warning", 4.0, "There was too little evidence", "Admit with more --probes."),
    "skipped": _Rule("note", 1.0, "A tool was not probed", "The message says why."),
    "weak": _Rule("note", 1.0, "The bank shows little of a tool", "The message says what would help."),
    "not-checked": _Rule("error", 5.0, "A server could not be checked", "Run `probeid doctor`."),
    "untrusted-bank": _Rule("error", 9.0, "A bank is not trusted", "The message says what to do."),
    "requests-only": _Rule("note", 1.0, "Only a tool's requests are checked", "Admit with --replies."),
    "not-reached": _Rule("warning", 6.0, "An update has code that was not compared", "Read that code."),
    "version-header": _Rule("error", 2.0, "A request header names another product version", _REVIEW),
}


def render(report: Report) -> str:
    rules = [_rule(name, rule) for name, rule in _RULES.items()]
    notifications = [one for server in report.servers for one in _notifications(server)]
    if report.seeded:
        notifications.append({"level": "warning", "message": _message([summary.SEEDED])})
    invocation = {
        "executionSuccessful": all(server.verdict != "error" for server in report.servers),
        "exitCode": report.exit_code,
        "startTimeUtc": report.started.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "toolExecutionNotifications": notifications,
    }
    run = {
        "tool": {"driver": {"name": "ProbeID", "version": version("probeid"), "rules": rules}},
        "invocations": [invocation],
        "results": [result for server in report.servers for result in _results(server)],
        "properties": {"verdict": report.verdict, "guarantee": printable(report.guarantee)},
    }
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(log, indent=2) + "\n"


def _rule(name: str, rule: _Rule) -> JsonObject:
    return {
        "id": f"probeid/{name}",
        "name": name.title().replace("-", ""),
        "shortDescription": {"text": rule.title},
        "fullDescription": {"text": f"{rule.title}. {rule.advice}"},
        "help": {"text": rule.advice},
        "defaultConfiguration": {"level": rule.level},
        "properties": {"tags": ["security", "mcp"], "security-severity": str(rule.severity)},
    }


def _notifications(server: ServerReport) -> Iterator[JsonObject]:
    """A waived tool is told of here: GitHub ignores `suppressions`, and raises an alert for every result."""
    for warning in (*server.code_remarks, *server.warnings):
        text = f"{summary.name(server.name)}: {summary.sentence(warning)}"
        yield {"level": "warning", "message": _message([text])}
    for tool in filter(lambda tool: tool.waiver, server.tools):
        lines = [
            f"{_subject(server, tool)}: {summary.waiver(tool.waiver)}",
            f"{summary.verdict(tool)}: {summary.tool_reason(tool)}",
            *(line for finding in findings(tool.evidence, BRIEF) for line in finding.lines()),
        ]
        yield {"level": "note", "message": _message(lines), "locations": [_location(server, tool)]}


def _results(server: ServerReport) -> Iterator[JsonObject]:
    """One alert for each kind of drift in each tool, which tells each of its causes."""
    yield from _drift(server, None, server.evidence)
    judged = [tool for tool in server.tools if tool.waiver is None]
    for tool in judged:
        if tool.verdict == "refused" and tool.evidence:
            yield from _drift(server, tool, tool.evidence)
        elif summary.needs_attention(tool):
            rule = tool.verdict if tool.verdict != "accepted" else "weak" if tool.weak else "requests-only"
            yield _result(rule, server, tool, [summary.tool_reason(tool)])
    if remarks := [f"{label}: {text}" for label, text in comparison.remarks(server, doubts_only=True)]:
        yield _result("not-reached", server, None, remarks)
    explained = server.evidence or remarks or any(tool.verdict == server.verdict for tool in judged)
    if server.verdict == "error":
        fault = "untrusted-bank" if server.exit_code == 5 else "not-checked"
        yield _result(fault, server, None, [summary.server_reason(server), *summary.detail_lines(server)])
    elif server.verdict != "accepted" and not explained:
        yield _result(server.verdict, server, None, [summary.server_reason(server)])


def _drift(server: ServerReport, tool: ToolReport | None, evidence: tuple[Evidence, ...]) -> list[JsonObject]:
    packages = [f"package: {summary.package(change)}" for change in server.packages[:10]]
    lines: dict[str, list[str]] = defaultdict(list)
    for finding in findings(evidence, BRIEF):
        lines[finding.kind.replace(" ", "-")] += finding.lines()
    return [_result(rule, server, tool, [*found, *packages]) for rule, found in lines.items()]


def _result(rule: str, server: ServerReport, tool: ToolReport | None, lines: list[str]) -> JsonObject:
    names = [server.name, *([tool.name] if tool else [])]
    # The draw differs from run to run, so no probe goes into what keeps an alert the same alert.
    fingerprint = hashlib.sha256(json.dumps([rule, *names]).encode()).hexdigest()[:32]
    result: JsonObject = {
        "ruleId": f"probeid/{rule}",
        "ruleIndex": list(_RULES).index(rule),
        "level": _RULES[rule].level,
        "message": _message([f"{_subject(server, tool)}: {lines[0]}", *lines[1:]]),
        "locations": [_location(server, tool)],
        "partialFingerprints": {"primaryLocationLineHash": f"{fingerprint}:1"},
    }
    if tool and tool.covers:
        result["properties"] = {"covers": tool.covers}
    return result


def _subject(server: ServerReport, tool: ToolReport | None) -> str:
    return summary.name(server.name) + (f"/{summary.name(tool.name)}" if tool else "")


def _message(lines: list[str]) -> JsonObject:
    """Even plain SARIF text has links, `[text](target)`, and placeholders, `{0}`."""
    text = "\n".join(lines).replace("](", r"]\(")
    return {"text": re.sub(r"\{\d+\}", r"{\g<0>}", text)}


def _location(server: ServerReport, tool: ToolReport | None) -> JsonObject:
    """An alert needs a file in the repository: the client config if it is there, else the bank."""
    path, line = Path(".probeid", "banks", f"{(server.bank or server.name).replace('/', '_')}.bank"), 1
    if server.source and (source := Path(server.source).absolute()).is_relative_to(Path.cwd()):
        path, line = source.relative_to(Path.cwd()), server.line or 1
    kind = "function" if tool else "module"
    return {
        "physicalLocation": {
            "artifactLocation": {"uri": quote(path.as_posix(), errors="backslashreplace")},
            "region": {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 1},
        },
        "logicalLocations": [{"fullyQualifiedName": _subject(server, tool), "kind": kind}],
    }
