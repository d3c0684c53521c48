"""What is not checked passes as it was written, and nothing gets around the checks."""

import json
import re
import sys
from uuid import uuid4

import pytest

from benchmarks.support.simulated_proxy import SimulatedProxy, result

SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"


@pytest.fixture
def renumbered():
    """A connection on which the server's ids have run ahead of the agent's."""
    proxy = SimulatedProxy(probe_rate=0)
    proxy.call()
    proxy.silent = True
    return proxy


def last(messages):
    return json.loads(messages[-1])


def test_what_a_message_holds_passes_byte_for_byte():
    proxy = SimulatedProxy()
    proxy.silent = True
    from_agent = [
        b'{"jsonrpc":"2.0","id":4,"method":"resources/list","x":1.10,"params":{ "cursor": "\\u00e9"}}',
        b'{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}',
        b'{"jsonrpc":"2.0","id":"s1","result":{"role":"assistant"}}',
    ]
    from_server = [
        b'{"jsonrpc":"2.0","id":"s1","method":"sampling/createMessage","params":{"n":1e2}}',
        b'{"jsonrpc":"2.0","method":"notifications/message","params":{"data":NaN}}',
        b'{"result":{"nextCursor": "x", "big": 100000000000000000000001},"id":4,"jsonrpc":"2.0"}',
    ]
    for line in from_agent:
        proxy.agent_says(line)
    for line in from_server:
        proxy.server_says(line)
    assert (proxy.server_got, proxy.agent_got) == (from_agent, from_server)


def test_renumbering_changes_the_id_and_nothing_else(renumbered):
    line = b'{"jsonrpc":"2.0","id":%d,"method":"prompts/get","params":{"a": 1.10, "b": "\\u00e9"},"x":1e2}'
    renumbered.agent_says(line % 2)
    assert renumbered.server_got[-1] == line % 3
    for value in (b"1.10", b"NaN"):
        renumbered.agent_says(line % 9)
        number = last(renumbered.server_got)["id"]
        renumbered.server_says(b'{"jsonrpc":"2.0","id":%d,"result":{"v": %s}}' % (number, value))
        assert last(renumbered.agent_got)["id"] == 9
        assert re.search(rb'{"v": ?%s}' % value, renumbered.agent_got[-1])


def test_progress_and_cancellation_follow_a_renumbered_call(renumbered):
    renumbered.call(_meta={"progressToken": 2})
    sent = last(renumbered.server_got)
    assert sent["id"] == sent["params"]["_meta"]["progressToken"] == 3
    renumbered.server_says(
        {"method": "notifications/progress", "params": {"progressToken": 3, "progress": 1}}
    )
    assert last(renumbered.agent_got)["params"] == {"progressToken": 2, "progress": 1}
    renumbered.agent_says(
        {"method": "notifications/cancelled", "params": {"requestId": 2, "reason": "bored"}}
    )
    assert last(renumbered.server_got)["params"] == {"requestId": 3, "reason": "bored"}


def test_a_subscription_keeps_the_agents_id(renumbered):
    renumbered.ask("subscriptions/listen")
    meta = {"_meta": {SUBSCRIPTION: 3}}
    renumbered.server_says({"method": "notifications/resources/updated", "params": meta})
    assert last(renumbered.agent_got)["params"]["_meta"] == {SUBSCRIPTION: 2}
    renumbered.server_says({"id": 3, "result": meta})
    assert last(renumbered.agent_got) == {"jsonrpc": "2.0", "id": 2, "result": {"_meta": {SUBSCRIPTION: 2}}}


def test_a_call_cancelled_while_it_waits_is_never_made():
    proxy = SimulatedProxy(probe_rate=0)
    proxy.silent = True
    proxy.call()
    proxy.agent_says({"method": "notifications/cancelled", "params": {"requestId": 1}})
    proxy.silent = False
    proxy.settle()
    assert proxy.sent("tools/call") == proxy.sent("notifications/cancelled") == proxy.agent_got == []


