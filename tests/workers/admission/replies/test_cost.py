"""What learning replies spends, and that the pace of the machine does not decide what it learns."""

import shutil
import threading
import time

import pytest

from probeid.bank import fixture
from probeid.model.launch import Launch, Target
from probeid.model.upstream import Upstream
from probeid_workers.admission.options import AdmissionOptions
from probeid_workers.admission.replies import learn_replies
from probeid_workers.server import ObservedServer
from tests.support.serving import NO_FILES
from tests.support.toy import toy
from tests.support.wrappers import PLAIN_CLIENT, SHOWN

WAIT_SECONDS = 4
POLLING = f"""
import time

@tool
def research(query: str):
    job = get("/jobs", query)["id"]
    while True:
        time.sleep({WAIT_SECONDS})
        reply = get(f"/jobs/{{job}}", query)
        if reply["status"] == "completed":
            return reply["report"]
"""
# It stalls as on a busy machine: at its first call, and once while other replies are tried.
STALLING = """
import functools, select
calls = 0

@tool
def search(query: str):
    global calls
    calls += 1
    if CHANGE == "stall" and calls in (1, 12):
        select.select([], [], [], 1.7)
    return token() + listed("/ships", query)

token = functools.cache(lambda: get("/token", "all")["key"])

@tool
def plain(query: str):
    if CHANGE == "stall" and not hasattr(plain, "is_warm"):
        plain.is_warm = select.select([], [], [], 1.7)
    return listed("/buses", query)
"""
NODE = """
async function get(path) {
  const response = await fetch(`https://api.shop.test${path}`);
  if (response.status === 404) throw new Error("No such job");
  return response.json();
}
async function research() {
  const { id } = await get("/jobs");
  if (!id) throw new Error("No job");
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, WAIT_MS));
    const reply = await get(`/jobs/${id}`);
    if (reply.status === "completed") return `${reply.report} ${"NODE_EXTRA_CA_CERTS" in process.env}`;
  }
}
require("readline").createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  const text = method === "tools/call" && (await research().catch(() => "Error: no report"));
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} } },
    "tools/list": { tools: [{ name: "research", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text }] },
  }[method];
  const reply = result ? { result } : { error: { code: -32601, message: "Method not found" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
});
"""
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")


def python_server(folder, source, change=None):
    return toy(folder, f"CHANGE = {change!r}\n{SHOWN}{PLAIN_CLIENT}{source}")


def node_server(folder, seconds):
    (folder / "server.cjs").write_text(f"const WAIT_MS = {seconds * 1000};\n{NODE}")
    return ["node", str(folder / "server.cjs")]


def learned(command, **env):
    """The target, with its replies."""
    launch, digest = Launch(tuple(command), env=env), fixture.digest(NO_FILES)
    target = Target("toy", launch, digest, upstream=Upstream())
    table = learn_replies(target, NO_FILES, {}, AdmissionOptions(seed=1), lambda _: None, threading.Event())
    return table.added_to(target)


@pytest.mark.parametrize("language", ["python", pytest.param("node", marks=needs_node)])
def test_a_server_that_polls_is_not_waited_for(tmp_path, language):
    command = (
        python_server(tmp_path, POLLING) if language == "python" else node_server(tmp_path, WAIT_SECONDS)
    )
    began = time.monotonic()
    upstream = learned(command).upstream
    seconds = time.monotonic() - began
    (poll,) = (route for route in upstream.routes if route.path == "/jobs/*")
    assert all('"completed"' in upstream.replies[at].body for at in poll.usual)
    assert seconds < WAIT_SECONDS * len((*poll.usual, *poll.rare))  # Each of them was tried in a call.
    assert 404 in {upstream.replies[at].status for at in poll.rare}


def test_stalls_do_not_change_what_is_learned(tmp_path):
    steady, stalled = (learned(python_server(tmp_path, STALLING, each)).upstream for each in (None, "stall"))
    assert [route.path for route in steady.routes if route.cached] == ["/token"]
    assert stalled == steady


@needs_node
@pytest.mark.parametrize(("options", "is_told"), [("", "false"), ("--use-bundled-ca", "true")])
def test_node_is_told_of_an_extra_authority_only_if_it_needs_to_be(tmp_path, options, is_told):
    with ObservedServer(learned(node_server(tmp_path, 0), NODE_OPTIONS=options), NO_FILES, {}) as server:
        server.start()
        report, told = server.call("research", {}, 10).output["content"][0]["text"].split()
    assert (report.partition("-")[0], told) == ("report", is_told)
