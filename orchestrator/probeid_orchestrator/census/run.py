"""One census from start to end: its place in history, the sweep, and what follows it."""

import fcntl
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from probeid import limits
from probeid.bank import codec
from probeid.errors import CouldNotRunError, UsageError
from probeid_orchestrator.census.discoveries import settle_refusals
from probeid_orchestrator.census.entries import EntryList
from probeid_orchestrator.census.sources.source import Source
from probeid_orchestrator.census.sweep import RECORDED_BANKS, Settings, Sweep
from probeid_orchestrator.engine.executors import open_executor
from probeid_orchestrator.events import Advanced, Listener
from probeid_orchestrator.history.database import History, open_history
from probeid_orchestrator.history.model import Run, ServerRecord
from probeid_orchestrator.reports.text import count
from probeid_orchestrator.store import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Census:
    """A census as it was asked for: what to sweep, how, and whom to tell."""

    source: Source
    settings: Settings
    resume: bool = False
    broker: str | None = None
    webhook: str | None = None
    metrics: Path | None = None


def take(census: Census, store: Store, listener: Listener) -> int:
    """Returns the sweep's number in history."""
    started = datetime.now(UTC)  # Before listing, so that a later `--updated-since last` misses nothing.
    with (
        open_executor(census.broker) as executor,
        EntryList(census.source.entries(store.folder)) as listing,
        _locked(store.folder / RECORDED_BANKS),
        open_history(store.folder, create=True) as history,
    ):
        run = _run_to_fill(census, history, started)
        with _reporting_progress(census.metrics, history, run, listing.total, listener) as on_saved:
            sweep = Sweep(run.id, listing, census.settings, store, history, executor, on_saved, census.broker)
            try:
                sweep.visit_all()
            except CouldNotRunError as error:
                raise CouldNotRunError(f"{str(error).rstrip('.')}. Then go on with --resume.") from None
            settle_refusals(history, run.id, census.settings.false_discovery_rate, alert=bool(census.webhook))
        if census.webhook:
            try:
                _send_alerts(history, census.webhook)
            except CouldNotRunError as error:
                log.warning("the webhook at %s; the next sweep will call it again", error)
    return run.id


def _run_to_fill(census: Census, history: History, started: datetime) -> Run:
    check = census.settings.check
    seeded = check.seed is not None
    rules = {"gate": check.gate, "depth": check.depth, "strict": check.strict, "seeded": seeded}
    settings = codec.encode(rules | {"fdr": census.settings.false_discovery_rate}).decode()
    last = history.last_run(census.source.identity)
    if not census.resume or last is None or last.finished is not None:
        if census.resume:
            log.warning("no sweep of this source was left unfinished, so a new one begins")
        return history.begin(census.source.identity, settings, started)
    if last.settings != settings:
        raise UsageError(
            f"The unfinished sweep was judged by {last.settings}: give the same, or drop --resume."
        )
    return last


@contextmanager
def _reporting_progress(
    path: Path | None, history: History, run: Run, listed: int, listener: Listener
) -> Iterator[Callable[[ServerRecord], None]]:
    metrics = None
    if path is not None:
        from probeid_orchestrator.census.metrics import Metrics

        metrics = Metrics(path, history, run.id, listed)
    done = history.tally(run.id, "verdict").total()

    def on_saved(record: ServerRecord) -> None:
        nonlocal done
        done += 1
        listener(Advanced("census", f"{done:,} of {listed:,} servers", done, listed))
        if metrics:
            metrics.saved(record)

    yield on_saved
    if metrics:
        metrics.finished()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The lock ends with the process, however that ends."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".sweep.lock").open("ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CouldNotRunError(
                f"Another census is using {folder.parent}: wait, or use another --store."
            ) from None
        yield


def _send_alerts(history: History, url: str) -> None:
    """An alert stays due until it is delivered, so a later sweep sends what this one could not."""
    from probeid_orchestrator.census import web

    with web.open_client() as client:
        while due := history.alerts_due(limits.WEBHOOK_SERVERS):
            # Chat services show `text` as markup, so it holds nothing that a server wrote.
            text = f"ProbeID found new drift in {count(len(due), 'server')}."
            alert = {"schema": "probeid.drift/1", "text": text, "servers": due}
            web.request(client, url, post=codec.encode(alert))
            history.alerted(due)
