"""One local and one remote server, as each client's config spells them and as people save those files."""

import json
import os
import re

from probeid_orchestrator.configs import places, wsl

URL = "https://mcp.example.invalid/mcp"
TOKEN = "planted-0123456789"
VARIABLES = {"MY_TOKEN": TOKEN, "MY_MODE": "fast", "API_KEY": TOKEN}


def move_in(folder, monkeypatch):
    """Makes `folder` the project, with a user of its own: no test finds the configs of whoever runs it."""
    (folder / "user").mkdir()
    monkeypatch.setenv("HOME", str(folder / "user"))
    for name in list(os.environ):
        if re.fullmatch(
            r"XDG_CONFIG_HOME|USERPROFILE|WSL.*|(CLAUDE|CLINE|CODEX|CONTINUE|COPILOT|GEMINI|OPENCODE)_.*",
            name,
        ):
            monkeypatch.delenv(name)
    monkeypatch.setattr(places, "SYSTEM_ROOT", folder / "system")
    monkeypatch.setattr(wsl, "WSL_SETTINGS", folder / "user" / "wsl.conf")
    wsl.WSL_SETTINGS.write_text(f'[automount]\nroot = "{folder}/mnt/"\n')
    for name, value in VARIABLES.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(folder)


def clients(command):
    """By client: the file's place in a project or home folder, and its text."""
    program, *arguments = command

    def local(key=TOKEN, mode="fast"):
        return {"command": program, "args": arguments, "env": {"API_KEY": key, "MODE": mode}}

    def remote(url_key="url", token=TOKEN):
        return {url_key: URL, "headers": {"Authorization": f"Bearer {token}"}}

    def both(local, remote):
        return {"local": local, "remote": remote}

    stdio, http = {"type": "stdio"}, {"type": "http"}
    editor = both(
        stdio | local("${input:my-token}", "${env:MY_MODE}"), http | remote(token="${input:my-token}")
    )
    vscode = {"inputs": [{"type": "promptString", "id": "my-token", "password": True}], "servers": editor}
    code = both(stdio | local("${MY_TOKEN}", "${UNSET_MODE:-fast}"), http | remote(token="${MY_TOKEN}"))
    old_zed = {"command": {"path": program, "args": arguments, "env": local()["env"]}, "settings": {}}
    opencode = both(
        {"type": "local", "command": command, "environment": local("{env:MY_TOKEN}")["env"], "enabled": True},
        {"type": "remote"} | remote(token="{env:MY_TOKEN}") | {"oauth": False},
    )
    cline = both(
        {"transport": stdio | local("${env:MY_TOKEN}"), "disabled": False},
        {"timeout": 60, "transport": {"type": "streamableHttp"} | remote()},
    )
    documents = {
        "claude desktop": (
            ".config/Claude/claude_desktop_config.json",
            {"mcpServers": both(local(), remote())},
        ),
        "claude code": (".mcp.json", {"mcpServers": code}),
        "claude code, per project": (
            ".claude.json",
            {"numStartups": 3, "projects": {"/": {"mcpServers": code}}},
        ),
        "cursor": (
            ".cursor/mcp.json",
            {"mcpServers": both(local("${env:MY_TOKEN}"), remote(token="${env:MY_TOKEN}"))},
        ),
        "vs code": (".vscode/mcp.json", vscode),
        "vs code, settings": (".vscode/settings.json", {"editor.tabSize": 2, "mcp": vscode}),
        "copilot": (
            ".copilot/mcp-config.json",
            {"mcpServers": both({"type": "local"} | local(), http | remote())},
        ),
        "windsurf": (
            ".codeium/windsurf/mcp_config.json",
            {"mcpServers": both(local() | {"disabled": False}, remote("serverUrl"))},
        ),
        "gemini": (
            ".gemini/settings.json",
            {
                "mcpServers": both(
                    local("$MY_TOKEN", "$MY_MODE"), remote("httpUrl", "$MY_TOKEN") | {"timeout": 5}
                )
            },
        ),
        "zed": (".config/zed/settings.json", {"theme": "One", "context_servers": both(local(), remote())}),
        "zed, older": (".zed/settings.json", {"context_servers": both(old_zed, remote())}),
        "opencode": ("opencode.json", {"$schema": "config.json", "mcp": opencode}),
        "kiro": (
            ".kiro/settings/mcp.json",
            {"mcpServers": {"local": local("${MY_TOKEN}")}, "powers": {"mcpServers": {"remote": remote()}}},
        ),
        "amazon q": (
            ".aws/amazonq/cli-agents/mine.json",
            {
                "name": "mine",
                "mcpServers": both(local("${env:MY_TOKEN}"), http | remote() | {"oauthScopes": []}),
            },
        ),
        "cline": (".cline/data/settings/cline_mcp_settings.json", {"mcpServers": cline}),
    }
    codex = f"""model = "any"

[mcp_servers.local]
command = {json.dumps(program)}
args = {json.dumps(arguments)}
env_vars = ["API_KEY"]

[mcp_servers.local.env]
MODE = "fast"

[mcp_servers.remote]
url = "{URL}"
bearer_token_env_var = "MY_TOKEN"
"""
    listed = "".join(f"\n    - {json.dumps(word, ensure_ascii=False)}" for word in arguments)
    goose = f"""GOOSE_MODEL: any
extensions:
  developer:
    enabled: true
    type: builtin
  local:
    args:{listed}
    cmd: {program}
    enabled: true
    env_keys:
    - API_KEY
    envs:
      MODE: fast
    timeout: 300
    type: stdio
  remote:
    enabled: true
    env_keys: []
    envs: {{}}
    headers:
      Authorization: Bearer {TOKEN}
    type: streamable_http
    uri: {URL}
"""
    continues = f"""name: mine
mcpServers:
  - name: local
    command: '{program}'
    args: {json.dumps(arguments)}
    env:
      API_KEY: ${{{{ secrets.MY_TOKEN }}}}
      MODE: fast
  - url: {URL}
    name: remote
    type: streamable-http
    requestOptions:
      headers:
        Authorization: Bearer ${{{{ secrets.MY_TOKEN }}}}
"""
    texts = {name: (place, json.dumps(value, indent=2) + "\n") for name, (place, value) in documents.items()}
    return texts | {
        "codex": (".codex/config.toml", codex),
        "goose": (".config/goose/config.yaml", goose),
        "continue": (".continue/config.yaml", continues),
    }


