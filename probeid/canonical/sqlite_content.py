"""The logical content of an SQLite database, read from untrusted bytes and in memory only."""

import sqlite3
import struct
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import count

from probeid import limits
from probeid.canonical.allowance import Allowance
from probeid.canonical.form import Redact, bounded, canonical, plain
from probeid.model.values import Json, JsonObject

MAGIC = b"SQLite format 3\0"

_LOG_MAGICS = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")
_LOG_HEADER = struct.Struct(">8xI4x8s8x")  # Page size, salt.
_FRAME_HEADER = struct.Struct(">II8s8x")  # Page number, pages after a commit (else 0), salt.
_INDEX_MAGIC = struct.pack("=I", 3007000)
_INDEX_BLOCK_BYTES = 32 * limits.KIB
_STEPS_PER_CHECK = 1_000
_COMPUTED_COLUMN = 2


def dump(
    data: bytes, read_blob: Callable[[bytes], Json], redact: Redact | None, allowance: Allowance
) -> JsonObject | None:
    """The schema and every row. None if the database is damaged or costs too much to read."""

    def cell(value: Json) -> Json:
        if not allowance.spend(len(value) if isinstance(value, str | bytes) else 0, values=1):
            raise ValueError("too large to unpack")
        if isinstance(value, bytes):
            return {"$bytes": read_blob(value)}
        return canonical([value], redact, allowance)[0]

    try:
        with closing(sqlite3.connect(":memory:")) as database:
            _load(database, data, allowance)
            objects = database.execute("SELECT type, name, rootpage, sql FROM sqlite_master ORDER BY 1, 2")
            schema, tables = [], {}
            for kind, name, root_page, sql in objects.fetchall():
                schema.append(cell(sql or name))
                if kind == "table" and root_page:  # Views and virtual tables would run the file's own code.
                    rows = _stored_rows(database, name)
                    tables[plain(name, redact)] = bounded([[cell(value) for value in row] for row in rows])
            (version,) = database.execute("PRAGMA user_version").fetchone()
    except (sqlite3.Error, ValueError, TypeError, AttributeError, MemoryError):
        allowance.forfeit(len(data))
        return None
    return {"schema": bounded(schema), "tables": bounded(tables), "version": version}


def _load(database: sqlite3.Connection, data: bytes, allowance: Allowance) -> None:
    checks = count()

    def must_stop() -> bool:
        return next(checks) * _STEPS_PER_CHECK > limits.DATABASE_STEPS or not allowance.spend(
            _STEPS_PER_CHECK
        )

    database.set_progress_handler(must_stop, _STEPS_PER_CHECK)
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.CHANGED_FILE_BYTES)
    database.deserialize(data[:18] + b"\1\1" + data[20:])  # In memory there is no write-ahead mode.
    database.executescript("PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON; PRAGMA query_only = ON")


def _stored_rows(database: sqlite3.Connection, table: str) -> sqlite3.Cursor:
    """Without the columns that are computed on reading, which could cost anything. The schema shows them."""
    columns = database.execute(f"PRAGMA table_xinfo({_quoted(table)})").fetchall()
    stored = ", ".join(_quoted(name) for _, name, *_, hidden in columns if hidden != _COMPUTED_COLUMN)
    return database.execute(f"SELECT {stored} FROM {_quoted(table)} NOT INDEXED")


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def is_log(data: bytes) -> bool:
    """Whether these are the bytes of a write-ahead log, which is empty until the first write."""
    return not data or (data.startswith(_LOG_MAGICS) and len(data) >= _LOG_HEADER.size)


def is_index(data: bytes) -> bool:
    """Whether these may be the bytes of a log's shared index, which holds nothing that the log does not."""
    return len(data) % _INDEX_BLOCK_BYTES == 0 and data[:4] in (b"", bytes(4), _INDEX_MAGIC)


def with_log(data: bytes, log: bytes) -> bytes:
    """The database as its readers see it: with the committed pages of its write-ahead log applied."""
    image = bytearray(data)
    uncommitted: dict[int, bytes] = {}
    for number, pages, page in _frames(log):
        uncommitted[number] = page
        size = pages * len(page)
        if 0 < size <= len(data) + len(log):
            image = image.ljust(size, b"\0") if size > len(image) else image
            del image[size:]
            for changed, content in uncommitted.items():
                if 0 < changed <= pages:
                    image[(changed - 1) * len(page) : changed * len(page)] = content
            uncommitted.clear()
    return bytes(image)


def _frames(log: bytes) -> Iterator[tuple[int, int, bytes]]:
    if len(log) < _LOG_HEADER.size:
        return
    page_size, salt = _LOG_HEADER.unpack_from(log)
    frame_size = _FRAME_HEADER.size + page_size
    for offset in range(_LOG_HEADER.size, len(log) - frame_size + 1, frame_size):
        number, pages, frame_salt = _FRAME_HEADER.unpack_from(log, offset)
        if frame_salt != salt:  # Left over from before the log was last recycled.
            return
        yield number, pages, log[offset + _FRAME_HEADER.size : offset + frame_size]
