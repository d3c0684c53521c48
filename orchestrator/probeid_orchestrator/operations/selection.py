"""Picks, among candidates that all get the same draw, the one that behaves as admitted."""

from collections.abc import Sequence
from dataclasses import replace as replace_field

from msgspec.structs import replace

from probeid.errors import ProbeIDError
from probeid.model.report import RankedTwin, Report, ServerReport
from probeid.stats.gates.choice import choose
from probeid.stats.ranking import rank
from probeid.verification.plan import secret_order
from probeid_orchestrator.engine.candidate import Candidate
from probeid_orchestrator.engine.check import CheckOptions, Subject, check_tools, failure_report
from probeid_orchestrator.engine.executors.interface import Executor
from probeid_orchestrator.engine.rounds import run_rounds
from probeid_orchestrator.engine.run import ReportBuilder
from probeid_orchestrator.events import Listener, ignore
from probeid_orchestrator.launch.subjects import as_admitted
from probeid_orchestrator.operations.siblings import Sibling, list_siblings
from probeid_orchestrator.store import Store, StoredBank


def select(
    stored: StoredBank,
    subjects: Sequence[Subject | ServerReport],
    store: Store,
    options: CheckOptions,
    executor: Executor,
    listener: Listener = ignore,
    *,
    intent: str | None = None,
    siblings: bool = False,
) -> Report:
    """With `siblings`, every tool of each server is a candidate. With `intent`, twins are ranked by it."""
    check_tools(stored, options.tools)
    candidates, failures = _candidates(stored, subjects, options, executor, siblings)
    run = ReportBuilder(options, listener, max(1, len(candidates)))

    def remains(candidate: Candidate) -> bool:
        report = candidate.report()
        if intent is None or report.evidence or report.verdict == "error":
            return report.verdict in ("accepted", "inconclusive")
        # Descriptions are what an intent ranks by, so here a changed one does not rule out a twin.
        return all(tool.behavior != "refused" for tool in report.tools) and _lists_tools(candidate)

    remaining = list(filter(remains, run_rounds(candidates, executor, listener)))
    if len(remaining) > 1 and options.gate.gate == "betting" and options.gate.draws is None:
        for candidate in remaining:
            candidate.trial.read_on()
        remaining = list(filter(remains, run_rounds(remaining, executor, listener)))
    remaining.sort(key=candidates.index)

    for server in (*(candidate.conclude(store, waive=False) for candidate in candidates), *failures):
        run.add(server)
    selected, reason = _decide(remaining, candidates, options)
    verdict = "abstained" if selected is None else "selected"
    ranking = _ranking(intent, remaining) if intent and selected is None else ()
    report = replace(run.report(), verdict=verdict, selected=selected, reason=reason, ranking=ranking)
    return run.finish(report)


def _candidates(
    stored: StoredBank,
    subjects: Sequence[Subject | ServerReport],
    options: CheckOptions,
    executor: Executor,
    siblings: bool,
) -> tuple[list[Candidate], list[ServerReport]]:
    failures = [subject for subject in subjects if isinstance(subject, ServerReport)]
    contenders: list[tuple[Subject, str | None]] = []
    for named in subjects:
        if isinstance(named, Subject):
            try:
                subject = as_admitted(named, stored.bank.launch)
                tools = list_siblings(subject, stored, options, executor) if siblings else [None]
                contenders += [(subject, tool) for tool in tools]
            except ProbeIDError as error:
                failures.append(failure_report(named.name, error, named.source))
    order = secret_order(len(stored.bank.recording.entries), options.seed)
    options = replace_field(options, rivals=len(contenders))
    candidates = [
        Candidate(subject, stored, order, options)
        if tool is None
        else Sibling(subject, stored, order, options, tool)
        for subject, tool in contenders
    ]
    return candidates, failures


def _decide(
    remaining: Sequence[Candidate], candidates: Sequence[Candidate], options: CheckOptions
) -> tuple[str | None, str]:
    if not remaining:
        return None, "no candidate behaves as admitted"
    if options.gate.gate != "betting" and len(options.tools) == 1:
        probed = [each for each in candidates if each.error is None and _lists_tools(each)]
        choice = choose(options.gate, {each.name: each.trial.tools[options.tools[0]].gate for each in probed})
        if choice.selected not in {candidate.name for candidate in remaining}:
            return None, choice.reason
        remaining = [candidate for candidate in remaining if candidate.name == choice.selected]
    if len(remaining) > 1:
        return None, f"the bank cannot tell these apart: {', '.join(each.name for each in remaining)}"
    last = remaining[0].report()
    if last.verdict != "accepted":
        return None, f"only {last.name} remains, and it is not accepted: {last.reason}"
    return last.name, f"{last.name} is the only one of {len(candidates)} that behaves as admitted"


def _lists_tools(candidate: Candidate) -> bool:
    listing = candidate.trial.declared.listing
    return listing is not None and all(tool in listing.tools for tool in candidate.options.tools)


def _ranking(intent: str, remaining: Sequence[Candidate]) -> tuple[RankedTwin, ...]:
    descriptions = {candidate.name: candidate.description() for candidate in remaining}
    return tuple(RankedTwin(name, score) for name, score in rank(intent, descriptions) if len(remaining) > 1)
