"""Which paths of a launch are code and which are data, and what a sandbox is then told."""

import shlex

import pytest

from probeid.errors import CredentialsError, UsageError
from probeid.model.launch import Launch, Target
from probeid.secrets.dummies import DUMMY
from probeid_orchestrator.launch.build import build_launch, secrets_from_environment, with_credentials_as_in
from probeid_workers.install import prepare
from tests.support.client_configs import save


@pytest.fixture
def build(tmp_path):
    for name in ("app/server.js", "app/main.py", "app/settings.yaml", "notes/a.txt", "db/x.db", "id.key"):
        save(tmp_path, name, "")
    save(tmp_path, "bin/tool", "#!/bin/sh\n").chmod(0o755)
    return lambda line, **more: build_launch(
        shlex.split(line.replace("@/", f"{tmp_path}/")), cwd=tmp_path, **more
    )


@pytest.mark.parametrize(
    ("line", "code", "data"),
    [
        ("node app/server.js ./notes", ["app/server.js"], {"notes": "folder"}),
        ("node app", ["app"], {}),
        ("python app/main.py @/bin/tool", ["app/main.py", "bin/tool"], {}),
        ("mcp run app/main.py:server", ["app/main.py"], {}),
        ("server --config app/settings.yaml", ["app/settings.yaml"], {}),
        ("server --key-file id.key", [], {"id.key": "file"}),
        ("npx -y server @/notes @/db", [], {"notes": "folder", "db": "folder"}),
        ("uvx server --db-path=db/new.db", [], {"db/new.db": "file"}),
        ("server sqlite:///@/db/x.db", [], {"db/x.db": "file"}),
        ("server --roots @/notes,@/db", [], {"notes": "folder", "db": "folder"}),
        ("server --repository .", [], {"": "folder"}),
        ("env STORE_DIR=notes server", [], {"notes": "folder"}),
        ("server --endpoint /api/v1 /mcp stdio /data/x /usr/share", [], {}),
        ("sh -c '@/bin/tool --fast'", [], {}),
    ],
)
def test_code_and_data(build, tmp_path, line, code, data):
    built = build(line)
    assert built.launch.mounts == tuple(str(tmp_path / path) for path in code)
    assert built.launch.data_paths == {str(tmp_path / path): kind for path, kind in data.items()}
    assert all(any(path in note for note in built.notes) for path in built.launch.data_paths)


def test_the_user_corrects_a_guess(build, tmp_path):
    launch = build("server ./notes app/settings.yaml", mounts=["notes"], data=["app/settings.yaml"]).launch
    assert launch.mounts == (str(tmp_path / "notes"),)
    assert launch.data_paths == {str(tmp_path / "app/settings.yaml"): "file"}


def prepared(built, sandbox=None):
    return prepare(Target("one", built.launch, "", sandbox))


def test_the_fixture_appears_at_the_users_path(build, tmp_path):
    result = prepared(build("server @/notes @/db/x.db"))
    assert result.aliases == {str(tmp_path / "notes"): "/data", str(tmp_path / "db"): "/data"}
    assert result.command[1:] == (str(tmp_path / "notes"), str(tmp_path / "db/x.db"))


def test_data_around_the_code_moves_to_the_fixture(build, tmp_path):
    result = prepared(build("node app/server.js @/app"))
    assert (result.command[1:], result.aliases) == ((str(tmp_path / "app/server.js"), "/data"), {})


def test_without_a_sandbox_the_users_data_is_never_named(build):
    result = prepared(build("env DB=@/db/x.db server --dir=@/notes"), "none")
    assert (result.command[1:], result.env) == (("--dir=/data",), {"DB": "/data/x.db"})


def test_npx_prefers_the_projects_own_copy(build, tmp_path):
    save(tmp_path, "node_modules/server/package.json", '{"name": "server", "bin": {"run": "x.js"}}')
    (program := save(tmp_path, "node_modules/.bin/run", "")).chmod(0o755)
    assert build("npx -y server -v").launch.command == (str(program), "-v")
    assert build("npx -y server@2 -v").launch.command[0] == "npx"


def test_uv_run_uses_the_projects_environment(build, tmp_path):
    save(tmp_path, "app/pyproject.toml", "[project]")
    with pytest.raises(UsageError, match="run `uv sync`"):
        build("uv --directory app run main.py")
    save(tmp_path, "app/.venv/pyvenv.cfg", "")
    save(tmp_path, "app/.venv/bin/python", "")
    expected = (str(tmp_path / "app/.venv/bin/python"), str(tmp_path / "app/main.py"))
    assert build("uv --directory app run main.py").launch.command == expected


def test_uv_run_with_packages_is_an_install(build, tmp_path):
    command = build("uv run --with 'mcp[cli]' --with b mcp run app/main.py").launch.command
    assert command == ("uvx", "--from=mcp[cli]", "--with=b", "mcp", "run", str(tmp_path / "app/main.py"))


def test_docker_run_keeps_only_what_the_sandbox_honours(build, monkeypatch):
    monkeypatch.setenv("API_KEY", "from-outside")
    variables = "-e API_KEY -e PASSWORD=typed-here -eMODE=1"
    built = build(f"docker run -i --rm {variables} --network host -v @/notes:/w:ro image /w")
    assert built.launch == Launch(
        ("docker", "run", "image", "/w"),
        env={"API_KEY": "${secret:API_KEY}", "PASSWORD": "${secret:PASSWORD}", "MODE": "1"},
        data_paths={"/w": "folder"},
    )
    assert built.secrets == {"API_KEY": "from-outside", "PASSWORD": "typed-here"}
    assert "dropped: --network" in built.notes[-1]
    result = prepared(built)
    assert (result.image, result.command, result.aliases) == ("image", ("/w",), {"/w": "/data"})


def test_a_named_secret_comes_from_the_environment(build, monkeypatch):
    monkeypatch.setenv("TENANT", "planted-tenant")
    built = build("server", secret_names=["TENANT"])
    assert built.launch.env == {"TENANT": "${secret:TENANT}"}
    assert secrets_from_environment(built.launch) == built.secrets == {"TENANT": "planted-tenant"}
    monkeypatch.delenv("TENANT")
    with pytest.raises(CredentialsError, match="set TENANT"):
        secrets_from_environment(built.launch)


def test_choices_about_credentials_carry_over_from_the_bank(build):
    admitted = Launch(("server", "--token", DUMMY), env={"API_KEY": DUMMY, "TENANT": "${secret:TENANT}"})
    today = build("server --token real-token", env={"API_KEY": "real-key", "TENANT": "planted-tenant"})
    result = with_credentials_as_in(admitted, today.launch, today.secrets)
    assert (result.launch, result.secrets) == (admitted, {"TENANT": "planted-tenant"})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "Give the server's command"),
        ({"command": ["a"], "url": "https://example.invalid"}, "not both"),
        ({"command": ["a"], "headers": {"A": "b"}}, "for a server at a URL"),
        ({"command": ["a"], "mounts": ["/no/such/folder"]}, "does not exist"),
        ({"url": "https://example.invalid:port"}, "a port if any as a number"),
        ({"url": "https://example.invalid", "headers": {"A": "b\r\nC: d"}}, "line break"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(UsageError, match=cause):
        build_launch(**arguments)
