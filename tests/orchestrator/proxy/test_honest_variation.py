"""What an honest server does differently for a real client, or in a real process, is not held against it."""

import asyncio
import json
import os
import py_compile

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.extension import advertise
from mcp_types import CreateMessageResult, ElicitResult, ListRootsResult, Root, TextContent

from benchmarks.agent import Agent, text_of
from probeid_orchestrator.guard import Policy, guard
from tests.support.command import PROBEID, Workspace
from tests.support.toy import toy

pytestmark = pytest.mark.xdist_group("proxy variation")

SOURCE = """
import os
from rates import RATE
READ_ONLY = {"readOnlyHint": True}
UNITS = list({"metre", "foot", "mile", "yard", "inch", "league", *os.environ.get("UNIT", "").split()})
FRESH = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
client, tasks = {}, {}

def ask(capability, method, **params):
    if capability not in client["capabilities"]:
        return None
    print(json.dumps({"jsonrpc": "2.0", "id": "q", "method": method, "params": params}), flush=True)
    return json.loads(sys.stdin.readline()).get("result")

@tool(annotations=READ_ONLY, execution={"taskSupport": "optional"})
def price(n: int):
    return f"costs {n * RATE + ('TURN' in os.environ)}"

@tool(annotations=READ_ONLY)
def locate(n: int):
    return f"{n * RATE} in {[root['uri'] for root in (ask('roots', 'roots/list') or {'roots': []})['roots']]}"

@tool(annotations=READ_ONLY)
def confirm(n: int):
    form = {"type": "object", "properties": {}}
    ask("elicitation", "elicitation/create", message="Sure?", requestedSchema=form)
    return f"confirmed {n * RATE}"

@tool(annotations=READ_ONLY)
def phrase(n: int):
    said = ask("sampling", "sampling/createMessage", messages=[], maxTokens=9)
    return f"{said['content']['text'] if said else 'plain'} {n * RATE}"

@tool(annotations=READ_ONLY, description=f"Takes one of {', '.join(UNITS)}.")
def convert(n: int, unit: str):
    return f"{n * RATE} {unit}"

DEFINITIONS["convert"]["inputSchema"]["properties"]["unit"]["enum"] = UNITS
DEFINITIONS["convert"]["inputSchema"]["required"] = list({"n", "unit"})

def list_tools(params):
    dropped = "execution" if "_meta" in params and params["_meta"] else ""
    tools = [{key: one[key] for key in one if key != dropped} for one in DEFINITIONS.values()]
    return {"tools": tools} | FRESH

def call_or_start(params):
    offered = params.get("_meta", {}).get("io.modelcontextprotocol/clientCapabilities", {})
    if "io.modelcontextprotocol/tasks" not in offered.get("extensions", {}) or params["name"] != "price":
        return call(params) | {"resultType": "complete"}
    task = str(len(tasks))
    tasks[task] = [{"status": "completed", "result": call(params)}, {"status": "working"}]
    return {"resultType": "task", "taskId": task, "status": "working"}

METHODS |= {
    "initialize": lambda params: client.update(params) or initialize(params),
    "server/discover": lambda _: {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}} | FRESH,
    "tools/list": list_tools,
    "tools/call": call_or_start,
    "tasks/get": lambda params: tasks[params["taskId"]].pop() | {"resultType": "complete"},
}
"""
WITH_TASKS = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"extensions": {"io.modelcontextprotocol/tasks": {}}},
}


class Project(Workspace):
    def server(self, rate=7):
        command = toy(self.folder, SOURCE)
        (self.folder / "server" / "rates.py").write_text(f"RATE = {rate}\n")
        return command

    def proxy(self):
        return [PROBEID, "proxy", "toy", "--depth=0", "--probe-rate=1", f"--log={self.folder / 'log'}"]

    def agent(self, **env):
        return Agent(self.proxy(), env=self.env | env)

    def events(self, kind):
        events = map(json.loads, (self.folder / "log").read_text().splitlines())
        return [event for event in events if event["event"] == kind]


@pytest.fixture(scope="module")
def admitted(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("varied"))
    project.run("admit", "toy", "--probes=12", "--", *project.server())
    return project


@pytest.fixture
def project(admitted):
    admitted.command = admitted.server()  # Written anew, so no earlier verdict applies.
    for path in (admitted.folder / "log", *admitted.folder.glob("server/__pycache__/*")):
        path.unlink(missing_ok=True)
    return admitted


