import json
from pathlib import Path

import pytest

from probeid.errors import CredentialsError, UsageError
from probeid.model.launch import Launch
from probeid.secrets.dummies import DUMMY
from probeid.secrets.placeholders import reveal
from probeid_orchestrator.configs import Choices, find_configs, read_config
from tests.support.client_configs import SPELLINGS, TOKEN, URL, clients, save, with_servers

COMMAND = ["npx", "-y", "some-server", "--greeting", "grüß // dich, ]"]
CLIENTS = clients(COMMAND)
HEADER = "HEADER_AUTHORIZATION_MCP_EXAMPLE_INVALID"


def only(path, choices=None):
    (server,) = read_config(path, choices)
    if server.error:
        raise server.error
    return server.built


def launch_of(folder, place="mcp.json", **entry):
    return only(with_servers(folder, place, one=entry)).launch


@pytest.mark.parametrize("client", CLIENTS)
def test_every_client_in_every_spelling_gives_the_same_launches(tmp_path, client):
    place, text = CLIENTS[client]
    for spelling, spell in SPELLINGS.items():
        local, remote = read_config(save(tmp_path, place, spell(text)))
        assert (local.name, local.error, remote.name, remote.error) == ("local", None, "remote", None), (
            spelling
        )
        assert local.built.launch == Launch(
            tuple(COMMAND), env={"API_KEY": "${secret:API_KEY}", "MODE": "fast"}
        )
        assert local.built.secrets == {"API_KEY": TOKEN}
        assert remote.built.launch == Launch(url=URL, headers={"Authorization": f"${{secret:{HEADER}}}"})
        assert remote.built.secrets == {HEADER: f"Bearer {TOKEN}"}


def test_every_client_is_found_in_its_place(tmp_path):
    project = tmp_path / "project"
    (project / ".git").mkdir(parents=True)
    (project / "src").mkdir()
    save(tmp_path, ".mcp.json", "{}")  # Above the repository.
    in_project = (
        ".mcp.json",
        ".vscode/mcp.json",
        ".vscode/settings.json",
        ".zed/settings.json",
        "opencode.json",
    )
    saved = {
        save(project if place in in_project else Path.home(), place, text) for place, text in CLIENTS.values()
    }
    assert set(find_configs(project / "src")) == saved
    assert len(find_configs(Path.home())) == len(saved) - len(in_project)


@pytest.mark.parametrize(
    "entry",
    [
        {"command": "server --name 'two words' C:\\x", "env": {"N": 1}},
        {"command": " server --name ", "args": ["two words", "C:\\x"], "env": {"N": "1", "GONE": None}},
        {"command": 'N=1 server --name "two words" C:\\x'},
        {"command": "env", "args": ["N=1", "server", "--name", "two words", "C:\\x"]},
        {"command": "cmd", "args": ["/c", "server", "--name", "two words", "C:\\x"], "env": {"N": 1}},
    ],
)
def test_ways_to_write_a_command(tmp_path, entry):
    assert launch_of(tmp_path, **entry) == Launch(("server", "--name", "two words", "C:\\x"), env={"N": "1"})


def test_a_program_with_a_space_in_its_path_is_one_word(tmp_path):
    program = save(Path.home(), "My Tools/server", "")
    assert launch_of(tmp_path, command="~/My Tools/server").command == (str(program),)


@pytest.mark.parametrize("start", ["~/app", "${userHome}/app", "${HOME}/app", "${workspaceFolder}", "."])
def test_paths_start_from_the_project_of_the_config(start):
    script = save(Path.home(), "app/server.js", "")
    launch = launch_of(script.parent, ".cursor/mcp.json", command="node", args=[f"{start}/server.js"])
    assert launch == Launch(("node", str(script)), mounts=(str(script),))


def test_cwd_moves_relative_paths(tmp_path):
    script = save(tmp_path, "app/server.js", "")
    assert launch_of(tmp_path, command="node server.js", cwd="./app").command == ("node", str(script))


def test_an_env_file_is_read_and_the_entry_wins(tmp_path):
    text = f'# mine\r\nexport MODE=slow\r\nAPI_KEY="{TOKEN}"\r\nREGION = eu # near\r\n'
    save(tmp_path, ".env", text.encode("utf-16"))
    entry = {"command": "server", "envFile": "${workspaceFolder}/.env", "env": {"MODE": "fast"}}
    built = only(with_servers(tmp_path, ".vscode/mcp.json", one=entry))
    assert reveal(built.launch, built.secrets).env == {"MODE": "fast", "API_KEY": TOKEN, "REGION": "eu"}
    assert built.secrets == {"API_KEY": TOKEN}


def test_a_credential_from_a_variable_is_secret_wherever_it_stands(tmp_path):
    entry = {"command": "server", "args": ["x${MY_TOKEN}x", "${OWN_SECRET}"], "env": {"A": "${MY_TOKEN}!"}}
    entry["env"]["OWN_SECRET"] = "short"
    built = only(with_servers(tmp_path, one=entry))
    assert TOKEN not in repr(built) and "short" not in repr(built)
    revealed = reveal(built.launch, built.secrets)
    assert (revealed.command, revealed.env["A"]) == (("server", f"x{TOKEN}x", "short"), f"{TOKEN}!")


def test_a_dollar_in_a_password_stays(tmp_path):
    built = only(with_servers(tmp_path, one={"command": "server", "env": {"PASSWORD": "pa$word$1$NOT_SET"}}))
    assert built.secrets == {"PASSWORD": "pa$word$1$NOT_SET"}


