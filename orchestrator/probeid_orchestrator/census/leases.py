"""Shares a sweep's servers among its orchestrators.

Leases and claims are rows of the history, where no worker can write. A result is saved in the transaction
that ends its claim, so a server counts once even if an orchestrator that was given up for lost goes on.
"""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from probeid import limits
from probeid.errors import CouldNotRunError
from probeid_orchestrator.history.database import History, open_history

_POLL_SECONDS = 0.2
_RENEWALS_PER_LEASE = 8
_LIVING = "SELECT id FROM orchestrators WHERE run = ?1 AND expires > ?2"

log = logging.getLogger(__name__)


class Lease:
    """One orchestrator's part in a sweep. The servers that it has claimed are free once it runs out."""

    def __init__(self, history: History, run: int, *, is_alone: bool) -> None:
        self._history, self._run = history, run
        self._id = secrets.token_hex(8)
        self.retaken: set[str] = set()  # Servers that it claimed after a check of theirs came to nothing.
        with history.transaction():
            if is_alone:  # Whoever came before has ended, and what failed then may work now.
                history.execute("DELETE FROM orchestrators WHERE run = ?", run)
                query = "UPDATE claims SET holder = NULL, failures = 0, problem = NULL WHERE run = ?"
                history.execute(query, run)
            # The others may have ended the sweep, and be only delivering it.
            if is_alone or history.execute("SELECT 1 FROM orchestrators WHERE run = ?", run).fetchone():
                history.execute("INSERT INTO orchestrators VALUES (?, ?, ?)", self._id, run, _expiry())

    @contextmanager
    def kept_alive(self, store: Path) -> Iterator[None]:
        done = threading.Event()
        renewer = threading.Thread(target=self._keep_renewing, args=(store, done), name="lease", daemon=True)
        renewer.start()
        try:
            yield
        finally:
            done.set()
            renewer.join()
            self._renew(self._history, until=0)

    def claim(self, name: str) -> bool:
        with self._history.transaction():
            if not self._renew(self._history, _expiry()) or self._wait_for(name) != 0:
                return False
            query = "SELECT 1 FROM claims WHERE run = ? AND name = ?"
            if self._history.execute(query, self._run, name).fetchone():
                self.retaken.add(name)
            query = """INSERT INTO claims (run, name, holder) VALUES (?1, ?2, ?3)
                ON CONFLICT (run, name) DO UPDATE SET holder = ?3"""
            self._history.execute(query, self._run, name, self._id)
            return True

    def holds(self, name: str) -> bool:
        """If so, it will for the whole length of a lease."""
        self._renew(self._history, _expiry())
        query = "SELECT 1 FROM claims WHERE run = ? AND name = ? AND holder = ?"
        return self._history.execute(query, self._run, name, self._id).fetchone() is not None

    def release(self, name: str) -> bool:
        """Whether the claim was still held, and so a result may be saved in the same transaction."""
        query = "DELETE FROM claims WHERE run = ? AND name = ? AND holder = ?"
        return bool(self._history.execute(query, self._run, name, self._id).rowcount)

    def put_off(self, name: str, problem: str) -> None:
        """Frees a server after a failure of ours, for a later attempt if any is left."""
        query = """UPDATE claims SET holder = NULL, failures = failures + 1, problem = ?, failed_at = ?
            WHERE run = ? AND name = ? AND holder = ?"""
        self._history.execute(query, problem, time.time(), self._run, name, self._id)

    def await_free(self, names: set[str]) -> set[str]:
        """Those that may still get a result, as soon as one of them can be claimed or none is left."""
        while self._renew(self._history, _expiry()):
            waits = {name: wait for name in names if (wait := self._wait_for(name)) is not None}
            names = set(waits)
            if not names or not min(waits.values()):
                return names
            time.sleep(_POLL_SECONDS)
        return set()

    def end_sweep(self, settle: Callable[[], None]) -> None:
        """Waits until no orchestrator is at work. The first to find it so settles the sweep."""
        history = self._history
        while True:
            with history.transaction():
                if not self._renew(history, until=0):
                    return
                if not history.execute(_LIVING, self._run, time.time()).fetchone():
                    history.execute("DELETE FROM orchestrators WHERE run = ?", self._run)
                    # Only an orchestrator whose source listed more can have left these.
                    query = """UPDATE claims SET holder = NULL, problem = 'its orchestrator was lost'
                        WHERE run = ? AND holder NOTNULL"""
                    history.execute(query, self._run)
                    settle()
                    return
            time.sleep(_POLL_SECONDS)

    def _wait_for(self, name: str) -> float | None:
        """Seconds until it is worth asking again: 0 if the server is free, None if it never will be."""
        query = f"SELECT holder IN ({_LIVING}), failures, failed_at FROM claims WHERE run = ?1 AND name = ?3"
        claim = self._history.execute(query, self._run, time.time(), name).fetchone()
        if claim is None:
            return None if self._history.has(self._run, name) else 0
        is_held, failures, failed_at = claim
        if failures >= limits.CENSUS_ATTEMPTS:
            return None
        due = float(failed_at + failures * limits.CENSUS_RETRY_SECONDS)
        return _POLL_SECONDS if is_held else max(0.0, due - time.time())

    def _renew(self, history: History, until: float) -> bool:
        """False once the sweep has ended."""
        query = "UPDATE orchestrators SET expires = ? WHERE id = ?"
        return bool(history.execute(query, until, self._id).rowcount)

    def _keep_renewing(self, store: Path, done: threading.Event) -> None:
        pause = limits.LEASE_SECONDS / _RENEWALS_PER_LEASE
        while not done.wait(pause):
            try:
                with open_history(store) as history:  # Opened anew only after a failure.
                    while self._renew(history, _expiry()) and not done.wait(pause):
                        pass
            except CouldNotRunError as error:
                log.warning("another orchestrator may take over this one's servers: %s", error)


def _expiry() -> float:
    return time.time() + limits.LEASE_SECONDS
