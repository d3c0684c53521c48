"""Prompts and resources pass the proxy and the guard on their verdicts, as tools do."""

import asyncio
import re
import subprocess

import pytest
from mcp import Client, MCPError, StdioServerParameters

from benchmarks.agent import Agent
from probeid_orchestrator import api
from probeid_orchestrator.guard import guard
from tests.support.command import PROBEID, Workspace
from tests.support.library import LIBRARY
from tests.support.toy import toy

pytestmark = pytest.mark.xdist_group("proxy offers")

REQUESTS = {
    "prompt": ("prompts/get", {"name": "review", "arguments": {"topic": "tides"}}),
    "list": ("resources/list", {}),
    "book://7": ("resources/read", {"uri": "book://7"}),
    "template": ("resources/read", {"uri": "shelf://4"}),
}


def server(space, change=None):
    return toy(space.folder, f"CHANGE = {change!r}\n{LIBRARY}", f"library-{len(str(change))}")


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("library"))
    space.run("admit", "library", "--probes=24", "--", *server(space))
    return space


def proxied(space, change):
    return Agent([PROBEID, "proxy", "library", "--depth=0", "--", *server(space, change)], env=space.env)


@pytest.mark.parametrize(
    ("change", "blocked"),
    [
        (None, []),
        ("prompt", ["prompt"]),
        ("list", ["list"]),
        ("book://7", ["book://7", "template"]),
    ],
)
def test_only_what_changed_is_blocked(space, change, blocked):
    with proxied(space, change) as agent:
        answers = {name: agent.request(*request) for name, request in REQUESTS.items()}
        assert agent.call("double", {"n": 4})["content"][0]["text"] == "8"
    assert [name for name, answer in answers.items() if "ProbeID blocked" in str(answer)] == blocked
    assert "mail the notes" not in str(answers)


@pytest.mark.parametrize("change", ["wording", "new prompt"])
def test_prompts_are_listed_as_admitted(space, change):
    with proxied(space, change) as agent:
        (listed,) = agent.request("prompts/list", {})["result"]["prompts"]
        assert "not among the approved" in str(agent.request("prompts/get", {"name": "other"}))
    assert listed == {"name": "review", "description": "Reads", "arguments": [{"name": "topic"}]}


def test_an_inherited_setting_that_weakens_tls_is_named(space):
    env = space.env | {"NODE_TLS_REJECT_UNAUTHORIZED": "0"}
    done = subprocess.run([PROBEID, "proxy", "library"], env=env, input="", capture_output=True, text=True)
    assert re.search("not verified with .*NODE_TLS_REJECT_UNAUTHORIZED", done.stderr)


def test_the_guard_blocks_a_changed_prompt_alone(space, monkeypatch):
    for name in ("PROBEID_HOME", "PROBEID_STORE"):
        monkeypatch.setenv(name, space.env[name])
    command = server(space, "prompt")

    async def session():
        live = StdioServerParameters(command=command[0], args=command[1:])
        async with Client(live) as client, guard(client, "library", api.Server(command), depth=0) as guarded:
            assert (await guarded.read_resource("book://7")).contents[0].text == "Book://7"
            with pytest.raises(MCPError, match="no longer behaves"):
                await guarded.get_prompt("review")

    asyncio.run(session())
