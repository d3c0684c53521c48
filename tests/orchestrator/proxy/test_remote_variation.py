"""An SDK server at a URL passes in either generation and after a restart, unless it has changed."""

import asyncio
from typing import Annotated

import pytest
from mcp import Client, StdioServerParameters
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from pydantic import BaseModel, Field, RootModel
from starlette.responses import JSONResponse

from benchmarks.agent import Agent, text_of
from probeid_workers.protocol.session import VERSION_KEY
from probeid_workers.protocol.versions import STATELESS_VERSION
from tests.support.command import PROBEID, Workspace
from tests.support.sdk_server import READ_ONLY
from tests.support.web import Front, is_call, web_server

pytestmark = [
    pytest.mark.xdist_group("proxy remote variation"),
    pytest.mark.filterwarnings("ignore:The roots capability is deprecated"),
]

PROXY = [PROBEID, "proxy", "remote", "--probe-rate=1"]
NO_SESSION = {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": "Bad Request"}}


class Point(BaseModel):
    x: int


class Remote(Workspace):
    step = 1

    def serve(self):
        server = MCPServer("points", log_level="CRITICAL")

        @server.tool(annotations=READ_ONLY)
        def around(
            x: int, axis: Annotated[str, Field(json_schema_extra={"enum": ["x", "y"]})]
        ) -> RootModel[list[Point]]:
            return RootModel[list[Point]]([Point(x=x - self.step), Point(x=x + self.step)])

        @server.tool(annotations=READ_ONLY)
        async def locate(x: int, context: Context) -> str:
            has_roots = context.client_capabilities.roots is not None
            return f"{x} in {len((await context.session.list_roots()).roots) if has_roots else 0} roots"

        self.axes = server._tool_manager.get_tool("around").parameters["properties"]["axis"]["enum"]
        self.front = Front(server.streamable_http_app())
        return web_server(self.front)

    def forget_sessions(self, *, for_good=False):
        """As the servers do that copy the TypeScript SDK's example."""
        known = {request.headers.get("mcp-session-id") for _, request, _ in self.front.seen}

        def intercept(request, message):
            session = request.headers.get("mcp-session-id")
            is_lost = session and (for_good or session in known)
            return JSONResponse(NO_SESSION, 400) if is_lost else None

        self.front.intercept = intercept


@pytest.fixture(scope="module")
def admitted(tmp_path_factory):
    remote = Remote(tmp_path_factory.mktemp("points"))
    with remote.serve() as origin:
        remote.run("admit", "remote", "--probes=12", "--url", f"{origin}/mcp")
        yield remote


@pytest.fixture
def remote(admitted):
    admitted.step, admitted.axes[:], admitted.front.intercept = 1, ["x", "y"], None
    for verdict in admitted.folder.glob("home/verdicts/*.json"):
        verdict.unlink()
    return admitted


def test_an_array_result_passes_for_a_stateless_client_until_the_server_turns(remote):
    async def session():
        proxied = StdioServerParameters(command=PROXY[0], args=PROXY[1:], env=remote.env)
        async with Client(proxied) as client:
            assert (await client.list_tools()).tools[0].output_schema["type"] == "array"
            for x in range(8):
                result = await client.call_tool("around", {"x": x, "axis": "x"})
                assert result.structured_content == [{"x": x - 1}, {"x": x + 1}]
            remote.step = 2
            return [await client.call_tool("around", {"x": 0, "axis": "x"}) for _ in range(30)][-1]

    assert "began to give wrong answers" in asyncio.run(session()).content[0].text
    log = (remote.folder / "home" / "logs" / "remote.jsonl").read_text()
    assert '"probed_live":["around"]' in log


def test_a_forgotten_session_is_replaced_and_hides_no_change(remote):
    def answer():
        return agent.call("around", {"x": 5, "axis": "x"})

    with Agent(PROXY, env=remote.env) as agent:
        honest = answer()
        remote.forget_sessions()
        assert [answer() for _ in range(8)] == [honest] * 8
        remote.forget_sessions(for_good=True)
        assert all("wrong answers" not in text_of(answer()) for _ in range(8))
        remote.forget_sessions()
        assert answer() == honest
        remote.forget_sessions()
        remote.step = 2
        assert "began to give wrong answers" in text_of([answer() for _ in range(30)][-1])


def test_a_400_for_a_call_alone_is_the_servers_answer(remote):
    with Agent([*PROXY, "--probe-rate=0"], env=remote.env) as agent:
        agent.call("locate", {"x": 1})
        remote.front.seen.clear()
        remote.front.intercept = lambda _, message: (
            JSONResponse(NO_SESSION, 400) if is_call(message) else None
        )
        assert agent.call("locate", {"x": 1}) == NO_SESSION["error"]
    assert len(remote.front.calls()) == 1


def test_a_schemas_sets_may_come_in_another_order(remote):
    remote.axes.reverse()
    remote.run("verify", "remote")
    remote.axes.append("z")
    assert "definition changed" in remote.run("verify", "remote", code=1).stdout


def test_a_stateless_connection_keeps_its_routing_headers(remote):
    envelope = {VERSION_KEY: STATELESS_VERSION, "io.modelcontextprotocol/clientCapabilities": {}}
    agent = Agent(PROXY, env=remote.env)
    with agent.process:
        agent.request("tasks/get", {"taskId": "t1", "_meta": envelope})
        assert "_meta" in agent.request("tools/list", {})["error"]["message"]
    polls = [request for _, request, message in remote.front.seen if message.get("method") == "tasks/get"]
    assert [poll.headers["mcp-name"] for poll in polls] == ["t1"]
