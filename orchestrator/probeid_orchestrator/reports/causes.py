"""A server's evidence in the order to read it, with a change that several tools share given once."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from probeid.compare.concerns import cause_of, concern_of, urgency
from probeid.model.report import Evidence, ServerReport, ToolReport
from probeid.model.values import place_text, stable_json
from probeid_orchestrator.reports import summary
from probeid_orchestrator.reports.findings import Detail, Finding, findings
from probeid_orchestrator.reports.text import count

_TOOLS_NAMED = 10


class SharedEvidence(NamedTuple):
    """One piece of evidence, and the other tools that show the very same change."""

    subject: str  # A tool's name, or the server's.
    evidence: Evidence
    others: tuple[tuple[str, Evidence], ...] = ()

    def finding(self, detail: Detail) -> Finding:
        return self.noted(findings([self.evidence], detail)[0])

    def noted(self, finding: Finding) -> Finding:
        if not self.others:
            return finding
        names = [summary.name(name) for name, _ in self.others]
        listed = ", ".join(names[:_TOOLS_NAMED]) + ", …" * (len(names) > _TOOLS_NAMED)
        entries = sum(evidence.entries for _, evidence in self.others)
        place = f"{count(entries, 'entry', 'entries')} of " * bool(entries) + count(len(names), "other tool")
        return replace(finding, notes=(*finding.notes, f"the same change shows in {place}: {listed}"))


def by_cause(server: ServerReport) -> list[SharedEvidence]:
    """The most alarming first."""
    found: list[tuple[ToolReport | None, Evidence]] = [(None, one) for one in server.evidence]
    found += [(tool, one) for tool in server.tools for one in tool.evidence]
    alike: dict[Hashable, list[tuple[str, Evidence]]] = defaultdict(list)
    for at, (tool, evidence) in enumerate(sorted(found, key=lambda pair: urgency(pair[1]))):
        stands_alone = tool is None or tool.waiver or evidence.witness or not evidence.differences
        key = at if tool is None or stands_alone else (tool.verdict, _change(evidence))
        alike[key].append(((tool or server).name, evidence))
    return [SharedEvidence(*first, tuple(others)) for first, *others in alike.values()]


def shown(causes: Sequence[SharedEvidence], detail: Detail) -> list[tuple[str, Finding]]:
    """As many for each subject as there is room for, in the order given."""
    by_subject = defaultdict(list)
    for cause in causes:
        by_subject[cause.subject].append(cause.evidence)
    fitted = {id(one.evidence): one for alike in by_subject.values() for one in findings(alike, detail)}
    kept = (cause for cause in causes if id(cause.evidence) in fitted)
    return [(cause.subject, cause.noted(fitted[id(cause.evidence)])) for cause in kept]


def _change(evidence: Evidence) -> Hashable:
    """Values count, so that no tool's changed words go unshown. What a new host is sent follows the input."""
    concern = concern_of(evidence)
    if concern == "new host":
        return cause_of(concern, None, evidence.differences)
    told = (one for one in evidence.differences if not one.is_bookkeeping)
    return evidence.kind, frozenset(
        (place_text(one.path), one.change, stable_json([one.expected, one.observed])) for one in told
    )
