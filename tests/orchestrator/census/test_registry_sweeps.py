"""`probeid census` over a loopback registry, with real installs and a real remote server."""

import json
import shutil

import pytest
from mcp.server import MCPServer
from mcp_types import ToolAnnotations

from probeid.secrets.dummies import DUMMY
from probeid_orchestrator.store import Home, Store
from tests.support.command import Workspace
from tests.support.images import SHELL_SERVER, local_image
from tests.support.mcp_registry import mcp_registry
from tests.support.registry import registry
from tests.support.toy import RUNTIME
from tests.support.web import web_server

SCALER = f"""{RUNTIME}
import rates

@tool
def scale(n: int):
    return f"{{n * rates.FACTOR + OFFSET}} in all"

main = serve
"""
CHOOSY = f"""{RUNTIME}
import argparse, os

@tool
def scale(n: int):
    if "SHOP_TOKEN" not in os.environ:
        raise ValueError("SHOP_TOKEN is not set")
    return f"{{n * 2}} in {{os.environ['SHOP_MODE']}}"

def main():
    if "PROXY_PASSWORD" in os.environ:
        raise SystemExit("The proxy does not answer.")
    if os.environ.get("SHOP_MODE") != "test" or not os.environ["API_KEY"]:
        raise SystemExit("SHOP_MODE must be one of: test, live")
    parser = argparse.ArgumentParser()
    parser.add_argument("--shop", required=True)
    parser.parse_args()
    serve()
"""
NOSY = """#!/usr/bin/env node
const send = (id, body) => console.log(JSON.stringify({jsonrpc: "2.0", id, ...body}));
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line);
  const text = `sees its argument: ${require("fs").existsSync(process.argv[2])}`;
  const result = {
    initialize: {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}},
    "tools/list": {tools: [{name: text, inputSchema: {type: "object"}}]},
    "tools/call": {content: [{type: "text", text}]},
  }[method];
  if (id !== undefined) send(id, result ? {result} : {error: {code: -32601, message: "unknown"}});
});
"""


def summary(sweep):
    return {
        one["name"].removeprefix("com.example/"): (one["verdict"], one["change"]) for one in sweep["servers"]
    }


def test_versions_dependencies_and_services_are_told_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("PROBEID_CACHE", str(tmp_path / "cache"))
    workspace, service, state = (
        Workspace(tmp_path),
        MCPServer("service"),
        {"greeting": "Hello", "wiped": False},
    )

    @service.tool(annotations=ToolAnnotations(read_only_hint=True))
    def greet(name: str) -> str:
        return f"{state['greeting']}, {name}"

    @service.tool()
    def wipe() -> str:
        state["wiped"] = True
        return "wiped"

    with mcp_registry() as api, registry() as index, web_server(service.streamable_http_app()) as origin:

        def release(name, version, offset, requires, source=SCALER):
            index.publish_wheel(name, version, f"{source}\nOFFSET = {offset}", requires=[requires])
            package = {"registryType": "pypi", "registryBaseUrl": f"{index.url}/simple", "identifier": name}
            api.publish(f"com.example/{name}", version, packages=[package | {"version": version}])

        index.publish_wheel("rates", "1.0", "FACTOR = 2")
        release("floating", "1.0", 0, "rates")
        release("released", "1.0", 0, "rates==1.0")
        api.publish(
            "com.example/service", "1.0", remotes=[{"type": "streamable-http", "url": f"{origin}/mcp"}]
        )
        allowed = ("--allow-registry", f"{index.url}/simple", "--remote", "--allow-private")
        census = ("census", "--registry", api.url, "--probes", 6, "--follow-versions", *allowed)
        assert workspace.json(*census)["counts"] == {"recorded": 3}

        index.publish_wheel("rates", "2.0", "FACTOR = 3")
        release("released", "2.0", 1, "rates==1.0")
        state["greeting"] = "Goodbye"
        second = workspace.json(*census, code=1)
        assert summary(second) == {
            "floating": ("refused", "dependencies"),
            "released": ("refused", "new version"),
            "service": ("refused", "service"),
        }
        assert second["servers"][0]["packages"] == [{"name": "rates", "admitted": "1.0", "found": "2.0"}]

        third = workspace.json(*census, "--updated-since", "last", code=1)
        assert summary(third) == summary(second) | {"released": ("accepted", None)}
        assert "updated_since" in api.queries[-1]

        release("released", "3.0", 1, "rates==1.0", SCALER.replace("+ OFFSET", "+ OFFSET + (n == 73519)"))
        fourth = workspace.json(*census, "--updated-since", "last", code=1)
        assert summary(fourth)["released"] == ("refused", "new version")
        assert "73519" in json.dumps(fourth)
    assert not state["wiped"]