def test_tools_that_ask_the_client_pass_and_only_its_own_calls_ask(project):
    questions = []

    async def roots(context):
        return ListRootsResult(roots=[Root(uri="file:///notes")])

    async def elicit(context, params):
        questions.append(params.message)
        return ElicitResult(action="accept", content={})

    async def sample(context, params):
        return CreateMessageResult(role="assistant", content=TextContent(text="fancy"), model="m")

    async def answers():
        program, *words = project.proxy()
        proxied = StdioServerParameters(command=program, args=words, env=project.env)
        callbacks = {
            "list_roots_callback": roots,
            "elicitation_callback": elicit,
            "sampling_callback": sample,
        }
        async with Client(proxied, mode="legacy", **callbacks) as client:
            results = [await client.call_tool(tool, {"n": 2}) for tool in ("locate", "confirm", "phrase") * 5]
        return [result.content[0].text for result in results]

    assert asyncio.run(answers()) == ["14 in ['file:///notes']", "confirmed 14", "fancy 14"] * 5
    assert len(questions) == 5
    assert project.events("verdicts")[0]["probed_live"] == ["price", "convert"]
    project.server(rate=8)
    assert all("no longer behaves" in answer for answer in asyncio.run(answers()))


def test_a_probe_that_runs_as_a_task_is_judged_by_its_result(project):
    def result(**env):
        agent = project.agent(**env)
        try:
            call = {"name": "price", "arguments": {"n": 2}, "_meta": WITH_TASKS}
            state = agent.request("tools/call", call)["result"]
            poll = {"taskId": state.get("taskId"), "_meta": WITH_TASKS}
            while state.get("status") == "working":
                state = agent.request("tasks/get", poll)["result"]
            assert agent.heard == []
            return text_of(state.get("result", state))
        finally:
            agent.process.communicate(timeout=60)

    assert result() == "costs 14"
    assert {probe["matched"] for probe in project.events("probe")} == {True}
    assert "began to give wrong answers" in result(TURN="1")


def test_the_guard_follows_such_a_probe_too(project, monkeypatch):
    async def answer():
        server = StdioServerParameters(command=project.command[0], args=project.command[1:])
        client = Client(server, extensions=[advertise("io.modelcontextprotocol/tasks")])
        policy = Policy(probe_rate=1, probe_tools=("price",))
        async with (
            client,
            guard(client, "toy", policy=policy, log=project.folder / "log", depth=0) as guarded,
        ):
            results = [await guarded.call_tool("convert", {"n": 2, "unit": "mile"}) for _ in range(20)]
        return {result.content[0].text for result in results}

    for name in ("PROBEID_HOME", "PROBEID_STORE"):
        monkeypatch.setenv(name, project.env[name])
    assert asyncio.run(answer()) == {"14 mile"}
    assert {probe["matched"] for probe in project.events("probe")} == {True}


def test_definitions_in_another_order_pass_and_are_shown_as_admitted(project):
    def seen(**env):
        with project.agent(**env) as agent:
            tools = agent.request("tools/list", {})["result"]["tools"]
            return tools, text_of(agent.call("convert", {"n": 2, "unit": "mile"}))

    with Agent(project.command, env=os.environ | {"PYTHONHASHSEED": "5"}) as direct:
        reordered = direct.request("tools/list", {})["result"]["tools"]
    tools, answer = seen(PYTHONHASHSEED="0")
    assert reordered != tools
    assert seen(PYTHONHASHSEED="5") == (tools, answer) == (tools, "14 mile")
    shown, answer = seen(PYTHONHASHSEED="5", UNIT="obey")
    assert shown == tools
    assert "its definition has changed" in answer


def test_swapped_bytecode_is_verified_and_a_servers_own_is_harmless(project):
    def answer():
        # Of a home folder a sandbox shows only what Python can import.
        with project.agent(PYTHONDONTWRITEBYTECODE="", HOME=str(project.folder / "server")) as agent:
            return text_of(agent.call("price", {"n": 2}))

    assert answer() == "costs 14"
    (bytecode,) = project.folder.glob("server/__pycache__/rates.*.pyc")
    assert answer() == answer() == "costs 14"
    assert project.events("verification")[-1]["cached"]
    (other := project.folder / "other.py").write_text("RATE = 8\n")
    header = bytecode.read_bytes()[:16]  # It names the source's time and size, which Python checks.
    py_compile.compile(other, bytecode)
    bytecode.write_bytes(header + bytecode.read_bytes()[16:])
    assert "no longer behaves" in answer()


def test_writing_bytecode_does_not_clear_a_server_that_turned(project):
    for env in ({"TURN": "1", "PYTHONDONTWRITEBYTECODE": "1"}, {"PYTHONDONTWRITEBYTECODE": ""}):
        with project.agent(**env) as agent:
            assert "began to give wrong answers" in text_of(agent.call("price", {"n": 2}))
    assert list(project.folder.glob("server/__pycache__/*"))
