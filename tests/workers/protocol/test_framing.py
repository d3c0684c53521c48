import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probeid import limits
from probeid_workers.protocol.envelopes import id_number
from probeid_workers.protocol.framing import LineFraming, decode, encode, read_batch
from probeid_workers.protocol.transport import NoAnswerError

MESSAGES = [
    {"jsonrpc": "2.0", "id": 1, "result": {"text": "héllo\n😀\u2028"}},
    {"jsonrpc": "2.0", "method": "notifications/progress"},
    {"jsonrpc": "2.0", "id": "x", "error": {"code": 10**30, "message": "\ud800"}},
]
STREAM = b"\xef\xbb\xbf%s\r\nA banner\n\n[info] up\n  %s\n{}\n%s\n" % tuple(map(encode, MESSAGES))


def read(chunks):
    """The messages, and then the fault if there is one."""
    framing, found = LineFraming(), []
    try:
        for chunk in chunks:
            framing.feed(chunk)
            found += iter(framing.next_message, None)
    except NoAnswerError as fault:
        found.append(str(fault))
    return found


def byte_by_byte(data):
    return (data[at : at + 1] for at in range(len(data)))


def test_a_stream_reads_the_same_whole_bytewise_and_cut_anywhere():
    assert read([STREAM]) == read(byte_by_byte(STREAM)) == MESSAGES
    for cut in range(len(STREAM)):
        assert read([STREAM[:cut], STREAM[cut:]]) == MESSAGES


def test_a_message_is_held_back_until_its_line_ends():
    assert read([encode(MESSAGES[0])]) == []


def test_the_size_limit_does_not_depend_on_where_a_line_is_cut(monkeypatch):
    line = encode(MESSAGES[0])
    for most, expected in ((len(line), MESSAGES[0]), (len(line) - 1, "sent a message of over 0 MiB")):
        monkeypatch.setattr(limits, "MESSAGE_BYTES", most)
        assert read([line + b"\n"]) == read(byte_by_byte(line + b"\n")) == [expected]


def test_mutated_streams_give_messages_or_a_named_fault():
    chance = random.Random(1)
    splinters = [b"\n", b"\xff", b"\0", b'"', b"{", b"[" * 2000, b"NaN", b"\\u", b"9" * 5000, b"1e999", b""]
    faults = set()
    for _ in range(3000):
        data = bytearray(STREAM)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(data))
            data[at : at + chance.randint(0, 3)] = chance.choice(splinters)
        cut = chance.randrange(len(data))
        found = read([bytes(data)])
        assert repr(found) == repr(read([bytes(data[:cut]), bytes(data[cut:])]))
        assert all(isinstance(message, dict) for message in found[:-1])
        faults.update(fault for fault in found if isinstance(fault, str))
    assert faults == {"sent JSON that is nested too deeply"}


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(st.text(), children, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(VALUES)
def test_any_value_crosses_on_one_line(value):
    message = {"jsonrpc": "2.0", "id": 1, "result": value}
    assert b"\n" not in encode(message)
    assert decode(encode(message)) == json.loads(encode(message)) == message


def test_a_batch_of_answers_is_a_fault_on_a_line_and_is_read_in_a_body():
    batch = b"[%s]" % encode(MESSAGES[0])
    assert read([batch + b"\n"]) == ["sent a list in place of a message"]
    assert [(json.loads(data), message) for data, message in read_batch(batch)] == [(MESSAGES[0],) * 2]


@pytest.mark.parametrize(
    "line",
    [
        b'[DEBUG] received {"jsonrpc":"2.0","id":1,"method":"ping"}',
        b'[12:00:01] sent {"jsonrpc":"2.0","id":1,"result":{"text":"\xff"}}',
        b'{"jsonrpc":"2.0","id":1,"result":{"text":"cut sho...',
        b'{"jsonrpc":"2.0","id":1,"result":{}} took 3 ms',
        b"{'jsonrpc': '2.0', 'id': 1, 'result': {}}",
        b'{\n  "jsonrpc": "2.0",\n  "id": 1,\n  "result": {}\n}',
        b'["sent", {"jsonrpc":"2.0","id":1,"result":{}}]',
        b'[{"jsonrpc":"2.0","id":1,"method":"ping"}]',
        b'{"level":30,"sent":{"jsonrpc":"2.0","id":1,"result":{}}}',
        b'{"level":30,"id":1,"result":{"rows":2}}',
        b'{"id":1,"result":"ok"}',
        b'{"jsonrpc":"2.0","id":1,"msg":"handling"}',
        b"[]",
    ],
)
def test_a_log_line_is_passed_over_whatever_it_quotes(line):
    assert read([line + b"\n" + encode(MESSAGES[0]) + b"\n"]) == [MESSAGES[0]]


@pytest.mark.parametrize(
    "fields", [b'"error":null', b'"method":null,"params":null', b'"level":30', b'"ID":2']
)
def test_an_answer_loses_the_fields_that_a_strict_client_would_drop_it_for(fields):
    line = b'{"jsonrpc":"2.0","id":1,%s,"result":{"a":"caf\xe9"}}' % fields
    ((data, message),) = read_batch(line)
    assert message == json.loads(data) == {"jsonrpc": "2.0", "id": 1, "result": {"a": "caf\ufffd"}}


def test_an_id_is_read_as_either_sdk_reads_it():
    assert set(map(id_number, (7, 7.0, "7", "07", " 7\n", "+7", "7.0", "7e0", "0x7", "\ufeff7"))) == {7}
    assert set(map(id_number, (None, True, "", "seven", [7]))) == {None}


def test_a_huge_integer_can_be_sent_back():
    assert b"9" * 5000 in encode(decode(b'{"jsonrpc":"2.0","cursor":%s}' % (b"9" * 5000)))
