"""One run's report, built up as its servers finish."""

import time
from datetime import UTC, datetime

from probeid.model.report import Report, ServerReport, ServerVerdict
from probeid.stats.gates.guarantees import guarantee
from probeid_orchestrator.engine.check import CheckOptions
from probeid_orchestrator.events import Listener, RunFinished, ServerFinished

_WORST_FIRST: tuple[ServerVerdict, ...] = ("refused", "error", "inconclusive", "accepted")


class ReportBuilder:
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
