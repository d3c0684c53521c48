"""Honest servers with habits that clients forgive: admitted, accepted and proxied, and refused once wrong."""

import os

import pytest

from benchmarks.agent import Agent, is_blocked
from probeid import limits
from tests.support.admitted import Admitted, refused
from tests.support.command import PROBEID
from tests.support.toy import toy

# It has all the habits at once, since any one that is not forgiven fails it.
SOURCE = """
import os, threading
READ_ONLY = {"readOnlyHint": True}

def say(*lines):
    os.write(1, "".join(line + "\\r\\n" for line in lines).encode("latin-1"))

def send(**message):
    line = json.dumps({"jsonrpc": "2.0"} | message, ensure_ascii=False)
    say(f"[sent] {line}", line[:30] + "...", line)

@tool(annotations=READ_ONLY)
def price(n: int):
    return f"{7 * n + bool(CHANGE)} at the caf\\xe9"

@tool(annotations=READ_ONLY)
def structured(n: int):
    return {"content": [], "structuredContent": {"price": 7 * n + bool(CHANGE)}}

def announce():
    tool(price, name="late", annotations=READ_ONLY)
    send(method="notifications/tools/list_changed")

def reply(method, params):
    if method == "initialize" and params["protocolVersion"] != "2025-03-26":
        return {"error": {"code": -32602, "message": "Bad version"}}
    if method == "initialize":
        threading.Timer(0.02, announce).start()
        return {"result": initialize(params) | {"capabilities": {"tools": {"listChanged": True}}}}
    if method not in METHODS:
        return {"error": {"code": -32601, "message": "Method not found"}}
    return {"result": METHODS[method](params), "error": None}

def serve():
    for line in sys.stdin:
        request = json.loads(line)
        say(f"[DEBUG] received {json.dumps(request)}")
        say(json.dumps({"level": 30, "id": request.get("id"), "result": {}}))
        if "id" in request:
            send(id=str(request["id"]), **reply(request["method"], request.get("params") or {}))
        else:
            send(id="none", error={"code": -32600, "message": "No id"})
"""
TOOLS = {"price", "structured", "late"}
SECOND_ANSWER_SECONDS = 0.02  # It never gives one, so each such wait runs to its end.


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tolerated")


@pytest.fixture(scope="module")
def admitted(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "SECOND_ANSWER_SECONDS", SECOND_ANSWER_SECONDS)
        yield Admitted(folder, SOURCE, probes=12)


def test_it_is_accepted_and_its_wrong_copy_is_refused_on_every_tool(admitted):
    report = admitted.verify(strict=True)
    assert {tool.name for tool in report.tools if tool.verdict == "accepted"} == TOOLS
    assert refused(admitted.verify("wrong", depth=0)).keys() == TOOLS


@pytest.mark.parametrize("change", [None, "wrong"])
def test_the_proxy_passes_its_answers_alone_and_blocks_its_wrong_copy(admitted, folder, change):
    env = os.environ | {"PROBEID_HOME": str(folder / "home"), "PROBEID_STORE": str(folder / "store")}
    command = toy(folder, f"CHANGE = {change!r}\n{SOURCE}")
    proxy = [PROBEID, "proxy", "toy", "--depth=0", "--probe-rate=1", "--", *command]
    with Agent(proxy, env=env) as agent:
        assert agent.greeting["protocolVersion"] == "2025-03-26"
        while "late" not in str(agent.request("tools/list", {})):
            pass
        answers = {tool: agent.call(tool, {"n": 2}) for tool in TOOLS}
        assert [one["method"] for one in agent.heard] == ["notifications/tools/list_changed"]
    if change:
        assert all(map(is_blocked, answers.values()))
    else:
        assert answers["structured"] == {"content": [], "structuredContent": {"price": 14}}
        assert (
            answers["price"]
            == answers["late"]
            == {"content": [{"type": "text", "text": "14 at the caf\ufffd"}]}
        )