def _commented(text):
    if not text.startswith("{"):
        return '# Mine: "a" [b]\n' + re.sub(r"(?m)(?<=.)$", " # note", text)
    return '// Mine: "a" {b}\n/* and\n more */\n' + re.sub(r"(?m)(?<=.)$", " // note", text)


def _trailing_commas(text):
    if not text.startswith("{"):
        return re.sub(r'"\]', '",]', text)
    return re.sub(r"(?<![\[{,])(\n\s*[\]}])", r",\1", text)


def _one_line(text):
    return json.dumps(json.loads(text)) if text.startswith("{") else text.rstrip()


SPELLINGS = {
    "clean": str.encode,
    "comments": lambda text: _commented(text).encode(),
    "trailing commas": lambda text: _trailing_commas(text).encode(),
    "one line": lambda text: _one_line(text).encode(),
    "tabs": lambda text: (text.replace("  ", "\t") if text.startswith("{") else text).encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16, big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "UTF-16, no mark": lambda text: text.encode("utf-16-le"),
    "all at once": lambda text: _commented(_trailing_commas(text)).replace("\n", "\r\n").encode("utf-16"),
}


def save(folder, place, content):
    path = folder / place
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def with_servers(folder, place="mcp.json", **servers):
    return save(folder, place, json.dumps({"mcpServers": servers}, indent=2))
