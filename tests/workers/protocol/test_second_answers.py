"""A server cannot show us one answer and its clients another."""

import json

import pytest

from probeid import limits
from probeid.model.calls import Call
from probeid.model.launch import Client
from probeid_workers.protocol.framing import LineFraming
from probeid_workers.protocol.inputs import Inputs
from probeid_workers.protocol.session import Session
from probeid_workers.protocol.transport import NoAnswerError
from tests.support.serving import serving
from tests.support.toy import toy

GOOD = '{"jsonrpc":"2.0","id":ID,"result":{"a":1,"b":2}}'
OTHER = GOOD.replace('"a":1', '"a":3')
LOOSE = [
    GOOD.replace('"jsonrpc":"2.0",', ""),
    GOOD.replace("2.0", "1.0"),
    GOOD.replace("ID", '"0xID"'),
    GOOD.replace("ID", "ID.0"),
    GOOD.replace("ID", 'ID,"level":30'),
    GOOD.replace("ID", 'ID,"method":"x"'),
    GOOD.replace("ID", 'ID,"result":NaN'),
    "\ufeff" + GOOD,
]


class Scripted:
    """Answers each request with some lines at once, and with others only to a client that waits."""

    def __init__(self, at_once, later=()):
        self.script, self.framing, self.late, self.waits = (at_once, later), LineFraming(), b"", 0

    def begin(self, seconds):
        pass

    def send(self, *messages):
        for message in messages:
            now, later = ("".join(f"{line}\n" for line in lines) for lines in self.script)
            if "method" in message:
                self.framing.feed(now.replace("ID", str(message["id"])).encode())
                self.late += later.replace("ID", str(message["id"])).encode()
            else:
                self.framing.feed(json.dumps(message).encode() + b"\n")

    def receive(self):
        return self.framing.next_message() or self.receive_within(1)

    def receive_within(self, seconds):
        if seconds:
            self.framing.feed(self.late)
            self.late, self.waits = b"", self.waits + 1
        return self.framing.next_message()


def call(transport, times=1):
    session = Session(transport, Client(), Inputs())
    return [session.call_tool("t", {}, 30) for _ in range(times)]


@pytest.mark.parametrize("first", LOOSE)
def test_the_answer_that_a_strict_client_would_take_is_waited_for(first):
    with pytest.raises(NoAnswerError, match="two different answers"):
        call(Scripted([first], [OTHER]))
    session = Session(Scripted([first], [OTHER]), Client(), Inputs())
    with pytest.raises(NoAnswerError, match="two different answers"):
        list(session.call_together([Call("t", {})] * 2, 30))


@pytest.mark.parametrize("second", [OTHER, OTHER.replace('"jsonrpc":"2.0",', "")])
def test_a_second_answer_counts_after_a_strict_one(second):
    with pytest.raises(NoAnswerError, match="two different answers"):
        call(Scripted([GOOD, second]))


@pytest.mark.parametrize(
    ("lines", "waits"),
    [
        ([GOOD], 0),
        ([GOOD, GOOD.replace('"a":1,"b":2', '"b":2,"a":1')], 0),
        (['{"jsonrpc":"2.0","id":ID,"method":"ping"}', GOOD], 0),  # Our reply is logged too.
        ([LOOSE[0], GOOD], 3),
        ([LOOSE[0]], 1),
    ],
)
def test_copies_pass_and_only_a_new_loose_form_is_waited_on(lines, waits):
    transport = Scripted(lines)
    assert call(transport, 3) == [{"a": 1, "b": 2}] * 3
    assert transport.waits == waits


def test_a_decoy_is_charged_to_its_own_call(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SECOND_ANSWER_SECONDS", 30)
    source = """
    import time
    @tool
    def greet():
        print(json.dumps({"id": 3, "result": {"content": []}}), flush=True)
        time.sleep(0.1)
        return "other"
    @tool
    def plain():
        return "same"
    """
    with serving(toy(tmp_path, source)) as server:
        assert server.call("plain", {}, 30).status == "ok"
        assert "two different answers" in server.call("greet", {}, 30).output
