"""What a run found, sorted by kind of change, for a reviewer to approve or reject."""

from collections.abc import Sequence

from msgspec import Struct

from probeid.bank.model import Bank
from probeid.compare.concerns import urgency
from probeid.model.report import Evidence, EvidenceKind, PackageChange, ServerReport, ServerVerdict, Waiver
from probeid_orchestrator.reports.replay_command import replay_command

# The most alarming first.
MEANINGS: dict[EvidenceKind, str] = {
    "install code": "Installing it, or starting its interpreter, runs code that was not admitted.",
    "launch": "Its launch has a new setting that loads other code or weakens TLS.",
    "side effects": "It uses other files, hosts or programs, or takes planted credentials.",
    "definition": "A tool's description or schema changed. The model reads these as instructions.",
    "instructions": "The text that the server gives the model changed.",
    "values": "The same input gets another answer.",
    "no answer": "It hangs, crashes or breaks the protocol where it used to answer.",
    "added fields": "Answers keep all that they had, and hold more. Read what was added.",
    "error wording": "Inputs that failed still fail, in other words. Library updates often do this.",
    "version header": "A request header names another version of a product, as after most releases.",
}


class Change(Struct, frozen=True):
    """One piece of evidence that a reviewer is to approve or reject."""

    kind: EvidenceKind
    tool: str | None  # None for the server as a whole.
    evidence: Evidence
    replay: str | None  # A command that shows it again.
    waiver: Waiver | None


class ServerChanges(Struct, frozen=True):
    """All that a run found changed in one server."""

    name: str
    bank: str | None
    verdict: ServerVerdict
    reason: str
    changes: tuple[Change, ...]
    packages: tuple[PackageChange, ...]
    without_case: dict[str, str]  # Why each tool was refused or left undecided though no one answer differed.
    waivers: tuple[Waiver, ...]  # Those that settled a tool, with a change or without.


def changes_of(server: ServerReport, bank: Bank | None, options: Sequence[str] = ()) -> ServerChanges:
    """`options` are added to each replay command."""
    found = [
        (None, None, server.evidence),
        *((tool.name, tool.waiver, tool.evidence) for tool in server.tools),
    ]
    changes = [
        Change(each.kind, tool, each, replay_command(bank, server, tool, each, options), waiver)
        for tool, waiver, evidence in found
        for each in evidence
    ]
    changes.sort(key=lambda change: (list(MEANINGS).index(change.kind), urgency(change.evidence)))
    without_case = {
        tool.name: f"{tool.verdict}: {tool.reason}"
        for tool in server.tools
        if tool.verdict in ("refused", "inconclusive") and not tool.evidence
    }
    waivers = tuple(tool.waiver for tool in server.tools if tool.waiver)
    told = (tuple(changes), server.packages, without_case, waivers)
    return ServerChanges(server.name, server.bank, server.verdict, server.reason, *told)
