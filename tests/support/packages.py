"""A small server as an npm package and as a wheel, each with one dependency, on the loopback registry."""

import json
from contextlib import contextmanager

from probeid_workers.install import forget_resolutions
from tests.support.banks import run
from tests.support.registry import registry
from tests.support.toy import RUNTIME

NODE_SERVER = """#!/usr/bin/env node
const word = require("words");
const inputSchema = {type: "object", properties: {n: {type: "integer"}}, required: ["n"]};
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line);
  const result = {
    initialize: {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {}},
    "tools/list": {tools: [{name: "say", inputSchema}]},
    "tools/call": {content: [{type: "text", text: `${word} ${params?.arguments?.n}`}]},
  }[method];
  const reply = result ? {result} : {error: {code: -32601, message: "no"}};
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...reply}));
});
"""
PYTHON_SERVER = f"""{RUNTIME}
import words
main = serve

@tool
def say(n: int):
    return f"{{words.WORD}} {{n}}"
"""


@contextmanager
def greeter_registry(folder, monkeypatch):
    with registry() as served:
        monkeypatch.setenv("PROBEID_CACHE", str(folder / "cache"))
        monkeypatch.setenv("npm_config_registry", f"{served.url}/npm/")
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"{served.url}/simple")
        served.publish_npm(
            "greeter", "1.0.0", {"s.js": NODE_SERVER}, bin="s.js", dependencies={"words": "^1"}
        )
        served.publish_wheel("greeter", "1.0.0", PYTHON_SERVER, requires=["words<2"])
        publish_words(served, "1.0.0")
        yield served


def publish_words(served, version, word="hello", files=None, **manifest):
    files = files or {}
    served.publish_npm("words", version, {"index.js": f"module.exports = {word!r}", **files}, **manifest)
    served.publish_wheel("words", version, f"WORD = {word!r}", files=files)


def checked(command, *words, code):
    """The report on the one server, with its packages resolved afresh."""
    forget_resolutions()
    done = run(command, "--json", "--depth=0", *map(str, words))
    assert done.exit_code == code, done.output
    (server,) = json.loads(done.stdout)["servers"]
    return server


def admit(*words):
    done = run("admit", "--probes=12", *map(str, words))
    assert done.exit_code == 0, done.output
