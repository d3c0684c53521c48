"""The history of a store, in one SQLite file."""

import sqlite3
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from probeid import limits
from probeid.bank import codec
from probeid.errors import CouldNotRunError, UsageError
from probeid.model.report import PackageChange
from probeid_orchestrator.history.model import LastCheck, Outcome, Run, ServerRecord, ToolRecord
from probeid_orchestrator.history.schema import MIGRATIONS

FILE_NAME = "history.sqlite"
SCHEMA_VERSION = len(MIGRATIONS)
_POLL_SECONDS = 0.01

_SERVER_COLUMNS = tuple(name for name in ServerRecord.__struct_fields__ if name != "tools")
_TOOL_COLUMNS = ToolRecord.__struct_fields__


@contextmanager
def open_history(store: Path, *, create: bool = False) -> Iterator["History"]:
    path = store / FILE_NAME
    if create:
        store.mkdir(parents=True, exist_ok=True)
    elif not path.exists():
        raise UsageError(f"There is no history in {store}: run `probeid census` or `probeid verify` first.")
    try:
        connection = sqlite3.connect(path, timeout=limits.HISTORY_LOCK_SECONDS, isolation_level=None)
        with closing(connection):
            yield History(connection, path)
    except sqlite3.Error as error:
        hint = " (the disk may be full)" if "disk I/O" in str(error) else ""
        raise CouldNotRunError(f"Cannot use the history in {path}: {error}{hint}.") from None