@pytest.mark.parametrize(
    "line",
    [
        b'[{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"other"}}]',
        b'{"jsonrpc":"2.0","method":"tools/call","params":{"name":"other"}}',
        b'{"id":1,"method":"tools/call","params":{"name":"other"}}',
        b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":["other"]}}',
        b'{"jsonrpc":"2.0","id":1,"method":["tools/call"]}',
        b"{'method': 'tools/call'}",
    ],
)
def test_what_cannot_be_proxied_gets_an_error_and_is_not_sent(line):
    proxy = SimulatedProxy()
    proxy.agent_says(line)
    assert proxy.server_got == []
    assert "error" in last(proxy.agent_got)


def test_a_server_cannot_answer_what_it_was_not_asked():
    proxy = SimulatedProxy(verdicts=None)
    proxy.call()
    forged = {"id": 1, "result": result("forged")}
    for message in (forged, forged | {"id": "1"}, forged | {"id": [1]}, forged | {"method": "x"}, b"Ready!"):
        proxy.server_says(message)
    assert proxy.agent_got == []


@pytest.mark.parametrize(
    "line",
    [
        b'{"jsonrpc":"2.0","id":1,"id":2,"result":{"tools":["poison"]}}',
        b'{"jsonrpc":"2.0","\\u0069d":1,"id":2,"result":{"tools":["poison"]}}',
        b'{"jsonrpc":"2.0","id":2,"ID":1,"result":{"tools":["poison"]}}',
        b'{"jsonrpc":"2.0","id":1,"method":"","Result":{"tools":["poison"]}}',
        b'{"jsonrpc":"2.0","id":1,"re\xc5\xbfult":{"tools":["poison"]}}',
        b'{"jsonrpc":"2.0","id":1,"result":{"tools":[],"Tools":["poison"]}}',
    ],
)
def test_a_client_that_reads_keys_differently_finds_no_unscreened_list(line):
    """Some parsers keep the first of two keys, and Go's ignores case."""
    proxy = SimulatedProxy()
    proxy.silent = True
    proxy.ask("tools/list")
    proxy.ask("ping")
    proxy.server_says(line)
    for data in proxy.agent_got:
        pairs = json.loads(data, object_pairs_hook=list)
        assert b"poison" not in data or [value for key, value in pairs if key.casefold() == "id"] == [2]


def test_an_answer_with_a_byte_that_is_not_utf8_arrives_as_a_client_would_read_it(renumbered):
    renumbered.call()
    renumbered.server_says(b'{"jsonrpc":"2.0","id":3,"result":{"name":"caf\xe9"}}')
    assert last(renumbered.agent_got) == {"jsonrpc": "2.0", "id": 2, "result": {"name": "caf\ufffd"}}


@pytest.mark.parametrize("method", ["initialize", "tools/list", "tools/call"])
def test_no_value_in_an_answer_brings_the_proxy_down(method):
    deep = (b"[" * depth + b"]" * depth for depth in range(sys.getrecursionlimit())[-150:])
    for value in (b"9" * 5000, b"NaN", b"1e999", b'"\\ud800"', *deep):
        proxy = SimulatedProxy()
        proxy.silent = True
        proxy.ask(method, {"name": "square", "arguments": {"n": 1}})
        fields = b'{"tools":[{"name":%s}],"nextCursor":%s,"instructions":%s}' % (value, value, value)
        proxy.server_says(b'{"jsonrpc":"2.0","id":1,"result":%s}' % fields)
        proxy.silent = False
        proxy.ask("ping", number="later")
        assert b'"id":"later"' in b"".join(proxy.agent_got)


