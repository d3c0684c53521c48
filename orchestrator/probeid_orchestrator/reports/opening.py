"""What a report opens with: what happened, the worst finding, and what to run next."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from probeid.compare.concerns import urgency
from probeid.errors import CredentialsError, NoBankError, UntrustedBankError, UsageError
from probeid.model.report import Evidence, Report, ServerReport
from probeid_orchestrator.reports import causes, severity, summary
from probeid_orchestrator.reports.findings import Detail, Finding
from probeid_orchestrator.reports.replay_command import command_line, launch_words

_WORST_FIRST = ("refused", "error", "inconclusive", "accepted")
_OUTCOMES = {
    "refused": "does not behave as it did when it was admitted",
    "error": "could not be checked",
    "inconclusive": "could be neither accepted nor refused",
    "accepted": "passed the check against its bank",
}
_COMPARED = _OUTCOMES | {
    "refused": "does not behave as its old version does",
    "accepted": "behaved as its old version does",
}


class WorstFinding(NamedTuple):
    """The piece of evidence to read first, and whose it is."""

    server: ServerReport
    subject: str  # A tool's name, or the server's.
    evidence: Evidence


class NextStep(NamedTuple):
    """Something for the reader to do, with its command if it has one."""

    purpose: str
    command: str = ""


def worst_first(report: Report) -> list[ServerReport]:
    return sorted(report.servers, key=lambda server: _WORST_FIRST.index(server.verdict))


def what_happened(report: Report) -> str:
    if summary.is_selection(report):
        outcome = "No server was selected" if report.selected is None else "One server was selected"
        return _full_stop(f"{outcome}: {summary.conclusion(report)}")
    if not report.servers:
        return "No server was checked."
    server = worst_first(report)[0]
    if len(report.servers) > 1 and server.verdict == "accepted":
        return f"All {len(report.servers):,} servers passed the check against their banks."
    outcomes = _COMPARED if server.comparison else _OUTCOMES
    told = f"The server {summary.name(server.name)} {outcomes[server.verdict]}"
    if reason := summary.server_reason(server):
        told += f": {reason}"
    sentences = [_full_stop(told)]
    if server.verdict == "accepted" and server.code and server.code.state == "different":
        sentences.append("Its code has changed, and the bank shows only the inputs that it holds.")
    if len(report.servers) > 1:
        sentences.append(_full_stop(f"Checked {summary.conclusion(report)}"))
    return " ".join(sentences)


def worst_finding(report: Report) -> WorstFinding | None:
    """A waived tool's evidence, and a mismatch that was put down to noise, decided nothing."""
    found = [
        WorstFinding(server, subject, each)
        for server in report.servers
        if server.verdict != "accepted"
        for subject, evidence in _deciding_evidence(server)
        for each in evidence
    ]
    return min(found, key=lambda one: (one.server.verdict != "refused", urgency(one.evidence)), default=None)


def _deciding_evidence(server: ServerReport) -> Iterator[tuple[str, Sequence[Evidence]]]:
    yield server.name, server.evidence
    for tool in server.tools:
        if tool.verdict != "accepted" and tool.waiver is None:
            yield tool.name, tool.evidence


def headline(worst: WorstFinding, report: Report) -> str:
    is_tool = not any(each is worst.evidence for each in worst.server.evidence)
    subject = f"The {'tool' if is_tool else 'server'} {summary.name(worst.subject)}"
    if is_tool and len(report.servers) > 1:
        subject += f" of {summary.name(worst.server.name)}"
    return f"{subject} {severity.in_words(worst.evidence)}"


def worst_case(worst: WorstFinding, detail: Detail) -> Finding:
    shared = (one for one in causes.by_cause(worst.server) if _is_worst(one, worst))
    return next(shared, causes.SharedEvidence(worst.subject, worst.evidence)).finding(detail)


def other_findings(
    server: ServerReport, worst: WorstFinding | None, detail: Detail
) -> list[tuple[str, Finding]]:
    """Each with its subject, the most alarming first, and without what the opening has shown."""
    opened = worst if worst and worst.server is server else None
    left = [one for one in causes.by_cause(server) if not (opened and _is_worst(one, opened))]
    return causes.shown(left, detail)


def _is_worst(cause: causes.SharedEvidence, worst: WorstFinding) -> bool:
    return cause.subject == worst.subject and cause.evidence is worst.evidence


