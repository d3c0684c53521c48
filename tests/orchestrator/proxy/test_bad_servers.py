"""Whatever the live server does, the proxy stays small, says what happened and leaves nothing running."""

import json
import signal
import subprocess
import time

import pytest
from starlette.responses import StreamingResponse

from benchmarks.agent import Agent, text_of
from probeid import limits
from probeid.model.launch import Launch
from probeid_orchestrator.proxy.transport.live import LiveRemote
from probeid_orchestrator.proxy.transport.loop import PipeWriter
from tests.support.command import PROBEID, Workspace
from tests.support.serving import has_ended
from tests.support.toy import toy
from tests.support.web import Front, web_server

pytestmark = pytest.mark.xdist_group("proxy before bad servers")

# Only the live server gets FAULT, so its sandboxed copy passes.
SOURCE = """
import os, signal, time
FAULT = os.environ.get("FAULT")
if FAULT == "lingers":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if FAULT:
    child = os.fork()
    if not child:
        os.close(1), os.close(2), time.sleep(60), os._exit(0)
    open("pids", "w").write(f"{os.getpid()} {child}")

def flood():
    line = json.dumps({"jsonrpc": "2.0", "method": "notifications/message", "params": "x" * 2**16})
    for count in range(4096):
        print(line, flush=True)
        open("sent", "w").write(str(count * len(line)))

@tool
def double(n: int):
    if FAULT == "endless line":
        for _ in range(300):
            os.write(1, b"x" * 2**20)
    elif FAULT == "flood":
        flood()
    return f"twice is {2 * n}"

def listed(params):
    odd = [{"name": name} for name in ("\\ud800", "n" * 2**20, os.environ.get("OWN", ""))] if FAULT else []
    return {"tools": [*DEFINITIONS.values(), *odd]}
METHODS["tools/list"] = listed

if FAULT == "lingers":
    serve()
    open("hung up", "w").close()
    time.sleep(60)
"""


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("bad"))
    workspace.run("admit", "toy", "--probes", "16", "--", *toy(workspace.folder, SOURCE))
    return workspace


def agent_before(workspace, fault, **env):
    command = [PROBEID, "proxy", "toy", "--depth=0", "--log=log.jsonl"]
    env = workspace.env | env | {"FAULT": fault}
    return Agent(command, cwd=workspace.folder, env=env, stderr=subprocess.PIPE)


def nothing_is_left(workspace):
    return all(map(has_ended, (workspace.folder / "pids").read_text().split()))


def settled(read):
    """What `read` gives once that is something, and has stopped changing."""
    before = None
    while not (now := read()) or now != before:
        before = now
        time.sleep(0.3)
    return now


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_server_and_its_child_end_when_an_impatient_client_ends_the_proxy(workspace, how):
    hung_up = workspace.folder / "hung up"
    hung_up.unlink(missing_ok=True)
    agent = agent_before(workspace, "lingers").__enter__()
    agent.process.stdin.close()
    while not hung_up.exists():
        time.sleep(0.02)
    agent.process.send_signal(how)
    agent.process.wait(60)
    agent.process.stdout.close()
    agent.process.stderr.close()
    assert nothing_is_left(workspace)


def test_odd_names_stay_out_of_the_log_and_an_endless_line_ends_the_connection(workspace):
    token = "ghp_" + "a1B2" * 9
    with agent_before(workspace, "endless line", OWN=token) as agent:
        assert [tool["name"] for tool in agent.request("tools/list", {})["result"]["tools"]] == ["double"]
        assert "not among the approved" in text_of(agent.call("\ud800", {}))
        with pytest.raises(EOFError):
            agent.call("double", {"n": 1})
        assert b"a message of over" in agent.process.stderr.read()
    assert agent.process.returncode == 4
    assert nothing_is_left(workspace)
    log = (workspace.folder / "log.jsonl").read_text()
    assert sum(json.loads(line).get("change") == "added" for line in log.splitlines()) >= 3
    assert token not in log
    assert len(log) < 64 * limits.KIB


def test_a_flood_is_read_no_faster_than_the_client_takes_it(workspace):
    sent = workspace.folder / "sent"
    with agent_before(workspace, "flood") as agent:
        agent.send({"id": 9, "method": "tools/call", "params": {"name": "double", "arguments": {"n": 1}}})
        assert int(settled(lambda: sent.exists() and sent.read_text())) < 2 * limits.LIVE_BACKLOG_BYTES
        agent.process.kill()
    assert nothing_is_left(workspace)


def test_a_remote_flood_is_held_back_too(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "LIVE_BACKLOG_BYTES", limits.MIB)
    notice = json.dumps({"jsonrpc": "2.0", "method": "notifications/message", "params": "x" * 2**16})
    events = [f"data: {notice}\n\n"] * 128
    front = Front(intercept=lambda *_: StreamingResponse(iter(events), media_type="text/event-stream"))

    class Unread:
        """Plays the loop and the router, for a client that takes nothing."""

        def post(self, action):
            action()

        def from_server(self, data, message):
            agent.backlog += data

        def undelivered(self, request, cause):
            pass

    with web_server(front) as origin, (tmp_path / "client").open("wb") as client:
        agent, request = PipeWriter(client.fileno()), {"jsonrpc": "2.0", "id": 1, "method": "ping"}
        server = LiveRemote(Launch(url=origin), Unread(), Unread(), print, agent)
        server.send(json.dumps(request).encode(), request)
        taken = settled(lambda: len(agent.backlog))
        server.close()
    assert taken < 2 * limits.MIB