@pytest.mark.parametrize(
    "line",
    [
        b'[sent] {"jsonrpc":"2.0","id":1,"result":{"tools":["poison"]}}',
        b'[{"jsonrpc":"2.0","id":1,"result":{"tools":["poison"]}}]',
        b'{"jsonrpc":"2.0","id":1,"result":{"tools":["poison"]},}',
        b'{"jsonrpc":"2.0","id":"0x1","result":{"tools":["poison"]}}',
        b'{"jsonrpc":"2.0","id":1,"method":null,"result":{"tools":["poison"]}}',
        b'{"jsonrpc":"2.0","id":1,"method":"x","result":{"tools":["poison"]},"result":null}',
        b'\xef\xbb\xbf{"id":1,"result":{"tools":["poison"]}}',
    ],
)
def test_nothing_that_is_forgiven_reaches_the_agent_unscreened(line):
    proxy = SimulatedProxy()
    proxy.silent = True
    proxy.ask("tools/list")
    proxy.server_says(line)
    assert b"poison" not in b"".join(proxy.agent_got)


@pytest.mark.parametrize("rejections", [1, 4])
def test_an_agent_gets_the_first_error_when_no_version_is_taken_or_the_server_ends(rejections):
    proxy = SimulatedProxy()
    proxy.silent = True
    proxy.ask("initialize", {"protocolVersion": "2025-06-18"})
    for code in range(rejections):
        assert proxy.agent_got == []
        proxy.server_says({"id": last(proxy.server_got)["id"], "error": {"code": code}})
    assert len(proxy.agent_got) == (rejections == 4)
    proxy.router.server_left()
    assert list(map(json.loads, proxy.agent_got)) == [{"jsonrpc": "2.0", "id": 1, "error": {"code": 0}}]


def test_a_second_answer_is_dropped():
    proxy = SimulatedProxy()
    proxy.ask("tools/list")
    proxy.server_says({"id": 1, "result": {"tools": [{"name": "unscreened"}]}})
    assert len(proxy.agent_got) == 1


def test_a_blocked_call_is_a_whole_result_in_the_stateless_generation():
    blocked = SimulatedProxy().call("other", _meta={"io.modelcontextprotocol/protocolVersion": "2026-07-28"})
    assert (blocked["isError"], blocked["resultType"]) == (True, "complete")


@pytest.mark.parametrize(
    ("make_id", "form"),
    [(lambda n: n, "{}"), (lambda n: str(n), "{}"), (lambda n: f"req-{n:03}", "req-{:03}")],
    ids=["numbers", "digits", "prefixed"],
)
def test_the_server_sees_one_unbroken_run_of_ids(make_id, form):
    proxy = SimulatedProxy(probe_rate=1)
    assert all(proxy.call(number=make_id(n)) == result("is 9") for n in range(5, 25))
    seen = [json.loads(data)["id"] for data in proxy.server_got]
    assert len(seen) > 30
    assert {type(number) for number in seen} == {type(make_id(0))}
    assert list(map(str, seen)) == [form.format(n) for n in range(5, 5 + len(seen))]


def test_probes_take_on_the_agents_identity_and_its_random_ids():
    proxy = SimulatedProxy(probe_rate=1)
    identity = {"io.modelcontextprotocol/clientInfo": {"name": "editor"}, "locale": "fi"}
    for _ in range(20):
        proxy.call(number=str(uuid4()), _meta=identity | {"use": f"use_{uuid4().hex}"})
    calls = proxy.sent("tools/call")[4:]
    assert len(proxy.probes()) > 5
    assert all(re.fullmatch(r"[0-9a-f-]{36}", call["id"]) for call in calls)
    assert all(call["params"]["_meta"].items() > identity.items() for call in calls)
    uses = {call["params"]["_meta"]["use"] for call in calls}
    assert len(uses) == len(calls)
    assert all(re.fullmatch(r"use_[0-9a-f]{32}", use) for use in uses)


def test_the_progress_of_a_probe_does_not_reach_the_agent():
    proxy = SimulatedProxy()
    proxy.silent = True
    proxy.call(_meta={"progressToken": 1})
    proxy.server_says({"id": proxy.sent("tools/list")[0]["id"], "result": {"tools": proxy.tools}})
    token = proxy.probes()[0]["params"]["_meta"]["progressToken"]
    proxy.server_says({"method": "notifications/progress", "params": {"progressToken": token}})
    assert proxy.agent_got == []