def test_a_dummy_stands_in_for_a_missing_variable_or_for_a_key(tmp_path):
    env = {"A_KEY": "${ABSENT_TOKEN}", "B_KEY": "${OTHER_TOKEN}"}
    path = with_servers(
        tmp_path, one={"command": "server", "args": ["--token", "${ABSENT_TOKEN}"], "env": env}
    )
    built = only(path, Choices(placeholders=("ABSENT_TOKEN", "B_KEY", "UNUSED")))
    assert built.launch == Launch(("server", "--token", DUMMY), env={"A_KEY": DUMMY, "B_KEY": DUMMY})
    assert built.secrets == {}


def test_disabled_entries_are_listed_and_not_read(tmp_path):
    broken = {"command": "${NOT_SET}"}
    document = {
        "mcpServers": {"a": broken | {"disabled": True}, "b": broken | {"enabled": False}, "c": broken},
        "mcp": {"excluded": ["c"]},
        "projects": {"/": {"mcpServers": {"d": broken}, "disabledMcpServers": ["d"]}},
    }
    servers = read_config(save(tmp_path, "mcp.json", json.dumps(document)))
    assert [(one.name, one.disabled, one.error) for one in servers] == [(name, True, None) for name in "abcd"]


def test_a_gallery_name_becomes_a_bank_name(tmp_path):
    (server,) = read_config(with_servers(tmp_path, **{"owner/server": {"url": URL}}))
    assert server.name == "owner-server"


@pytest.mark.parametrize(
    "content", [b"", b" \n", b"\xef\xbb\xbf", b"\xff\xfe", b"// none\n", b'{"mcpServers": null}']
)
def test_an_empty_file_holds_no_servers(tmp_path, content):
    assert read_config(save(tmp_path, "mcp.json", content)) == []


@pytest.mark.parametrize(
    ("entry", "error", "cause"),
    [
        ("server", UsageError, "must be an object"),
        ({}, UsageError, "neither a command nor a url"),
        ({"settings": {}}, UsageError, "An editor extension starts it"),
        ({"command": "a", "url": URL}, UsageError, "both a command and a url"),
        ({"command": 1}, UsageError, "`command` must be a string"),
        ({"command": "a", "args": "-x"}, UsageError, "`args` must be a list"),
        ({"command": "a", "env": {"A": []}}, UsageError, "`env.A` must be a string"),
        ({"command": "a 'b"}, UsageError, "never closed"),
        ({"command": "a", "args": ["\ud800"]}, UsageError, "not valid Unicode"),
        ({"command": "C:\\Tools\\server.exe"}, UsageError, "Windows path"),
        ({"command": "a", "envFile": "gone.env"}, UsageError, "gone.env: No such file"),
        ({"command": "a", "args": ["${NOT_SET}"]}, UsageError, "NOT_SET is not set"),
        ({"command": "a", "args": ["${config:x}"]}, UsageError, "Only the client can fill in"),
        ({"command": "a", "env": {"A": "${env:ABSENT_TOKEN}"}}, CredentialsError, "ABSENT_TOKEN is not set"),
        ({"command": "a", "env": {"A": "${input:api-token}"}}, CredentialsError, "set API_TOKEN"),
        ({"url": URL, "headers": {"A": "Bearer\u00a0x"}}, UsageError, "not plain ASCII"),
        ({"url": "ws://example.invalid"}, UsageError, "http:// or https://"),
    ],
)
def test_a_bad_entry_names_its_cause_and_does_not_stop_the_rest(tmp_path, entry, error, cause):
    bad, good = read_config(with_servers(tmp_path, bad=entry, good={"command": "server"}))
    assert type(bad.error) is error and cause in str(bad.error)
    assert good.built.launch == Launch(("server",))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '// one\r\n/* two\r\n*/ {"a": 1\r\n"b": 2}', "line 4: expecting ',' delimiter"),
        ("a.json", '{\n"a": "C:\\Users"}', "line 2: a backslash in a string must be doubled"),
        ("a.json", "{\n“a”: 1}", "line 2: strings need straight double quotes"),
        ("a.json", '{"a": {\n', "line 2: the file ends before"),
        ("a.json", '{\n"a": "open,\n"b": "c"\n}', "line 2: a string is not closed"),
        ("a.json", "{}\n/* open", "line 2: unterminated comment"),
        ("a.json", "{}\n}", "line 2: there is more text"),
        ("a.json", "```json\n{}\n```", "line 1: remove the Markdown fence"),
        ("a.toml", "a =\u00a01", "holds a no-break space"),
        ("a.json", "[]", "expected an object"),
        ("a.json", '{"mcpServers": [1]}', "mcpServers must be an object"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", b'{\n"a": "caf\xe9"}', "line 2: this is not UTF-8"),
        ("a.yaml", "mcpServers:\n\t- name: a", "line 2: YAML is indented with spaces"),
        ("a.yaml", "args:\n  - @scope/server", "line 2: a value that begins with @ needs quotes"),
        ("a.yaml", 'a: 1\nb: "C:\\Users"', "line 2: a backslash between double quotes"),
        ("a.yaml", "a:\n\u00a0\u00a0b: 2", "line 2: YAML is laid out with plain spaces"),
        ("a.yaml", "a: 1\na: 2", "line 2: a key is given twice"),
        ("a.yaml", "a: &a [*a]", "nested too deeply"),
        ("a.yaml", "".join(f"k{n}: &k{n} [{f'*k{n - 1}, ' * 9 * bool(n)}]\n" for n in range(12)), "aliases"),
        ("a.toml", "[mcp_servers.a]\ncommand = npx\n", "line 2: invalid value"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_broken_file_names_the_line_and_the_cause(tmp_path, name, content, cause):
    with pytest.raises(UsageError) as caught:
        read_config(save(tmp_path, name, content))
    assert name in str(caught.value) and cause in str(caught.value)