class History:
    """Reads and writes a store's runs and their records, over an open connection."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._database = connection
        connection.row_factory = sqlite3.Row
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA synchronous = NORMAL")
        if (version := self._version()) > SCHEMA_VERSION:
            raise UsageError(f"{path} was written by a later ProbeID (schema {version}): upgrade this one.")
        if version < SCHEMA_VERSION:
            _use_write_ahead_log(connection)
            with self.transaction():
                for script in MIGRATIONS[self._version() :]:
                    for statement in script.split(";"):
                        connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._database.in_transaction:
            yield
            return
        self._database.execute("BEGIN IMMEDIATE")
        with self._database:
            yield

    def execute(self, query: str, *values: object) -> sqlite3.Cursor:
        return self._database.execute(query, tuple(map(_storable, values)))

    def begin(self, source: str = "", settings: str = "", started: datetime | None = None) -> Run:
        started = started or datetime.now(UTC)
        query = "INSERT INTO runs (source, settings, started) VALUES (?, ?, ?)"
        cursor = self._database.execute(query, (_storable(source), settings, _time(started)))
        return Run(cursor.lastrowid or 0, source, settings, started, None)

    def finish(self, run: int) -> None:
        """A sweep that left servers unchecked is only settled, and so can be resumed."""
        query = """UPDATE runs SET settled = coalesce(settled, ?2), finished = iif(?3, NULL, ?2),
            (tools, tools_covered) = (
                SELECT count(*), total(tools.verdict IN ('accepted', 'refused', 'recorded') AND NOT weak)
                FROM servers JOIN tools ON (server, tools.run) = (servers.name, servers.run)
                WHERE servers.run = ?1
            ) WHERE id = ?1"""
        self.execute(query, run, _time(datetime.now(UTC)), bool(self.unchecked(run)))

    def unchecked(self, run: int) -> dict[str, str]:
        """The servers that a failure of ours left without a result, each with that failure."""
        query = "SELECT name, problem FROM claims WHERE run = ? AND problem NOTNULL ORDER BY name"
        return dict(map(tuple, self.execute(query, run)))

    def unfinished(self, run: int) -> set[str]:
        """The servers whose check was begun and has no result, for whatever reason."""
        return {name for (name,) in self.execute("SELECT name FROM claims WHERE run = ?", run)}

    def sweeps(self, run: int, last: int) -> list[Run]:
        """This run and those of the same source before it, oldest first."""
        query = """SELECT * FROM runs WHERE id <= ?1 AND source = (SELECT source FROM runs WHERE id = ?1)
            ORDER BY id DESC LIMIT ?2"""
        with _noticing_damage():
            return [msgspec.convert(dict(row), Run) for row in self.execute(query, run, last)][::-1]

    def last_run(self, source: str, *, settled: bool = False, before: int | None = None) -> Run | None:
        query = """SELECT * FROM runs WHERE source = ?1 AND (settled NOTNULL OR NOT ?2)
            AND (?3 ISNULL OR id < ?3) ORDER BY id DESC LIMIT 1"""
        row = self.execute(query, source, settled, before).fetchone()
        with _noticing_damage():
            return msgspec.convert(dict(row), Run) if row else None

    def add(self, record: ServerRecord, *, alert_due: bool = False) -> None:
        """Takes the place of the same server's record in the same run."""
        key = (record.run, _storable(record.name))
        values = {column: _storable(getattr(record, column)) for column in _SERVER_COLUMNS}
        values |= {"time": _time(record.time), "packages": codec.encode(record.packages).decode()}
        tools = [(*key, *map(_storable, msgspec.structs.astuple(tool))) for tool in record.tools]
        with self.transaction():
            self._database.execute("DELETE FROM servers WHERE run = ? AND name = ?", key)
            self._insert("servers", (*values, "alert_due"), [(*values.values(), alert_due)])
            self._insert("tools", ("run", "server", *_TOOL_COLUMNS), tools)

    def has(self, run: int, name: str) -> bool:
        query = "SELECT 1 FROM servers WHERE run = ? AND name = ?"
        return self._database.execute(query, (run, _storable(name))).fetchone() is not None

    def find(self, run: int, name: str) -> ServerRecord:
        [record] = self._select("run = ? AND name = ?", run, name)
        return record

    def of_run(self, run: int, verdict: str | None = None) -> Iterator[ServerRecord]:
        return self._select("run = ?1 AND (?2 ISNULL OR verdict = ?2) ORDER BY name", run, verdict)

    def of_server(
        self, name: str, since: datetime | None = None, last: int | None = None
    ) -> list[ServerRecord]:
        """Oldest first."""
        condition = "name = ? AND time >= ? ORDER BY run DESC LIMIT ?"
        return list(self._select(condition, name, _time(since) if since else "", last or -1))[::-1]

    def last_decided(self, name: str, before_run: int) -> ServerRecord | None:
        """Among sweeps that ended, and were not taken up again: no other run has raised its alerts."""
        condition = """name = ? AND run < ? AND verdict IN ('accepted', 'recorded', 'refused')
            AND (SELECT source != '' AND settled NOTNULL FROM runs WHERE id = run)
            AND run NOT IN (SELECT run FROM orchestrators)
            ORDER BY run DESC LIMIT 1"""
        return next(self._select(condition, name, before_run), None)

    def last_check(self, name: str) -> LastCheck:
        query = """SELECT version, bank_digest, conditions_digest, short_draws FROM servers
            WHERE name = ? AND verdict NOT IN ('error', 'skipped') ORDER BY run DESC LIMIT 1"""
        row = self.execute(query, name).fetchone()
        with _noticing_damage():
            return msgspec.convert(dict(row or {}), LastCheck)

    def has_met(self, name: str, bank_digest: str) -> bool:
        query = "SELECT 1 FROM servers WHERE name = ? AND bank_digest = ?"
        return self.execute(query, name, bank_digest).fetchone() is not None

    def size(self, run: int) -> int:
        return int(self.execute("SELECT count(*) FROM servers WHERE run = ?", run).fetchone()[0])

    def calls(self, run: int) -> int:
        query = """SELECT total(calls) FROM servers
            JOIN tools ON (server, tools.run) = (servers.name, servers.run) WHERE servers.run = ?"""
        return int(self.execute(query, run).fetchone()[0])

    def recorded_version(self, name: str, bank_digest: str) -> str | None:
        """The version listed when this bank was first met or, if it is new, at the last comparison."""
        query = """SELECT version FROM servers WHERE name = ?1 AND bank_digest NOTNULL
            ORDER BY bank_digest = ?2 DESC, iif(bank_digest = ?2, run, -run) LIMIT 1"""
        row = self._database.execute(query, (_storable(name), bank_digest)).fetchone()
        return row[0] if row else None

    def latest(self, run: int | None = None) -> dict[str, str]:
        """Each server's last verdict, by name; with `run`, of the servers in that run."""
        query = "SELECT name, verdict, max(run) FROM servers WHERE ?1 ISNULL OR run = ?1 GROUP BY name"
        found = {name: verdict for name, verdict, _ in self._database.execute(query, (run,))}
        with _noticing_damage():
            return dict(msgspec.convert(found, dict[str, Outcome]))

    def tally(self, run: int, column: str) -> Counter[Any]:
        query = f"SELECT {column}, count(*) FROM servers WHERE run = ? AND ({column}) NOTNULL GROUP BY 1"
        return Counter(dict(map(tuple, self._database.execute(query, (run,)))))

    def alerts_due(self, most: int) -> list[ServerRecord]:
        return list(self._select("alert_due ORDER BY run, name LIMIT ?", most))

    def alerted(self, records: Sequence[ServerRecord]) -> None:
        keys = [(record.run, record.name) for record in records]
        with self.transaction():
            self._database.executemany("UPDATE servers SET alert_due = 0 WHERE run = ? AND name = ?", keys)

    def _version(self) -> int:
        return int(self._database.execute("PRAGMA user_version").fetchone()[0])

    def _insert(self, table: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        marks = ", ".join("?" * len(columns))
        self._database.executemany(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", rows)

    def _select(self, condition: str, *values: object) -> Iterator[ServerRecord]:
        query = f"SELECT {', '.join(_SERVER_COLUMNS)} FROM servers WHERE {condition}"
        of_tools = f"SELECT {', '.join(_TOOL_COLUMNS)} FROM tools WHERE server = ? AND run = ? ORDER BY rowid"
        for row in self._database.execute(query, tuple(map(_storable, values))):
            tools = [dict(tool) for tool in self._database.execute(of_tools, (row["name"], row["run"]))]
            with _noticing_damage():
                record = msgspec.convert(dict(row, packages=(), tools=tools), ServerRecord, strict=False)
                packages = codec.decode(str(row["packages"]).encode(), tuple[PackageChange, ...])
            yield msgspec.structs.replace(record, packages=packages)


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """So that a long export never holds up a sweep. For this one step SQLite does not wait for a writer."""
    deadline = time.monotonic() + limits.HISTORY_LOCK_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(_POLL_SECONDS)


@contextmanager
def _noticing_damage() -> Iterator[None]:
    """SQLite keeps no checksums, so a damaged file can give rows that look whole."""
    try:
        yield
    except ValueError as error:
        raise sqlite3.DataError(f"a row is damaged ({error}); move the file away to start afresh") from None


def _time(moment: datetime) -> str:
    """Of one length and zone, so that text order is time order."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")


def _storable(value: Any) -> Any:
    """SQLite takes no lone surrogate, and a server decides how long its reasons are."""
    if isinstance(value, str):
        return value[: limits.HISTORY_TEXT_CHARACTERS].encode(errors="backslashreplace").decode()
    return value
