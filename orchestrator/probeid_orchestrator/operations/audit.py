"""Verifies many servers, each against the bank of its name."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from probeid.errors import ProbeIDError
from probeid.model.report import Report, ServerReport
from probeid_orchestrator.engine.candidate import Candidate
from probeid_orchestrator.engine.check import CheckOptions, Subject, check_tools, failure_report
from probeid_orchestrator.engine.executors.interface import Executor
from probeid_orchestrator.engine.rounds import run_rounds
from probeid_orchestrator.engine.run import ReportBuilder
from probeid_orchestrator.events import Listener, ignore
from probeid_orchestrator.history.records import remember
from probeid_orchestrator.launch.subjects import as_admitted
from probeid_orchestrator.operations.compare import CompareOptions, Update
from probeid_orchestrator.operations.review import has_changed_code, with_comparison
from probeid_orchestrator.store import Store


def audit(
    subjects: Sequence[Subject | ServerReport],
    store: Store,
    options: CheckOptions,
    executor: Executor,
    listener: Listener = ignore,
    comparing: CompareOptions | None = None,
) -> Report:
    """One server's failure does not stop the rest. A report among `subjects` is one known beforehand.

    With `comparing`, each server whose code has changed is also run beside its admitted version.
    """
    run = ReportBuilder(options, listener)

    def candidates() -> Iterator[Candidate]:
        for subject in subjects:
            if isinstance(subject, ServerReport):
                run.add(subject)
                continue
            try:
                stored = store.load(subject.name)
                check_tools(stored, options.tools)
                yield Candidate.with_own_draw(as_admitted(subject, stored.bank.launch), stored, options)
            except ProbeIDError as error:
                run.add(replace(failure_report(subject.name, error, subject.source), line=subject.line))

    def conclude(candidate: Candidate, report: ServerReport) -> None:
        remember(store, candidate, report)
        run.add(report)

    changed: list[tuple[Candidate, ServerReport]] = []  # They wait until the executor is free.
    for candidate in run_rounds(candidates(), executor, listener):
        report = candidate.conclude(store)
        # A bank may have no digests, and still name the versions that it admitted.
        if comparing and (has_changed_code(report) or (report.packages and report.verdict != "error")):
            changed.append((candidate, report))
        else:
            conclude(candidate, report)
    for candidate, report in changed:
        assert comparing is not None
        update = Update(candidate.as_installed, candidate.stored)
        reviewed = with_comparison(report, update, store, comparing, executor, listener, candidate.waivers)
        conclude(candidate, reviewed)
    places = {(subject.name, subject.source): place for place, subject in enumerate(subjects)}
    run.servers.sort(key=lambda server: places[server.name, server.source])
    return run.finish()
