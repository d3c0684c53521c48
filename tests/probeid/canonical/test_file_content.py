import gzip
import io
import random
import sqlite3
import zipfile
from contextlib import closing

import pytest

from probeid import limits
from probeid.canonical.file_content import file_content
from probeid.canonical.sqlite_content import is_index, is_log, with_log
from probeid.model.values import stable_json

TABLE = "CREATE TABLE items (name, size);"


def archive(members, date=(2020, 1, 1, 0, 0, 0), method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as writer:
        for name, data in members.items():
            writer.writestr(zipfile.ZipInfo(name, date), data, method)
    return packed.getvalue()


def database(script):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(script)
        return connection.serialize()


def test_text_json_and_binary():
    assert file_content(b"plain\n") == "plain\n"
    assert file_content(b'{"b": 1.0, "a": 2}') == file_content(b'{"a":2,"b":1}')
    assert file_content(b"\0\1")["$blob"]["bytes"] == 2
    assert file_content(b"\0\1") != file_content(b"\0\2")


def test_an_archive_is_its_members_whatever_their_order_dates_and_packing():
    one = archive({"a": "1", "b": "text"})
    assert file_content(one) == {"$zip": {"/a": {"$json": 1}, "/b": "text"}}
    assert file_content(one) == file_content(
        archive({"b": "text", "a": "1"}, (2024, 2, 2, 0, 0, 0), zipfile.ZIP_STORED)
    )
    assert file_content(gzip.compress(b"a", mtime=1)) == file_content(gzip.compress(b"a", mtime=2))


def test_bytes_after_a_gzip_stream_show():
    assert file_content(gzip.compress(b"a") + b"more") != file_content(gzip.compress(b"a"))


@pytest.mark.parametrize(
    "make",
    [
        lambda: gzip.compress(bytes(2048)),
        lambda: archive({"a": bytes(600), "b": bytes(600)}),
        lambda: archive({str(n): "" for n in range(11)}),
        lambda: archive({"a": "text"}, method=zipfile.ZIP_BZIP2),
        lambda: database(f"{TABLE} INSERT INTO items VALUES ('a', zeroblob(2048))"),
    ],
    ids=["gzip", "zip", "members", "unbounded method", "database"],
)
def test_what_would_expand_too_far_is_compared_by_digest(make, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1024)
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 10)
    assert list(file_content(make())) == ["$blob"]


def test_archives_within_archives_end():
    data = b"core"
    for _ in range(50):
        data = gzip.compress(data)
    assert stable_json(file_content(data)).count("$gzip") == limits.ARCHIVE_LEVELS


def test_a_database_is_its_rows_whatever_its_history():
    rows = "INSERT INTO items VALUES ('lamp', 2), (x'00', NULL);"
    churned = database(f"{TABLE} CREATE TABLE gone (a); DROP TABLE gone; {rows}")
    assert churned != database(TABLE + rows)
    assert file_content(churned) == file_content(database(TABLE + rows))
    assert file_content(churned)["$sqlite"]["tables"]["items"][0] == ["lamp", 2]
    assert file_content(churned) != file_content(database(TABLE + rows.replace("2", "3")))


def test_a_database_cannot_make_its_reader_compute():
    endless = (
        "CREATE VIEW v AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT * FROM n"
    )
    assert file_content(database(endless))["$sqlite"]["tables"] == {}
    computed = "CREATE TABLE t (n, b AS (hex(zeroblob(n)))); INSERT INTO t VALUES (1000)"
    assert file_content(database(computed))["$sqlite"]["tables"] == {"t": [[1000]]}


def test_a_write_ahead_log_counts_as_far_as_it_is_committed(tmp_path):
    path = tmp_path / "a.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"PRAGMA journal_mode = WAL; {TABLE} INSERT INTO items VALUES ('lamp', 2);")
        connection.executescript("INSERT INTO items VALUES ('desk', 3)")
        data, log, index = (tmp_path.joinpath(f"a.db{end}").read_bytes() for end in ("", "-wal", "-shm"))

    def rows(log):
        return file_content(with_log(data, log))["$sqlite"]["tables"]

    assert is_log(log) and is_index(index) and not is_log(index) and not is_index(log)
    assert rows(b"") == {}
    assert rows(log) == {"items": [["lamp", 2], ["desk", 3]]}
    assert rows(log[:-1]) == {"items": [["lamp", 2]]}


def test_damaged_files_still_have_a_form_that_can_be_stored(tmp_path):
    chance = random.Random(2)
    small = f"PRAGMA page_size = 512; {TABLE} INSERT INTO items VALUES ('lamp', 2.5)"
    kinds = set()
    for original in (database(small), archive({"a": "text", "é": b"\0"}), gzip.compress(b"text", mtime=0)):
        for _ in range(600):
            data = bytearray(original)
            for _ in range(chance.randint(1, 4)):
                data[chance.randrange(len(data))] = chance.randrange(256)
            content = file_content(bytes(data))
            assert stable_json(content).encode()
            kinds.update(content)
    assert kinds >= {"$blob", "$sqlite", "$zip", "$gzip"}
