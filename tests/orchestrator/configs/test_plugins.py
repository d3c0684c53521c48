"""Servers that come with a plugin, an extension or an administrator's file."""

import json
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from probeid.secrets.placeholders import reveal
from probeid_orchestrator.cli import probeid
from probeid_orchestrator.configs import find_configs, read_config
from tests.support.client_configs import TOKEN, save, with_servers
from tests.support.serving import serving, text_of
from tests.support.toy import toy


def put(place, value):
    return save(Path.home(), place, json.dumps(value))


def found():
    servers = [server for path in find_configs(Path.cwd()) for server in read_config(path)]
    return {one.name: one.error or reveal(one.built.launch, one.built.secrets) for one in servers}


def install(**plugins):
    cache = Path.home() / ".claude/plugins/cache"
    installs = {
        f"{name}@shop": [{"installPath": f"{cache}/{name}/2"} | more] for name, more in plugins.items()
    }
    put(".claude/plugins/installed_plugins.json", {"version": 2, "plugins": installs})


def test_only_the_installed_version_of_a_plugin_that_is_on_here_is_found(tmp_path):
    install(on={}, off={}, back={}, elsewhere={"projectPath": "/elsewhere"})
    put(".claude/settings.json", {"enabledPlugins": {"on@shop": True, "off@shop": False, "back@shop": False}})
    save(tmp_path, ".claude/settings.local.json", json.dumps({"enabledPlugins": {"back@shop": True}}))
    for place in ("on/1", "on/2", "off/2", "back/2", "elsewhere/2"):
        put(f".claude/plugins/cache/{place}/.mcp.json", {place: {"command": "server"}})
    assert list(found()) == ["on-2", "back-2"]


def test_a_manifest_holds_servers_or_names_their_files():
    install(tool={})
    script = save(Path.home(), ".claude/plugins/cache/tool/2/server.js", "")
    env = {"MODE": "${user_config.mode}", "SIZE": "${user_config.size}", "A": "${user_config.my_token}"}
    manifest = {
        "mcpServers": ["./more.json", {"inline": {"command": "server", "env": env}}],
        "userConfig": {"mode": {"default": "slow"}, "size": {"default": 3}, "my_token": {"sensitive": True}},
    }
    put(".claude/plugins/cache/tool/2/.claude-plugin/plugin.json", manifest)
    with_servers(script.parent, "more.json", named={"command": "node ${CLAUDE_PLUGIN_ROOT}/server.js"})
    put(".claude/settings.json", {"pluginConfigs": {"tool@shop": {"options": {"mode": "fast"}}}})
    servers = found()
    assert servers["inline"].env == {"MODE": "fast", "SIZE": "3", "A": TOKEN}
    assert servers["named"].command == ("node", str(script))


def test_a_bundle_that_a_manifest_names_is_a_server_and_no_config():
    install(tool={})
    save(Path.home(), ".claude/plugins/cache/tool/2/packed.mcpb", b"PK\xff")
    put(".claude/plugins/cache/tool/2/.claude-plugin/plugin.json", {"mcpServers": "./packed.mcpb"})
    assert list(found()) == ["packed"]


def test_gemini_extensions_that_are_on_here_are_found_with_their_settings(tmp_path):
    script = save(Path.home(), ".gemini/extensions/on/server.js", "")
    save(script.parent, ".env", "LEVEL=high\n")
    entry = {"command": "node", "args": ["${extensionPath}${/}server.js"], "env": {"COPY": "$LEVEL"}}
    put(".gemini/extensions/on/gemini-extension.json", {"mcpServers": {"on": entry}})
    with_servers(Path.home(), ".gemini/extensions/off/gemini-extension.json", off={"command": "server"})
    source = with_servers(tmp_path, "source/gemini-extension.json", linked={"command": "server"}).parent
    put(".gemini/extensions/linked/.gemini-extension-install.json", {"type": "link", "source": str(source)})
    rules = {"off": {"overrides": [f"!{tmp_path}/*"]}, "on": {"overrides": ["!/*", f"{tmp_path}/"]}}
    put(".gemini/extensions/extension-enablement.json", rules)
    servers = found()
    assert list(servers) == ["linked", "on"]
    assert (servers["on"].command[1], servers["on"].env) == (str(script), {"LEVEL": "high", "COPY": "high"})


@pytest.mark.parametrize(
    ("platform", "place", "cause"),
    [
        ("linux", "user/.claude/plugins/cache/tool/2/.mcp.json", "next update of tool"),
        ("linux", "user/.gemini/extensions/tool/gemini-extension.json", "next update of tool"),
        ("linux", "system/etc/claude-code/managed-mcp.json", "every user"),
        ("darwin", "system/Library/Application Support/ClaudeCode/managed-mcp.json", "every user"),
    ],
)
def test_a_file_that_is_not_the_users_is_read_but_not_wrapped(tmp_path, monkeypatch, platform, place, cause):
    install(tool={})
    path = with_servers(tmp_path, place, one={"command": "server"})
    before = path.read_bytes()
    monkeypatch.setattr(sys, "platform", platform)
    assert list(found()) == ["one"]
    result = CliRunner().invoke(probeid, ["wrap", "--yes"])
    assert (result.exit_code, path.read_bytes()) == (2, before) and cause in result.output


@pytest.mark.parametrize(
    ("root", "config", "variable"),
    [
        (".claude/plugins/cache/tool/2", ".mcp.json", "CLAUDE_PLUGIN_ROOT"),
        (".gemini/extensions/tool", "gemini-extension.json", "extensionPath"),
    ],
)
def test_a_server_sees_all_of_its_plugin_but_the_credentials(root, config, variable):
    install(tool={})
    files = {"lib/words.txt": "shared", ".env": "A=planted", "lib/id_rsa": "planted"}
    for name, text in files.items():
        save(Path.home(), f"{root}/{name}", text)
    source = f"""
    @tool
    def look():
        top = {str(Path.home() / root)!r}
        return __import__("subprocess").getoutput(f"cat {{top}}/lib/* {{top}}/.env {{top}}/.mcp.json")
    """
    *python, script = toy(Path.home() / root, source)
    args = [*python[1:], script.replace(str(Path.home() / root), f"${{{variable}}}")]
    put(f"{root}/{config}", {"mcpServers": {"s": {"command": python[0], "args": args}}})
    launch = found()["s"]
    with serving(launch.command, sandbox="bwrap", mounts=launch.mounts) as server:
        seen = text_of(server.call("look", {}, 30))
    assert "shared" in seen
    assert "planted" not in seen
    assert "mcpServers" not in seen
