"""However many bombs one call brings, they share a bound, and what stays packed is still compared."""

import base64
import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from probeid import limits
from probeid.model.values import stable_json
from probeid_sandbox.interface import File
from probeid_workers.hosts.file_changes import FileChanges
from probeid_workers.hosts.network_events import network_events
from probeid_workers.protocol.answers import outcome
from probeid_workers.protocol.framing import check_values
from probeid_workers.protocol.transport import NoAnswerError

THIRD = limits.UNPACKED_BYTES // 3


def bombs(last=b"z"):
    return [gzip.compress(bytes(THIRD), 1, mtime=0)] * 20 + [gzip.compress(last * THIRD, 1, mtime=0)]


def answered(result):
    return outcome(result, None, rejected=False)[1]


def as_answer(packed):
    return answered(
        {"content": [{"mimeType": "a", "data": base64.b64encode(one).decode()} for one in packed]}
    )


def as_files(packed, changes=None):
    files = {f"/data/{number:02}": File("file", one) for number, one in enumerate(packed)}
    return (changes or FileChanges({}, None)).describe(files)


def as_requests(packed):
    request = {"kind": "http", "host": "a.invalid", "port": 80, "path": "/", "headers": {}}
    return network_events([request | {"body": one} for one in packed], None)


@pytest.mark.parametrize(("form", "unpacked"), [(as_answer, 3), (as_files, 7), (as_requests, 3)])
def test_only_the_first_bombs_are_unpacked(form, unpacked):
    seen = form(bombs())
    assert stable_json(seen).count('gzip"') == unpacked
    assert seen != form(bombs(last=b"y"))


def test_a_file_has_one_form_whether_or_not_it_was_cached():
    changes = FileChanges({}, None)
    as_files(bombs()[-1:], changes)
    assert as_files(bombs(), changes) == as_files(bombs())


def test_json_text_with_too_many_values_stays_text():
    text = json.dumps([[]] * (limits.UNPACKED_BYTES // limits.VALUE_BYTES))
    assert answered({"text": text})["text"]["$long"]["kind"] == "text"


def test_many_fields_that_each_fit_are_bounded_together():
    fields = {f"field {number:03}": "x" * 30_000 for number in range(100)}
    assert len(stable_json(answered(dict(fields)))) < limits.JSON_CHARACTERS
    assert answered(fields | {"field 050": "y"}) != answered(dict(fields))


def test_the_values_of_a_message_are_counted_outside_its_strings():
    check_values(json.dumps({"a": "\\", "csv": '1,"2",' * limits.MESSAGE_VALUES}).encode())
    with pytest.raises(NoAnswerError, match="values"):
        check_values(json.dumps({"a": "\\", "rows": [1] * limits.MESSAGE_VALUES}).encode())


def test_small_files_that_do_not_unpack_cost_little_and_text_always_stays_text():
    broken = [gzip.compress(b"one") + gzip.compress(b"two"), b"PK\3\4\0", b"SQLite format 3\0"] * 10
    assert as_files([*broken, b'{"at": 1}'])["/data/30"] == {"$json": {"at": 1}}
    assert as_files([*bombs(), b"plain"])["/data/21"] == "plain"


def test_ids_that_begin_as_zlib_does_leave_a_database_readable():
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE ids (id)")
        database.executemany("INSERT INTO ids VALUES (?)", [(b"x\x9c\xff" + bytes(13),)] * 100)
        assert len(as_files([database.serialize()])["/data/00"]["$sqlite"]["tables"]["ids"]) == 100
