"""A sweep's progress and verdicts, in a file for Prometheus's textfile collector."""

import time
from pathlib import Path
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, write_to_textfile

from probeid_orchestrator.history.database import History
from probeid_orchestrator.history.model import ChangeKind, Outcome, ServerRecord

_WRITE_SECONDS = 5.0


class Metrics:
    """Writes a sweep's metrics. No label holds a server's name: they are many, and strangers choose them."""

    def __init__(self, path: Path, history: History, run: int, listed: int) -> None:
        self._path, self._history, self._run = path, history, run
        self._registry = CollectorRegistry()
        self._began = time.monotonic()
        self._written = 0.0
        self._visited = self._counter("servers_visited", "Servers that this process has finished.")
        self._calls = self._counter("calls", "Calls that this process's verdicts rest on.")
        self._servers = self._gauge("servers", "Servers of this sweep, by verdict.", "verdict")
        self._changes = self._gauge("changes", "Servers of this sweep, by kind of change.", "kind")
        self._errors = self._gauge("errors", "Servers that could not be checked, by cause.", "cause")
        self._new_drift = self._gauge("new_drift", "Servers whose drift is new; known once the sweep ends.")
        self._seconds = self._gauge("duration_seconds", "How long this process has been sweeping.")
        self._finished = self._gauge("finished_timestamp_seconds", "When the sweep ended; 0 until then.")
        self._gauge("listed", "Servers that the sweep will visit.").set(listed)
        self._write()

    def saved(self, record: ServerRecord) -> None:
        self._visited.inc()
        self._calls.inc(sum(tool.calls for tool in record.tools))
        if time.monotonic() - self._written > _WRITE_SECONDS:
            self._write()

    def finished(self) -> None:
        self._finished.set_to_current_time()
        self._write()

    def _write(self) -> None:
        for gauge, column, labels in (
            (self._servers, "verdict", get_args(Outcome)),
            (self._changes, "change", get_args(ChangeKind)),
            (self._errors, "cause", ()),
        ):
            tally = self._history.tally(self._run, column)
            for label in {*labels, *tally}:
                gauge.labels(label).set(tally[label])
        self._new_drift.set(self._history.tally(self._run, "new_drift")[1])
        self._seconds.set(time.monotonic() - self._began)
        write_to_textfile(str(self._path), self._registry)
        self._written = time.monotonic()

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"probeid_census_{name}", meaning, labels, registry=self._registry)

    def _counter(self, name: str, meaning: str) -> Counter:
        return Counter(f"probeid_census_{name}", meaning, registry=self._registry)
