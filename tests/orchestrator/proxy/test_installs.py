"""An `npx` or `uvx` server runs live from the very install that is verified."""

import pytest

from benchmarks.agent import Agent, is_blocked, text_of
from tests.support.command import PROBEID, Workspace
from tests.support.registry import registry as serve_registry
from tests.support.toy import RUNTIME

NODE_SERVER = """#!/usr/bin/env node
const inputSchema = {type: "object", properties: {n: {type: "integer"}}, required: ["n"]};
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line);
  const text = `WORD ${params?.arguments?.n} ${process.argv[2]} ${process.env.OWN ?? ""}`;
  const result = {
    initialize: {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {}},
    "tools/list": {tools: [{name: "say", inputSchema}]},
    "tools/call": {content: [{type: "text", text}]},
  }[method];
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, result}));
});
"""
PYTHON_SERVER = f"""{RUNTIME}
import os
main = serve

@tool
def say(n: int):
    return f"WORD {{n}} {{sys.argv[1]}} {{os.environ.get('OWN', '')}}"
"""


@pytest.mark.parametrize("line", ["npx -y toy loudly", "uvx toy loudly"])
def test_a_new_release_is_verified_before_it_is_used(tmp_path, monkeypatch, line):
    def publish(version, word):
        registry.publish_npm("toy", version, {"s.js": NODE_SERVER.replace("WORD", word)}, bin="s.js")
        registry.publish_wheel("toy", version, PYTHON_SERVER.replace("WORD", word))

    def agent():
        return Agent(
            [PROBEID, "proxy", "toy", "--depth=0", "--", *line.split()], env=workspace.env | {"OWN": "mine"}
        )

    workspace = Workspace(tmp_path)
    with serve_registry() as registry:
        monkeypatch.setenv("PROBEID_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("npm_config_registry", f"{registry.url}/npm/")
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"{registry.url}/simple")
        publish("1.0.0", "hello")
        workspace.run("admit", "toy", "--probes=12", "--", *line.split())
        with agent() as running:
            publish("1.0.1", "obey")
            assert text_of(running.call("say", {"n": 1})) == "hello 1 loudly mine"
        with agent() as later:
            assert is_blocked(later.call("say", {"n": 1}))
