"""One census from start to end: its place in history, the sweep, and what follows it."""

import fcntl
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import IO

from probeid import limits
from probeid.bank import codec
from probeid.errors import CouldNotRunError, UsageError
from probeid_orchestrator.census.discoveries import settle_refusals
from probeid_orchestrator.census.entries import EntryList
from probeid_orchestrator.census.leases import Lease
from probeid_orchestrator.census.settings import Settings
from probeid_orchestrator.census.sources.source import Source
from probeid_orchestrator.census.sweep import RECORDED_BANKS, Sweep
from probeid_orchestrator.census.unchecked import save_lasting_failures
from probeid_orchestrator.engine.executors import open_executor
from probeid_orchestrator.engine.executors.interface import SPARING
from probeid_orchestrator.events import Advanced, Listener
from probeid_orchestrator.history.database import History, open_history
from probeid_orchestrator.history.model import Run
from probeid_orchestrator.reports.text import count
from probeid_orchestrator.store import Store

_COUNT_SECONDS = 0.5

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
        open_executor(census.broker, SPARING) as executor,
        EntryList(census.source.entries(store.folder)) as listing,
        _lock_file(store, "sweep") as lock,
        open_history(store.folder, create=True) as history,
    ):
        with history.transaction():  # So that of two that start together, one joins the other.
            run, is_alone = _run_to_fill(census, history, started, lock)
            lease = Lease(history, run.id, is_alone=is_alone)
        with _reporting_progress(census.metrics, history, run, listing.total, listener) as on_saved:
            try:
                with lease.kept_alive(store.folder):
                    settings, broker = census.settings, census.broker
                    Sweep(
                        run, lease, listing, settings, store, history, executor, on_saved, broker
                    ).visit_all()
            except CouldNotRunError as error:
                raise CouldNotRunError(f"{str(error).rstrip('.')}. Then go on with --resume.") from None
            lease.end_sweep(lambda: _settle(census, history, run))
        if census.webhook:
            try:
                with _lock_file(store, "alerts") as turn:
                    fcntl.flock(turn, fcntl.LOCK_EX)
                    _send_alerts(history, census.webhook)
            except CouldNotRunError as error:
                log.warning("the webhook at %s; the next sweep will call it again", error)
    return run.id


def _settle(census: Census, history: History, run: Run) -> None:
    save_lasting_failures(history, run)
    settle_refusals(history, run.id, census.settings.false_discovery_rate, alert=bool(census.webhook))


def _run_to_fill(census: Census, history: History, started: datetime, lock: IO[bytes]) -> tuple[Run, bool]:
    """Also whether no other orchestrator is at work. Each shares the lock, whose file names their source."""
    check, source = census.settings.check, census.source.identity
    seeded = check.seed is not None
    rules = {"gate": check.gate, "depth": check.depth, "strict": check.strict, "seeded": seeded}
    settings = codec.encode(rules | {"fdr": census.settings.false_discovery_rate}).decode()
    if is_alone := _try_lock(lock, fcntl.LOCK_EX):
        lock.truncate(0)
        lock.write(codec.encode(source))
    lock.seek(0)
    is_welcome = is_alone or (census.resume and lock.read() == codec.encode(source))
    if not (is_welcome and _try_lock(lock, fcntl.LOCK_SH)):
        raise CouldNotRunError(
            f"Another census is using {Path(lock.name).parents[1]}: wait, use another --store, or join its"
            " sweep with the same source and --resume."
        )
    last = history.last_run(source)
    if last is None or (is_alone and not (census.resume and _can_go_on(last, started))):
        if census.resume:
            log.warning("no sweep of this source is left to go on with, so a new one begins")
        return history.begin(source, settings, started), True
    if last.settings != settings:
        raise UsageError(
            f"The unfinished sweep was judged by {last.settings}: give the same, or drop --resume."
        )
    return last, is_alone


def _can_go_on(run: Run, now: datetime) -> bool:
    is_stale = run.settled is not None and now - run.settled > timedelta(hours=limits.CENSUS_RESUME_HOURS)
    return run.finished is None and not is_stale


@contextmanager
def _reporting_progress(
    path: Path | None, history: History, run: Run, listed: int, listener: Listener
) -> Iterator[Callable[[], None]]:
    metrics = None
    if path is not None:
        from probeid_orchestrator.census.metrics import Metrics

        metrics = Metrics(path, history, run, listed)

    counted_at = 0.0

    def on_saved() -> None:
        nonlocal counted_at
        if time.monotonic() - counted_at > _COUNT_SECONDS:  # Other orchestrators add results too.
            counted_at, done = time.monotonic(), history.size(run.id)
            listener(Advanced("census", f"{done:,} of {listed:,} servers", done, listed))
        if metrics:
            metrics.saved()

    yield on_saved
    if metrics:
        metrics.finished()


def _lock_file(store: Store, name: str) -> IO[bytes]:
    """A lock on it ends with the process, however that ends."""
    folder = store.folder / RECORDED_BANKS
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return (folder / f".{name}.lock").open("a+b", buffering=0)
    except OSError as error:
        raise CouldNotRunError(f"Cannot write to {folder}: {error.strerror}.") from None


def _try_lock(lock: IO[bytes], kind: int) -> bool:
    try:
        fcntl.flock(lock, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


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
