"""A sweep's progress and verdicts, in a file for Prometheus's textfile collector."""

import time
from pathlib import Path
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, write_to_textfile

from probeid_orchestrator.history.database import History
from probeid_orchestrator.history.model import ChangeKind, Outcome, Run

_WRITE_SECONDS = 15.0


class Metrics:
    """Writes a sweep's metrics from its history, so all its orchestrators write the same.

    No label holds a server's name: they are many, and strangers choose them.
    """

    def __init__(self, path: Path, history: History, run: Run, listed: int) -> None:
        self._path, self._history, self._run = path, history, run.id
        self._registry = CollectorRegistry()
        self._began = run.started.timestamp()
        self._written = 0.0
        self._visited = self._counter("servers_visited", "Servers of this sweep that have a result.")
        self._calls = self._counter("calls", "Calls that this sweep's verdicts rest on.")
        self._servers = self._gauge("servers", "Servers of this sweep, by verdict.", "verdict")
        self._changes = self._gauge("changes", "Servers of this sweep, by kind of change.", "kind")
        self._errors = self._gauge("errors", "Servers that could not be checked, by cause.", "cause")
        self._short = self._gauge("short_draws", "Servers whose unchanged code got a short draw.")
        self._unchecked = self._gauge("unchecked", "Servers with no result, through a failure of ours.")
        self._new_drift = self._gauge("new_drift", "Servers whose drift is new; known once the sweep ends.")
        self._seconds = self._gauge("duration_seconds", "How long ago the sweep began.")
        self._finished = self._gauge("finished_timestamp_seconds", "When the sweep ended; 0 until then.")
        self._gauge("listed", "Servers that the sweep will visit.").set(listed)
        self._write()

    def saved(self) -> None:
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
        self._short.set(self._history.tally(self._run, "short_draws > 0")[1])
        self._unchecked.set(len(self._history.unchecked(self._run)))
        self._visited.reset()
        self._visited.inc(self._history.size(self._run))
        self._calls.reset()
        self._calls.inc(self._history.calls(self._run))
        self._seconds.set(time.time() - self._began)
        write_to_textfile(str(self._path), self._registry)
        self._written = time.monotonic()

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"probeid_census_{name}", meaning, labels, registry=self._registry)

    def _counter(self, name: str, meaning: str) -> Counter:
        return Counter(f"probeid_census_{name}", meaning, registry=self._registry)
