"""JUnit XML: a suite for each server, a case for each tool, and one for the server as a whole."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from probeid.model.report import Evidence, Report, ServerReport, ToolReport
from probeid_orchestrator.reports import comparison, summary
from probeid_orchestrator.reports.findings import FULL, findings
from probeid_orchestrator.reports.text import printable

# What was not shown to be the same does not pass: inconclusive is an error, never a skip.
_OUTCOMES = {"refused": "failure", "inconclusive": "error", "error": "error", "abstained": "error"}
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(report: Report) -> str:
    root = Element("testsuites", name="probeid", time=f"{report.seconds:.3f}")
    for server in report.servers:
        _add_server(root, report, server)
    if summary.is_selection(report):
        # Candidates are meant to be refused. Only the selection itself passes or fails.
        for element in [*root.iter("failure"), *root.iter("error")]:
            element.tag = "skipped"
        suite = SubElement(root, "testsuite", name="selection")
        _add_case(suite, "(selection)", report.verdict, summary.conclusion(report), [])
    for element in (root, *root):
        element.attrib |= {total: str(len(list(element.iter(tag)))) for total, tag in _COUNTED.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_server(root: Element, report: Report, server: ServerReport) -> None:
    started = report.started.strftime("%Y-%m-%dT%H:%M:%S")
    suite = SubElement(root, "testsuite", name=summary.name(server.name), timestamp=started)
    properties = SubElement(suite, "properties")
    for name, value in (
        ("guarantee", summary.SEEDED if report.seeded else report.guarantee),
        ("settings", summary.settings(report)),
        ("bank digest", server.bank_digest or ""),
        ("coverage", summary.coverage(server)),
        ("depth", str(server.depth)),
    ):
        SubElement(properties, "property", name=name, value=printable(value))
    lines = [
        *_evidence_lines(server.evidence),
        *(f"code: {summary.sentence(remark)}" for remark in server.code_remarks),
        *(f"{label}: {text}" for label, text in comparison.remarks(server)),
        *(f"package: {summary.package(change)}" for change in server.packages),
        *(f"warning: {summary.sentence(warning)}" for warning in server.warnings),
        *(f"| {line}" for line in summary.detail_lines(server)),
    ]
    _add_case(suite, "(server)", server.verdict, summary.server_reason(server), lines)
    for tool in server.tools:
        _add_tool(suite, tool)


def _add_tool(suite: Element, tool: ToolReport) -> None:
    verdict = "skipped" if tool.waiver else tool.verdict
    message = summary.waiver(tool.waiver) or summary.tool_reason(tool)
    lines = [f"{summary.verdict(tool)}: {summary.tool_reason(tool)}", *_evidence_lines(tool.evidence)]
    _add_case(suite, summary.name(tool.name), verdict, message, lines)


def _add_case(suite: Element, name: str, verdict: str, message: str, lines: list[str]) -> None:
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=name)
    # CI systems read `[[ATTACHMENT|path]]` in a test's output as an order to publish that file.
    text = "\n".join(lines).replace("[[ATTACHMENT|", r"[[ATTACHMENT\x7c")
    if verdict in _OUTCOMES:
        SubElement(case, _OUTCOMES[verdict], type=verdict, message=message).text = text
        return
    if verdict == "skipped":
        SubElement(case, "skipped", message=message)
    if text:
        SubElement(case, "system-out").text = text


def _evidence_lines(evidence: tuple[Evidence, ...]) -> list[str]:
    return [line for finding in findings(evidence, FULL) for line in finding.lines()]
