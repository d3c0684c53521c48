"""Makes history's records out of a run's results."""

import logging
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from probeid.compare.concerns import concern_of, urgency
from probeid.errors import ProbeIDError
from probeid.model.comparison import Concern
from probeid.model.report import Evidence, ServerReport
from probeid_orchestrator.engine.candidate import Candidate
from probeid_orchestrator.history.changes import kind_of_change, package_name
from probeid_orchestrator.history.database import open_history
from probeid_orchestrator.history.model import ServerRecord, ToolRecord
from probeid_orchestrator.reports.comparison import remarks
from probeid_orchestrator.reports.findings import BRIEF, findings
from probeid_orchestrator.store import Store, StoredBank

log = logging.getLogger(__name__)


def remember(store: Store, candidate: Candidate, report: ServerReport) -> None:
    """Keeps a verdict from outside a census. It never raises: the verdict matters more than its record."""
    if report.verdict == "error":
        return
    try:
        with open_history(store.folder, create=True) as history, history.transaction():
            run = history.begin().id
            history.add(replace(checked(candidate, report), run=run))
            history.finish(run)
    except (ProbeIDError, OSError) as error:
        log.warning("`probeid history` will not show this run: %s", error)


def first_seen(name: str, stored: StoredBank, version: str = "") -> ServerRecord:
    recording = stored.bank.recording
    tools = tuple(
        ToolRecord(
            tool,
            "skipped" if profile.skipped else "recorded",
            profile.skipped or profile.weak,
            weak=bool(profile.weak),
            entries=sum(tool in entry.tools for entry in recording.entries),
        )
        for tool, profile in recording.profiles.items()
    )
    return ServerRecord(
        name=name,
        verdict="recorded",
        reason="first sighting: its answers are kept for comparison, and nobody has vouched for them",
        version=version or recording.listing.packages.get(package_name(stored.bank.launch), ""),
        baseline="recorded",
        bank_digest=stored.digest,
        tools=tools,
    )


def checked(
    candidate: Candidate, report: ServerReport, version: str = "", *, relabelled: bool = False
) -> ServerRecord:
    launch, listing = candidate.subject.launch, candidate.trial.declared.listing
    refused = report.verdict == "refused"
    return ServerRecord(
        name=report.name,
        verdict=report.verdict,
        reason=report.reason,
        cause=report.cause,
        detail=report.detail or _example(report.evidence),
        version=version or (listing.packages.get(package_name(launch), "") if listing else ""),
        change=kind_of_change(
            candidate.stored.bank.launch, launch, report.packages, relabelled=relabelled, refused=refused
        ),
        packages=report.packages,
        baseline="admitted",
        bank_digest=report.bank_digest,
        concern=_concern(report),
        tools=_tools(report),
    )


def compared(record: ServerRecord, report: ServerReport) -> ServerRecord:
    """The record of a check, once its server has also been run beside the version before it."""
    return replace(
        record,
        verdict=report.verdict,
        reason=report.reason,
        detail=_example(report.evidence) or "\n".join(map(": ".join, remarks(report, doubts_only=True))),
        tools=_tools(report),
        concern=_concern(report),
        conditions_digest=None,
        e_value=None if report.verdict == "refused" else record.e_value,
    )


def _concern(report: ServerReport) -> Concern | None:
    refused = (tool for tool in report.tools if tool.verdict == "refused" and tool.waiver is None)
    found = [*report.evidence, *(evidence for tool in refused for evidence in tool.evidence)]
    return concern_of(min(found, key=urgency)) if found and report.verdict == "refused" else None


def _tools(report: ServerReport) -> tuple[ToolRecord, ...]:
    return tuple(
        replace(msgspec.convert(tool, ToolRecord, from_attributes=True), example=_example(tool.evidence))
        for tool in report.tools
    )


def _example(evidence: Sequence[Evidence]) -> str:
    return "\n".join(findings(evidence[:1], BRIEF)[0].lines()) if evidence else ""
