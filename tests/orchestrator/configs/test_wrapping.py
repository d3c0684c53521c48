import json
import re
import stat
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from probeid.errors import CouldNotRunError
from probeid_orchestrator.cli import probeid
from probeid_orchestrator.configs import read_config
from probeid_orchestrator.configs.syntax.formats import parse_document
from probeid_orchestrator.configs.wrap.editing import EditableConfig
from probeid_orchestrator.text_files import decode, read_text
from tests.support.client_configs import SPELLINGS, TOKEN, URL, clients, save, with_servers
from tests.support.command import PROBEID

CLIENTS = clients(["npx", "-y", "some-server", "--", "grüß // dich"])


def spellings(place):
    """YAML is slow to edit, and encodings are the same for every format."""
    slow = place.endswith(".yaml")
    return {name: spell for name, spell in SPELLINGS.items() if not slow or name in ("clean", "all at once")}


def run(*arguments, code=0):
    result = CliRunner().invoke(probeid, list(map(str, arguments)))
    assert result.exit_code == code, result.output
    return result.output


def launches(path):
    return [(server.name, server.error, server.built) for server in read_config(path)]


def servers(path):
    return json.loads(path.read_text())["mcpServers"]


def style_of(path):
    text = decode(raw := path.read_bytes(), path)
    return (
        json.detect_encoding(raw),
        raw[:2],
        set(re.findall(r"\r\n?|\n", text)) or {"\n"},
        text.count("note"),
        text.count("Mine"),
    )


@pytest.mark.parametrize("client", CLIENTS)
def test_there_and_back_in_every_spelling(tmp_path, client):
    place, text = CLIENTS[client]
    for spelling, spell in spellings(place).items():
        path = save(tmp_path / spelling, place, spell(text))
        before, style, document = launches(path), style_of(path), parse_document(path, read_text(path))

        run("wrap", "--config", path)
        assert len(re.findall(r"\bproxy\b", read_text(path))) == 2
        assert (launches(path), style_of(path)) == (before, style), spelling
        assert path.with_name(f"{path.name}.bak").read_bytes() == spell(text)
        assert "nothing to change" in run("wrap", "--config", path)

        run("unwrap", "--config", path)
        assert (parse_document(path, read_text(path)), style_of(path)) == (document, style), spelling


@pytest.mark.parametrize("client", CLIENTS)
def test_a_command_entry_comes_back_byte_for_byte(tmp_path, client):
    place, text = CLIENTS[client]
    for spelling, spell in spellings(place).items():
        path = save(tmp_path / spelling, place, spell(text))
        run("wrap", "local", "--config", path)
        run("unwrap", "--config", path)
        # In TOML, a list on one line loses its trailing comma.
        if client != "codex" or spelling not in ("trailing commas", "all at once"):
            assert path.read_bytes() == spell(text), spelling


def test_what_the_client_will_start(tmp_path, monkeypatch):
    monkeypatch.delenv("PROBEID_HOME")
    local = {"command": "node server.js", "env": {"MODE": "${MY_MODE}"}, "timeout": 5}
    remote = {"type": "sse", "url": URL, "headers": {"X-Key": TOKEN}}
    path = with_servers(tmp_path, local=local, remote=remote, off=local | {"disabled": True})
    output = run("wrap", "--config", path, "--store", "banks", "--observe")
    assert "No bank" in output and TOKEN not in output

    start = ["--store", str(tmp_path / "banks"), "--observe"]
    written = servers(path)
    assert written["local"] == local | {
        "command": PROBEID,
        "args": ["proxy", "local", *start, "--inherit-env=MODE", "--", "node", "server.js"],
    }
    assert written["remote"]["type"] == "stdio"
    assert written["remote"]["args"] == [
        *("proxy", "remote", *start, "--url", URL, "--header-from=X-Key=PROBEID_HEADER_X_KEY")
    ]
    assert written["off"] == local | {"disabled": True}


def test_edits_made_while_wrapped_are_kept(tmp_path):
    path = with_servers(
        tmp_path, a={"command": "a", "args": ["1.0"]}, b={"url": URL, "headers": {"K": TOKEN}}
    )
    run("wrap", "--config", path)
    path.write_text(path.read_text().replace('"1.0"', '"2.0"').replace(TOKEN, "rotated"))
    run("unwrap", "--config", path)
    assert servers(path) == {
        "a": {"command": "a", "args": ["2.0"]},
        "b": {"url": URL, "headers": {"K": "rotated"}},
    }


