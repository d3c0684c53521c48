"""One census from start to end: its place in history, the sweep, and what follows it."""

import fcntl
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from probeid.bank import codec
from probeid.errors import CouldNotRunError, UsageError
from probeid.model.values import Json
from probeid_orchestrator.census import closing
from probeid_orchestrator.census.listing import EntryList
from probeid_orchestrator.census.sources.source import Source
from probeid_orchestrator.census.sweep import RECORDED_BANKS, Settings, Sweep
from probeid_orchestrator.engine.executors import open_executor
from probeid_orchestrator.events import Advanced, Listener
from probeid_orchestrator.history.database import History, open_history
from probeid_orchestrator.history.model import Run, Sighting
from probeid_orchestrator.store import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Census:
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
        _alone_in(store.folder / RECORDED_BANKS),
        open_history(store.folder, create=True) as history,
    ):
        run = _run_to_fill(census, history, started)
        with _watching(census.metrics, history, run, listing.total, listener) as on_saved:
            sweep = Sweep(run.id, listing, census.settings, store, history, executor, on_saved, census.broker)
            try:
                sweep.visit_all()
            except CouldNotRunError as error:
                raise CouldNotRunError(f"{str(error).rstrip('.')}. Then go on with --resume.") from None
            closing.close(history, run.id, census.settings.false_discovery_rate, alert=bool(census.webhook))
        if census.webhook:
            try:
                closing.send_alerts(history, census.webhook)
            except CouldNotRunError as error:
                log.warning("the webhook at %s; the next sweep will call it again", error)
    return run.id


def _run_to_fill(census: Census, history: History, started: datetime) -> Run:
    check = census.settings.check
    rules: Json = {
        "gate": check.gate,
        "depth": check.depth,
        "strict": check.strict,
        "seeded": check.seed is not None,
    }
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
def _watching(
    path: Path | None, history: History, run: Run, listed: int, listener: Listener
) -> Iterator[Callable[[Sighting], None]]:
    metrics = None
    if path is not None:
        from probeid_orchestrator.census.metrics import Metrics

        metrics = Metrics(path, history, run.id, listed)
    done = history.tally(run.id, "verdict").total()

    def on_saved(sighting: Sighting) -> None:
        nonlocal done
        done += 1
        listener(Advanced("census", f"{done:,} of {listed:,} servers", done, listed))
        if metrics:
            metrics.saved(sighting)

    yield on_saved
    if metrics:
        metrics.finished()


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """The lock ends with the process, however that ends."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder / ".sweep.lock", os.O_RDWR | os.O_CREAT, 0o666)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CouldNotRunError(
                f"Another census is using {folder.parent}: wait, or use another --store."
            ) from None
        yield
    finally:
        os.close(descriptor)
