"""Verifies one server against its bank."""

from collections.abc import Callable

from probeid.model.report import Report
from probeid_orchestrator.engine.check import CheckOptions, Subject, check_tools, target_for
from probeid_orchestrator.engine.executors.interface import Executor
from probeid_orchestrator.engine.run import ReportBuilder
from probeid_orchestrator.events import Listener, ignore
from probeid_orchestrator.store import Store, StoredBank


def verify(
    stored: StoredBank,
    subject: Subject,
    store: Store,
    options: CheckOptions,
    executor: Executor,
    listener: Listener = ignore,
    *,
    waive: bool = True,
    meanwhile: Callable[[], object] = lambda: None,
) -> Report:
    """`meanwhile` is work that can be done while the server starts."""
    check_tools(stored, options.tools)
    run = ReportBuilder(options, listener)
    # Only this one is started ahead. Starts keep a core busy, so a spare sandbox would gain nothing.
    executor.warm_up(target_for(subject, stored, options), stored.bank.fixture, subject.secrets)

    # The reducer is loaded in the shadow of that start too.
    from probeid_orchestrator.engine.candidate import Candidate
    from probeid_orchestrator.engine.rounds import run_rounds
    from probeid_orchestrator.history.records import remember

    meanwhile()
    [candidate] = run_rounds([Candidate.with_own_draw(subject, stored, options)], executor, listener)
    report = candidate.conclude(store, waive=waive)
    remember(store, candidate, report)
    run.add(report)
    return run.finish()
