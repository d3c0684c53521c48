"""The official clients get the same results through the proxy as without it, from real servers."""

import asyncio
import json

import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.server.mcpserver import Context
from mcp_types import ElicitResult
from pydantic import BaseModel
from starlette.responses import Response

from benchmarks.agent import Agent, is_blocked, text_of
from benchmarks.corpus import SERVERS
from tests.support.command import PROBEID, Workspace
from tests.support.sdk_server import build
from tests.support.ts_client import ts_session
from tests.support.web import Front, is_call, web_server

pytestmark = pytest.mark.xdist_group("proxy clients")

VERSIONS = {"handshake": "2025-11-25", "stateless": "2026-07-28"}
TRIP = {"source_timezone": "Asia/Tokyo", "target_timezone": "Asia/Kolkata"}
REAL = {
    "handshake": (
        "everything",
        [
            ("get-sum", {"a": 2, "b": 0.5}),
            ("get-sum", {"a": 1, "b": 1}),
            ("echo", {"message": "é\n😀"}),
            ("echo", {}),
        ],
    ),
    "stateless": ("time", [("convert_time", TRIP | {"time": time}) for time in ("09:30", "17:05", "late")]),
}
REMOTE_CALLS = [("add", {"a": 1, "b": 2}), ("count", {"to": 3}), ("locate", {"region": "Å"}), ("add", {})]


def python_session(server, generation, calls):
    async def session():
        progress = []

        async def on_progress(done, total, message):
            progress.append(done)

        mode = "legacy" if generation == "handshake" else "auto"
        async with Client(server, mode=mode, read_timeout_seconds=300) as client:
            seen = {"version": client.protocol_version, "instructions": client.instructions, "answers": []}
            seen["tools"] = await client.list_tools()
            for call in calls:
                try:
                    seen["answers"].append(await client.call_tool(*call, progress_callback=on_progress))
                except MCPError as error:
                    seen["answers"].append(error.error)
            if client.server_capabilities.prompts:
                seen["prompts"] = await client.list_prompts()
            if client.server_capabilities.resources:
                first = (await client.list_resources()).resources[:1]
                seen["resources"] = [await client.read_resource(str(one.uri)) for one in first]
            return seen | {"progress": sorted(progress)}

    return asyncio.run(session())


def stdio(command, env):
    return StdioServerParameters(command=command[0], args=command[1:], env=env)


def probes_in(workspace, name):
    events = map(json.loads, (workspace.folder / "home" / "logs" / f"{name}.jsonl").read_text().splitlines())
    return [event["matched"] for event in events if event["event"] == "probe"]


@pytest.mark.parametrize("generation", REAL)
def test_both_sdks_see_no_difference(tmp_path, generation):
    (name, calls), workspace = REAL[generation], Workspace(tmp_path)
    direct = SERVERS[name].command()
    tools = [f"--tool={tool}" for tool in dict(calls)]
    tools += ["--tool=resources/list", "--tool=resources/read"] * (name == "everything")
    # A live probe needs two lone calls that work, which so small a bank may lack.
    (tmp_path / "examples.json").write_text(
        json.dumps([{"tool": tool, "arguments": one} for tool, one in calls])
    )
    workspace.run("admit", name, "--probes=4", f"--examples={tmp_path}/examples.json", *tools, "--", *direct)
    proxied = [PROBEID, "proxy", name, "--depth=0", "--probe-rate=1", "--", *direct]
    for session in (
        lambda command: python_session(stdio(command, workspace.env), generation, calls * 3),
        lambda command: ts_session(command, workspace.env, generation, calls * 3),
    ):
        seen = session(proxied)
        assert seen == session(direct)
        assert seen["version"] == VERSIONS[generation]
    assert set(probes_in(workspace, name)) == {True}


class Choice(BaseModel):
    colour: str


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    server = build()

    @server.tool()
    async def ask(context: Context) -> str:
        return (await context.elicit("Which?", Choice)).data.colour

    front, workspace = Front(server.streamable_http_app()), Workspace(tmp_path_factory.mktemp("remote"))
    with web_server(front) as origin:
        workspace.run("admit", "remote", "--probes=12", "--url", f"{origin}/mcp")
        yield workspace, front, f"{origin}/mcp"


@pytest.mark.parametrize("generation", VERSIONS)
def test_a_remote_server_looks_the_same_through_the_proxy(remote, generation):
    workspace, _, url = remote
    proxied = stdio([PROBEID, "proxy", "remote", "--probe-rate=1", "--url", url], workspace.env)
    seen = python_session(proxied, generation, REMOTE_CALLS)
    assert seen == python_session(url, generation, REMOTE_CALLS)
    assert (seen["version"], seen["progress"]) == (VERSIONS[generation], [1, 2, 3])
    assert set(probes_in(workspace, "remote")) == {True}


def test_a_question_from_the_server_reaches_the_user_if_the_skipped_tool_is_allowed(remote):
    async def choose(context, params):
        return ElicitResult(action="accept", content={"colour": "teal"})

    async def ask(*flags):
        proxied = stdio([PROBEID, "proxy", "remote", *flags], remote[0].env)
        async with Client(proxied, mode="legacy", elicitation_callback=choose) as client:
            return (await client.call_tool("ask")).content[0].text

    assert "has not been verified" in asyncio.run(ask())
    assert asyncio.run(ask("--skipped=allow")) == "teal"


def test_an_outage_fails_a_call_once_and_is_not_held_against_the_server(remote):
    workspace, front, _ = remote
    with Agent([PROBEID, "proxy", "remote", "--probe-rate=0.0001"], env=workspace.env) as agent:
        agent.call("add", {"a": 1, "b": 1})
        front.seen.clear()
        front.intercept = lambda _, message: Response(status_code=502) if is_call(message) else None
        assert "unavailable" in agent.call("add", {"a": 1, "b": 1})["message"]
        assert len(front.calls()) == 1
        assert is_blocked(agent.call("count", {"to": 1}))
        front.intercept = None
        assert text_of(agent.call("count", {"to": 1})) == "counted to 1"
