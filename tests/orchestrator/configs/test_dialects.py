"""OpenCode, Goose, Continue and Cline, which each spell an entry in their own way."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from probeid.model.launch import Launch
from probeid.secrets.placeholders import reveal
from probeid_orchestrator.cli import probeid
from probeid_orchestrator.configs import find_configs, read_config
from probeid_orchestrator.configs.syntax.formats import parse_document
from tests.support.client_configs import TOKEN, URL, save
from tests.support.command import PROBEID


def launches(path):
    return {one.name: one.error or reveal(one.built.launch, one.built.secrets) for one in read_config(path)}


def run(command, path):
    return CliRunner().invoke(probeid, [command, "--config", str(path)])


def test_opencode_under_any_file_name(tmp_path):
    servers = {"t": {"type": "local", "command": ["npx", "-y", "package"]}, "of-the-firm": {"enabled": True}}
    path = save(tmp_path, "any.json", json.dumps({"mcp": servers}))
    assert launches(path) == {"t": Launch(("npx", "-y", "package"))}


def test_opencode_asks_for_a_sign_in_with_an_empty_object(tmp_path):
    servers = {"t": {"type": "remote", "url": URL, "oauth": {}}}
    assert launches(save(tmp_path, "opencode.json", json.dumps({"mcp": servers})))["t"].oauth


@pytest.mark.parametrize("name", ["config.yaml", "a.YML", "config.yaml.bak"])
def test_a_list_in_yaml_keeps_the_spelling_of_its_values(tmp_path, name):
    text = "mcpServers:\n  - name: t\n    command: npx\n    args: [-y, package, 1.10, 010, no, 2026-01-02]\n"
    command = ("npx", "-y", "package", "1.10", "010", "no", "2026-01-02")
    assert launches(save(tmp_path, name, text)) == {"t": Launch(command)}


def test_what_opencode_reads_from_a_file_is_secret(tmp_path):
    save(tmp_path, "app/mode.txt", "plain\r\n")
    entry = {"type": "local", "command": ["server"], "environment": {"MODE": "{file:./mode.txt}"}}
    path = save(tmp_path, "app/opencode.jsonc", json.dumps({"mcp": {"t": entry}}))
    assert "plain" not in repr(read_config(path)[0].built.launch)
    assert launches(path)["t"].env == {"MODE": "plain"}


def test_continue_finds_secrets_in_its_env_files_and_paths_in_its_project(tmp_path):
    script = save(tmp_path, "app/server.js", "")
    save(tmp_path, "app/.env", "A=project\nB=project\n")
    save(Path.home(), ".continue/.env", "A=own\n")
    env = {"A": "${{ secrets.A }}", "B": "${{secrets.B}}", "C": "${{ secrets.MY_TOKEN }}"}
    entry = {"command": "node", "args": ["server.js"], "env": env}
    path = save(tmp_path, "app/.continue/mcpServers/team/one.json", json.dumps(entry))
    assert find_configs(tmp_path / "app") == [path]
    launch = launches(path)["one"]
    assert (launch.command, launch.env) == (("node", str(script)), {"A": "own", "B": "project", "C": TOKEN})


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "opencode.json",
            json.dumps({"mcp": {"t": {"type": "remote", "url": URL}}}),
            lambda document: (
                (document["mcp"]["t"]["type"], document["mcp"]["t"]["command"][0]) == ("local", PROBEID)
            ),
        ),
        (
            "goose.yaml",
            f"extensions:\n  t:\n    type: streamable_http\n    uri: {URL}\n",
            lambda document: document["extensions"]["t"].keys() == {"type", "cmd", "args", "envs"},
        ),
        (
            "cline.json",
            json.dumps({"mcpServers": {"t": {"transport": {"type": "sse", "url": URL}}}}),
            lambda document: (
                document["mcpServers"]["t"]["transport"].keys() == {"type", "command", "args", "env"}
            ),
        ),
    ],
    ids=["opencode", "goose", "cline"],
)
def test_a_wrapped_entry_is_in_its_clients_spelling(tmp_path, name, text, expected):
    path = save(tmp_path, name, text)
    assert run("wrap", path).exit_code == 0
    assert expected(parse_document(path, path.read_text()))


@pytest.mark.parametrize(
    "text",
    [
        "mcpServers:\n- command: a # note\n  name: t",
        "mcpServers:\n- name: t\n  command: a b # note\n  args:\n  # note\n  - c # note\n",
        'mcpServers: [{name: t, command: "a", args: [b, # note\n  c]},'
        ' {url: "https://example.invalid", name: u}]\n',
        "shared: &args [b, c]\nmcpServers:\n- name: t\n  command: a\n  args: *args # note\n",
        "mcpServers:\n- name: t\n  command: >-\n    a\n\n  args:\n  - |\n    b\n    # text\n\n# note\n",
        "mcpServers:\n- name: t\n  url: https://example.invalid # note\n  apiKey: key # note\n",
        "extensions:\n  t:\n    cmd: a\n    args: [] # note\n    envs: {}\n",
    ],
)
def test_other_layouts_of_yaml(tmp_path, text):
    path = save(tmp_path, "config.yaml", text)
    before = launches(path)
    assert run("wrap", path).exit_code == 0
    assert PROBEID in path.read_text() and launches(path) == before
    assert run("unwrap", path).exit_code == 0
    assert PROBEID not in path.read_text() and launches(path) == before
    assert path.read_text().count("# note") == text.count("# note")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"extensions:\n  t:\n    uri: {URL}\n    headers:\n      A: $MY_TOKEN\n", "Goose fills in"),
        (f"mcpServers:\n- url: {URL}\n  requestOptions:\n    verifySsl: false\n", "requestOptions.verifySsl"),
        ("mcpServers:\n- uses: owner/block\n", "Continue's hub"),
        ("mcp:\n  t:\n    command: [a]\n    env: {A: b}\n", "several clients"),
        ("a: &a\n  command: a\nmcpServers:\n  t: *a\n", "edit it by hand"),
    ],
)
def test_what_cannot_be_wrapped_is_left_as_it_is(tmp_path, text, cause):
    result = run("wrap", path := save(tmp_path, "config.yaml", text))
    assert (result.exit_code, path.read_text()) == (2, text) and cause in result.output