def test_a_dry_run_writes_nothing_and_shows_no_credential(tmp_path):
    path = with_servers(tmp_path, "x/mcp.json", one={"command": "server", "args": ["--token", TOKEN]})
    before = path.read_bytes()
    output = run("wrap", "--config", path, "--dry-run")
    assert "proxy one --store" in output and TOKEN not in output
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: before}


def test_a_link_stays_a_link_and_no_backup_is_overwritten(tmp_path):
    real = with_servers(tmp_path, "dotfiles/mcp.json", one={"command": "server"})
    real.chmod(0o640)
    original = real.read_bytes()
    (link := tmp_path / "mcp.json").symlink_to(real)
    run("wrap", "--config", link)
    run("unwrap", "--config", link)
    assert link.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o640
    assert real.read_bytes() == original == (tmp_path / "mcp.json.bak").read_bytes()
    assert stat.S_IMODE((tmp_path / "mcp.json.1.bak").stat().st_mode) == 0o600


def test_a_file_that_its_client_saved_meanwhile_is_not_overwritten(tmp_path):
    path = with_servers(tmp_path, "x/mcp.json", one={"command": "server"})
    config = EditableConfig(path)
    path.write_text("{}")
    with pytest.raises(CouldNotRunError, match="changed meanwhile"):
        config.save(b"edited")
    assert {file: file.read_text() for file in path.parent.iterdir()} == {path: "{}"}


def test_a_bad_entry_is_left_and_the_rest_is_wrapped(tmp_path):
    path = with_servers(tmp_path, bad={"url": URL, "headersHelper": "sign-in"}, good={"command": "server"})
    assert "bad is left as it is" in run("wrap", "--config", path, code=2)
    assert [entry.get("command") for entry in servers(path).values()] == [None, PROBEID]


def test_an_unknown_name_changes_nothing(tmp_path):
    path = with_servers(tmp_path, one={"command": "server"})
    assert "no server named 'two'" in run("wrap", "one", "two", "--config", path, code=2)
    assert servers(path) == {"one": {"command": "server"}}


def test_files_that_were_found_are_edited_only_on_a_yes():
    path = with_servers(Path.home(), ".cursor/mcp.json", one={"command": "server"})
    assert "--yes" in run("wrap", code=2)
    assert servers(path)["one"]["command"] == "server"
    run("wrap", "--yes")
    assert servers(path)["one"]["command"] == PROBEID


def test_the_servers_python_path_does_not_reach_the_proxy(tmp_path):
    path = with_servers(tmp_path, one={"command": "server", "env": {"PYTHONPATH": str(tmp_path)}})
    before = launches(path)
    run("wrap", "--config", path)
    assert [servers(path)["one"]["command"], servers(path)["one"]["args"][0]] == [sys.executable, "-E"]
    assert launches(path) == before


def test_another_program_of_our_name_is_not_looked_through(tmp_path):
    (other := save(tmp_path, "bin/probeid", "#!/bin/sh\n")).chmod(0o755)
    path = with_servers(tmp_path, one={"command": str(other), "args": ["proxy", "one", "--", "server"]})
    assert "is not this ProbeID" in str(read_config(path)[0].error)
    run("wrap", "--config", path)
    assert read_config(path)[0].built.launch.command == ("server",)


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers = { one = { command = "a" }, two = { url = "https://example.invalid" } }\n',
        'mcp_servers.one.command = "a"\nmcp_servers.two.url = "https://example.invalid" # note\n',
        '[mcp_servers.one]\ncommand = "a"\n[other]\n[mcp_servers.one.env]\nA = "1" # note\n',
        '[mcp_servers.one]\ncommand = "a"\nargs = [\n  # note\n  "b", # note\n]\n',
        '[mcp_servers.two]\nurl = "https://example.invalid"\n[mcp_servers.two.http_headers] # note\n'
        '# note\nA = "1" # note\n[mcp_servers.two.env_http_headers]\nB = "MY_TOKEN"\n',
    ],
)
def test_other_layouts_of_toml(tmp_path, text):
    path = save(tmp_path, "config.toml", text)
    before = launches(path)
    run("wrap", "--config", path)
    assert '"proxy"' in path.read_text() and launches(path) == before
    run("unwrap", "--config", path)
    assert parse_document(path, path.read_text()) == parse_document(path, text)
    assert path.read_text().count("# note") == text.count("# note")
