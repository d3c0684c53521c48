"""The line on which each server stands."""

import pytest

from probeid_orchestrator.configs import read_config
from tests.support.client_configs import save

FILES = {
    "mcp.json": (
        '// "b": {}\n{"b": 1, "mcpServers": {\n/* x\n*/ "a": {"url": "b"},\n\n"b":\n{"url": "a"},}}',
        {"a": 4, "b": 6},
    ),
    ".claude.json": (
        '{"projects": {\n"/": {"a": [],\n"mcpServers": {\n"a": {"command": "x"}}}}}',
        {"a": 4},
    ),
    "config.yaml": (
        "# name: b\nmcpServers:\n  - command: a\n    name: a\n\n  - {name: b, command: b}\n"
        "extensions:\n  c:\n    cmd: c\n",
        {"a": 3, "b": 6, "c": 8},
    ),
    "config.toml": (
        'note = """\n[mcp_servers.a]\n"""\n[mcp_servers]\nb = {url = "x"}\nc.args = [\n"]",\n]\n'
        'c.command = "x"\n[[other]]\na = 1\n[ mcp_servers."a".env ]\n[mcp_servers.a]\nenabled = false\n',
        {"b": 5, "c": 6, "a": 12},
    ),
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("name", FILES)
def test_each_server_has_its_line(tmp_path, name, ending):
    text, lines = FILES[name]
    config = save(tmp_path, name, text.replace("\n", ending))
    assert {server.name: server.line for server in read_config(config)} == lines
