"""Verifies servers against the banks of the same name."""

import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from probeid.errors import ProbeIDError, UsageError
from probeid.gates import guarantee
from probeid.reducer.draw import secret_order
from probeid.report import Report, ServerReport, ServerVerdict
from probeid_orchestrator.candidate import Candidate, CheckOptions, Subject, failure_report
from probeid_orchestrator.events import Listener, RunFinished, ServerFinished, ignore
from probeid_orchestrator.executors.interface import Executor
from probeid_orchestrator.history.sightings import remember
from probeid_orchestrator.rounds import run_rounds
from probeid_orchestrator.store import Store, StoredBank
from probeid_orchestrator.subjects import as_admitted

_WORST_FIRST: tuple[ServerVerdict, ...] = ("refused", "error", "inconclusive", "accepted")


class Run:
    """Collects the servers' reports into one, and tells the listener of each."""

    def __init__(self, options: CheckOptions, listener: Listener, candidates: int = 1) -> None:
        self.servers: list[ServerReport] = []
        self._options = options
        self._listener = listener
        self._candidates = candidates
        self._started = datetime.now(UTC)
        self._clock = time.monotonic()

    def add(self, server: ServerReport) -> None:
        self.servers.append(server)
        self._listener(ServerFinished(server))

    def report(self) -> Report:
        gate, verdicts = self._options.gate, {server.verdict for server in self.servers}
        return Report(
            verdict=next((verdict for verdict in _WORST_FIRST if verdict in verdicts), "inconclusive"),
            guarantee=guarantee(gate, self._candidates),
            delta=gate.delta,
            tolerance=gate.tolerance,
            gate=gate.gate,
            distance=gate.distance,
            seeded=self._options.seed is not None,
            started=self._started,
            seconds=round(time.monotonic() - self._clock, 3),
            servers=tuple(self.servers),
        )

    def finish(self, report: Report | None = None) -> Report:
        report = report or self.report()
        self._listener(RunFinished(report))
        return report


def verify(
    stored: StoredBank,
    subject: Subject,
    store: Store,
    options: CheckOptions,
    executor: Executor,
    listener: Listener = ignore,
    *,
    waive: bool = True,
) -> Report:
    run = Run(options, listener)
    for candidate in run_rounds([_candidate(stored, subject, options)], executor, listener):
        run.add(_concluded(candidate, store, waive=waive))
    return run.finish()


def audit(
    subjects: Sequence[Subject | ServerReport],
    store: Store,
    options: CheckOptions,
    executor: Executor,
    listener: Listener = ignore,
) -> Report:
    """One server's failure does not stop the rest. A report among `subjects` is one known beforehand."""
    run = Run(options, listener)

    def candidates() -> Iterator[Candidate]:
        for subject in subjects:
            if isinstance(subject, ServerReport):
                run.add(subject)
                continue
            try:
                stored = store.load(subject.name)
                yield _candidate(stored, as_admitted(subject, stored.bank.launch), options)
            except ProbeIDError as error:
                run.add(failure_report(subject.name, error, subject.source))

    for candidate in run_rounds(candidates(), executor, listener):
        run.add(_concluded(candidate, store))
    places = {(subject.name, subject.source): place for place, subject in enumerate(subjects)}
    run.servers.sort(key=lambda server: places[server.name, server.source])
    return run.finish()


def check_tools(stored: StoredBank, tools: Sequence[str]) -> None:
    known = stored.bank.recording.listing.tools
    if unknown := [tool for tool in tools if tool not in known]:
        raise UsageError(f"Bank {stored.bank.name} has no tool {unknown[0]!r}; it has {', '.join(known)}.")


def _concluded(candidate: Candidate, store: Store, *, waive: bool = True) -> ServerReport:
    report = candidate.conclude(store, waive=waive)
    remember(store, candidate, report)
    return report


def _candidate(stored: StoredBank, subject: Subject, options: CheckOptions) -> Candidate:
    check_tools(stored, options.tools)
    return Candidate(subject, stored, secret_order(len(stored.bank.recording.entries), options.seed), options)