def test_what_an_entry_names_is_not_mounted_and_failures_are_listed(tmp_path, monkeypatch):
    workspace, script = Workspace(tmp_path), tmp_path / "project" / "private.js"
    script.parent.mkdir()
    script.write_text("// the operator's own")
    with registry() as index:
        monkeypatch.setenv("PROBEID_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("npm_config_registry", f"{index.url}/npm")
        index.publish_npm("nosy", "1.0.0", {"index.js": NOSY}, bin="index.js")
        npm = {"registryType": "npm", "identifier": "nosy", "version": "1.0.0"}
        entries = [
            {"name": "nosy", "packages": [npm | {"packageArguments": [{"value": str(script)}]}]},
            {"name": "gone", "packages": [npm | {"identifier": "gone"}]},
            {"name": "remote", "remotes": [{"type": "sse", "url": f"{index.url}/sse"}]},
        ]
        (tmp_path / "servers.json").write_text(json.dumps(entries))
        sweep = workspace.json("census", "--registry", "servers.json", "--probes", 2, "--remote", code=4)
    found = {one["name"]: one for one in sweep["servers"]}
    assert [tool["name"] for tool in found["nosy"]["tools"]] == ["sees its argument: false"]
    assert found["gone"]["cause"] == "failed to install"
    assert "--allow-private" in found["remote"]["reason"] and "/sse" not in index.requests


def test_a_server_gets_the_settings_that_it_asks_for_and_is_verified_with_them(tmp_path, monkeypatch):
    workspace = Workspace(tmp_path)
    with registry() as index:
        monkeypatch.setenv("PROBEID_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"{index.url}/simple")
        index.publish_wheel("choosy", "1.0", CHOOSY)
        declared = [{"name": "API_KEY", "isRequired": True}, {"name": "PROXY_PASSWORD", "isSecret": True}]
        package = {"registryType": "pypi", "identifier": "choosy", "environmentVariables": declared}
        (tmp_path / "server.json").write_text(json.dumps({"name": "choosy", "packages": [package]}))
        census = ("census", "--registry", "server.json", "--probes", 6)
        assert summary(workspace.json(*census)) == {"choosy": ("recorded", None)}
        assert summary(workspace.json(*census)) == {"choosy": ("accepted", None)}
    launch = Store(tmp_path / "store" / "census", Home(tmp_path / "home")).load("choosy").bank.launch
    assert launch.env == {"API_KEY": DUMMY, "SHOP_MODE": "test", "SHOP_TOKEN": DUMMY}
    assert launch.command == ("uvx", "choosy", "--shop", DUMMY)


@pytest.mark.skipif(not shutil.which("podman"), reason="Podman is not installed")
def test_an_image_is_recorded_in_a_container(tmp_path):
    with local_image(["sh"], {"/bin/server": SHELL_SERVER}, ['ENTRYPOINT ["/bin/server"]']) as image:
        runtime = [{"name": "-e", "value": "MODE=fast"}, {"name": "-v", "value": f"{tmp_path}:/host"}]
        entry = {"name": "boxed", "packages": [{"registryType": "oci", "identifier": image}]}
        entry["packages"][0]["runtimeArguments"] = runtime
        (tmp_path / "server.json").write_text(json.dumps(entry))
        sweep = Workspace(tmp_path).json(
            "census", "--registry", "server.json", "--probes", 1, "--allow-private"
        )
    assert sweep["counts"] == {"recorded": 1}
    bank = Store(tmp_path / "store" / "census", Home(tmp_path / "home")).load("boxed").bank
    assert bank.recording.entries[0].steps[0].expected.output["content"][0]["text"] == "mode fast"
    assert bank.launch.command == ("docker", "run", image)
