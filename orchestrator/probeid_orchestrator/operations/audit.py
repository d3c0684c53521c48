"""Verifies many servers, each against the bank of its name."""

from collections.abc import Iterator, Sequence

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
from probeid_orchestrator.store import Store


def audit(
    subjects: Sequence[Subject | ServerReport],
    store: Store,
    options: CheckOptions,
    executor: Executor,
    listener: Listener = ignore,
) -> Report:
    """One server's failure does not stop the rest. A report among `subjects` is one known beforehand."""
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
                run.add(failure_report(subject.name, error, subject.source))

    for candidate in run_rounds(candidates(), executor, listener):
        report = candidate.conclude(store)
        remember(store, candidate, report)
        run.add(report)
    places = {(subject.name, subject.source): place for place, subject in enumerate(subjects)}
    run.servers.sort(key=lambda server: places[server.name, server.source])
    return run.finish()