def next_steps(report: Report) -> list[NextStep]:
    if not report.servers:
        return [NextStep("To list the banks", "probeid show")]
    worst = worst_finding(report)
    server = worst.server if worst and worst.server.verdict == "refused" else worst_first(report)[0]
    if summary.is_selection(report):
        return _after_selection(report, server)
    if server.comparison and server.verdict != "accepted":
        return _after_comparison(server)
    if server.verdict == "refused":
        wanted = NextStep("If the change is wanted, approve it", _approval(server))
        return [_explain(server), *_compare(server), wanted]
    if server.verdict == "error":
        return [_after_error(server)]
    if server.verdict == "inconclusive":
        return [_after_doubt(server)]
    changed = [each for each in report.servers if each.code and each.code.state == "different"]
    if changed:
        return [
            *_compare(changed[0]),
            NextStep("If you trust the new code, approve it", _approval(changed[0])),
        ]
    return [NextStep("Nothing needs to be done")]


def _compare(server: ServerReport) -> list[NextStep]:
    if server.comparison or not server.code or server.code.state != "different":
        return []
    command = (
        _on_server(server, "audit", "--compare") if _is_configured(server) else _on_server(server, "compare")
    )
    return [NextStep("To run both versions on inputs aimed at the changed code", command)]


def _after_comparison(server: ServerReport) -> list[NextStep]:
    unread = "Read the changed code that is listed below, or compare again with a larger --budget"
    first = NextStep("Read each difference below" if server.verdict == "refused" else unread)
    return [
        first,
        *([NextStep("If the update is wanted, approve it", _approval(server))] if server.bank else []),
    ]


def _after_selection(report: Report, worst: ServerReport) -> list[NextStep]:
    accepted = [server for server in report.servers if server.verdict == "accepted"]
    if report.selected is None and len(accepted) > 1:
        renewal = command_line(["admit", _bank(accepted[0]), "--replace", "--examples=FILE"])
        return [NextStep("To tell them apart, add calls of your own to the bank", renewal)]
    if worst.verdict == "refused":
        return [NextStep("To see how the refused candidates differ", command_line(["diff", _bank(worst)]))]
    if report.selected is not None:
        return [NextStep("Nothing needs to be done")]
    return [_after_error(worst) if worst.verdict == "error" else _after_doubt(worst)]


def _explain(server: ServerReport) -> NextStep:
    purpose = "To see each difference with a command that replays it, run this where the check ran"
    return NextStep(purpose, command_line(["diff", _bank(server)]))


def _after_doubt(server: ServerReport) -> NextStep:
    if any(tool.verdict == "inconclusive" and not tool.waiver for tool in server.tools):
        return NextStep("To check again, on the whole bank", _rerun(server, "--full"))
    return NextStep("To see what the bank lacks, and what would help", command_line(["show", _bank(server)]))


def _after_error(server: ServerReport) -> NextStep:
    if server.cause == NoBankError.cause:
        return NextStep("If you trust the server, admit it", _on_server(server, "admit"))
    if server.unknown_key:
        purpose = "If a teammate signed the bank, trust the KEY that `probeid keys export` prints for them"
        return NextStep(f"{purpose} (in CI, add it to PROBEID_TRUST_KEY)", "probeid keys trust KEY")
    if server.cause == UntrustedBankError.cause:
        return NextStep("Restore the right bank, or see whose keys are trusted", "probeid keys")
    if server.cause in (CredentialsError.cause, UsageError.cause):
        return NextStep("Put that right, then run the check again", _rerun(server) if server.source else "")
    return NextStep("If the fault is not the server's, see what this machine lacks", "probeid doctor")


def _rerun(server: ServerReport, *options: str) -> str:
    return _on_server(server, "audit" if _is_configured(server) else "verify", *options)


def _approval(server: ServerReport) -> str:
    return _on_server(server, "admit", "--replace")


def _on_server(server: ServerReport, command: str, *options: str) -> str:
    """Names what was checked. The bank's name alone would run the admitted launch, which may be another."""
    words = [command, _bank(server), *options]
    if server.sandbox is not None:
        words.append(f"--sandbox={server.sandbox}")
    if _is_configured(server):
        where = [f"--config={server.source}"]
    else:
        where = list(launch_words(server.launch)) if server.launch else []
    whole = command_line([*words, *where])
    # A command that was cut short would run something else.
    return whole if where and summary.sentence(whole) == whole else command_line([*words, "--", "COMMAND"])


def _is_configured(server: ServerReport) -> bool:
    return bool(server.source) and server.bank in (None, server.name)


def _bank(server: ServerReport) -> str:
    """A config can give a server a name that a command would take for an option."""
    name = server.bank or server.name
    return name if summary.name(name) == name and not name.startswith("-") else "NAME"


def _full_stop(text: str) -> str:
    return f"{text.removesuffix('.')}."
