"""Shell lines, wrapper scripts and bridges are read as the launch that they stand for."""

import shlex

import pytest

from probeid.errors import CouldNotRunError, CredentialsError, UsageError
from probeid.launchers import parse
from probeid.model.launch import Launch, Target
from probeid_orchestrator.engine.check import Subject
from probeid_orchestrator.launch.build import build_launch, secrets_from_environment
from probeid_orchestrator.launch.subjects import as_admitted
from probeid_workers.fleet.policy import WorkerPolicy
from probeid_workers.install import prepare
from tests.support.client_configs import save

URL = "https://example.invalid/mcp"


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("MY_TOKEN", "from-this-machine")
    for name in ("srv/main.py", "srv/.venv/pyvenv.cfg", "notes/a.txt"):
        save(tmp_path, name, "")
    save(tmp_path, "srv/.venv/bin/python", "#!/bin/true\n").chmod(0o755)
    save(tmp_path, ".nvm/nvm.sh", "while true; do :; done")
    save(tmp_path, "srv/.env", "REGION=eu\nAPI_KEY='abc def'\n")
    return lambda *words, **more: build_launch(words, cwd=tmp_path, may_lack=True, **more)


def shown(built, folder):
    """Its variables and command as one line, with `@` for the folder."""
    env = (f"{name}={value}" for name, value in built.launch.env.items() if name != "PROBEID_SCRIPTS")
    return " | ".join((*env, *built.launch.command)).replace(str(folder), "@")


@pytest.mark.parametrize(
    ("line", "launch"),
    [
        ("npx -y pkg", "npx | -y | pkg"),
        (
            "exec npx pkg ~/notes \"$HOME/notes\" ./notes 'a b' 2>/tmp/log",
            "npx | pkg | @/notes | @/notes | @/notes | a b",
        ),
        ("source ~/.nvm/nvm.sh && nvm use 20 >/dev/null && npx pkg | tee log", "npx | pkg"),
        ('eval "$(fnm env)"; PATH=/opt/x:$PATH A=1 exec env B=2 npx pkg', "A=1 | B=2 | npx | pkg"),
        ('A=1; export B="${A}x ${C:-y} $A"; uvx pkg $B', "B=1x y 1 | uvx | pkg | 1x | y | 1"),
        ("uv run ~/srv/main.py", "python3 | @/srv/main.py"),
        ("cd srv && uv run main.py", "@/srv/.venv/bin/python | @/srv/main.py"),
        (
            "cd ~/srv; . .venv/bin/activate; python main.py",
            "VIRTUAL_ENV=@/srv/.venv | @/srv/.venv/bin/python | @/srv/main.py",
        ),
        ("set -a; . srv/.env; set +a; X=1; npx pkg", "API_KEY=${secret:API_KEY} | REGION=eu | npx | pkg"),
        (
            "export $(grep -v '^#' srv/.env | xargs) && npx pkg",
            "API_KEY=${secret:API_KEY} | REGION=eu | npx | pkg",
        ),
        (
            """while IFS='=' read k v; do [[ $k ]] || continue; export "$k=$v"; done < srv/.env; npx pkg""",
            "API_KEY=${secret:API_KEY} | REGION=eu | npx | pkg",
        ),
        ("""sh -c 'export A=1; exec "$@"' name npx pkg""", "A=1 | npx | pkg"),
        ("export GH_PAT=$(gh auth token); npx pkg", "GH_PAT=${secret:GH_PAT} | npx | pkg"),
        ('export A=$MY_TOKEN; npx pkg "x$MY_TOKEN"', "A=${secret:A} | npx | pkg | x${secret:MY_TOKEN}"),
        ("npx pkg $UNSET_TOKEN ${secret:B}", "npx | pkg | ${secret:UNSET_TOKEN} | ${secret:B}"),
        (
            'if [ ! -d srv -o -n "$N" ]; then npx a; elif [[ ab == a* ]]; then npx b; else npx c; fi',
            "npx | b",
        ),
        ("cd ~/srv && python3 -m main", "PYTHONPATH=@/srv | python3 | -m | main"),
        ("sh -c 'mise exec node@22 -- npx pkg'", "npx | pkg"),
        ("docker run -i --platform linux/amd64 image", "docker | run | --platform=linux/amd64 | image"),
    ],
)
def test_a_shell_line_is_read(build, tmp_path, line, launch):
    assert shown(build("bash", "-lc", line), tmp_path) == launch


WRAPPER = """#!/usr/bin/env bash
set -euo pipefail
die() { echo "$1" >&2; exit 1; }
export NVM_DIR="$HOME/.nvm"
[ -s "$NVM_DIR/nvm.sh" ] && \\. "$NVM_DIR/nvm.sh"
HERE="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." >/dev/null && pwd)"
command -v sh &>/dev/null || die "no sh"
name="${1:?}"; shift
case "$name" in
  files|notes) exec npx -y files "$HERE/notes" \\
    "$@" ;;
  *) cd "${0%/*}"; uv run main.py ;;
esac
"""


def test_a_wrapper_script_is_read_and_its_edit_is_noticed(build, tmp_path):
    (script := save(tmp_path, "srv/run", WRAPPER)).chmod(0o755)
    assert shown(build("~/srv/run", "notes", "a b", "c"), tmp_path) == "npx | -y | files | @/notes | a b | c"
    built = build("bash", "srv/run", "other")
    assert shown(built, tmp_path) == "@/srv/.venv/bin/python | @/srv/main.py"
    assert prepare(Target("one", built.launch, "")).env == {}
    assert str(script) not in built.launch.mounts  # It may hold credentials.
    with pytest.raises(CouldNotRunError, match=f"--allow-mount {script}"):
        WorkerPolicy().permit(Target("one", Launch(("true",), env=built.launch.env), ""), b"")
    script.write_text(WRAPPER.replace("main.py", "other.py"))
    with pytest.raises(UsageError, match="run has changed"):
        prepare(Target("one", built.launch, ""))


@pytest.mark.parametrize(
    "line", ["cd {}/srv && python3 main.py", "for a in 1; do python3 x.py; done", "server"]
)
def test_a_shell_that_works_in_a_sandbox_is_kept(build, tmp_path, line):
    words = ("sh", "-c", line.format(tmp_path))
    assert build(*words).launch.command == words


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("npm run build && npx pkg", "runs `npm` as well as another program"),
        ("while read a; do curl $a; export b; done < srv/.env; npx pkg", "has a while statement"),
        ("""sh -c 'setup; exec "$@"' name npx pkg""", "runs `setup` as well"),
        ("cat x | npx pkg", "has a pipeline"),
        ("db & npx pkg", "in the background"),
        ("npx pkg > out", "redirects the input or output of `npx`"),
        ("npx pkg $(date)", "argument from a program's output"),
        ("export WHEN=$(date); npx pkg", "takes WHEN from"),
        ('[ -z "$NEEDED" ] && exit 1; npx pkg', "exits with an error, and finds no NEEDED"),
        ("cd absent && npx pkg", "absent, which is not a folder"),
        ("f() { f; }; f; npx pkg", "calls itself"),
    ],
)
def test_what_cannot_be_followed_says_why_and_what_to_type(build, line, cause):
    with pytest.raises(UsageError, match=f"{cause}.*launch its `npx` command"):
        build("sh", "-c", line)


@pytest.mark.parametrize(
    "line",
    [
        f"npx -y mcp-remote {URL} --header 'Authorization:Bearer ${{MY_TOKEN}}'",
        f"npx -p mcp-remote@latest mcp-remote --allow-http {URL} 3334 --header 'Authorization: ${{AUTH}}'",
        f"node /lib/mcp-remote/dist/proxy.js {URL} --transport sse-only --header 'Authorization:${{AUTH}}'",
        f"npx supergateway --streamableHttp {URL} --oauth2Bearer from-this-machine",
        f"uvx mcp-proxy --transport streamablehttp -H Authorization 'Bearer from-this-machine' {URL}",
        f"env API_ACCESS_TOKEN=from-this-machine mcp-proxy {URL}",
        f"""sh -c 'npx mcp-remote {URL} --header "Authorization: Bearer $MY_TOKEN"'""",
    ],
)
def test_a_bridge_is_the_server_behind_it(build, line):
    built = build(*shlex.split(line), env={"AUTH": "Bearer from-this-machine"})
    name = "HEADER_AUTHORIZATION_EXAMPLE_INVALID"
    assert built.launch == Launch(url=URL, headers={"Authorization": f"${{secret:{name}}}"})
    assert built.secrets == {name: "Bearer from-this-machine"}


def test_a_bridge_that_cannot_be_read_says_what_to_do(build):
    with pytest.raises(UsageError, match="launch the command after --stdio"):
        build("npx", "supergateway", "--stdio", "npx pkg")
    with pytest.raises(CredentialsError, match="UNSET is the header X-Key"):
        build("npx", "mcp-remote", URL, "--header", "X-Key:${UNSET}")


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        (f"npx mcp-remote {URL}", f"npx mcp-remote {URL}"),
        ("sh -c 'npx pkg'", "sh -c 'npx pkg'"),
        ("docker run image", "docker run --platform linux/amd64 image"),
    ],
)
def test_an_older_banks_permissions_still_hold(build, stored, typed):
    admitted = Launch(tuple(shlex.split(stored)), network=True, allowed_tools=("write",))
    assert as_admitted(Subject("one", build(*shlex.split(typed)).launch), admitted).launch.allowed_tools == (
        "write",
    )
    other = build(
        *shlex.split(typed.replace("pkg", "x").replace("image", "x").replace("/mcp", "/x")), network=True
    )
    assert as_admitted(Subject("one", other.launch), admitted).launch.allowed_tools == ()


@pytest.mark.parametrize(
    "line",
    [
        r"node 'C:\nodejs\node_modules\npm\bin\npx-cli.js' -y",
        "node /x/npm-cli.js exec --",
        "bunx --bun",
        "bun --bun x",
    ],
)
def test_other_spellings_of_npx(build, line):
    request = parse(build(*shlex.split(line), "pkg@1", "a").launch.command)
    assert (request.packages, request.arguments) == ((("pkg", "1"),), ("a",))


def test_the_files_of_a_uvx_line_are_taken_into_the_launch(build, tmp_path):
    save(tmp_path, "pins.txt", "# Pins\nwords<2 \\\n  --hash=sha256:00\nother==1 ; os_name == 'nt'  # Why\n")
    built = build(*shlex.split("uvx --managed-python --env-file srv/.env --constraints=pins.txt pkg -c x"))
    request = parse(built.launch.command)
    assert (request.files, request.arguments) == ((), ("-c", "x"))
    assert request.constraints == ("words<2", "other==1; os_name == 'nt'")
    assert (built.launch.env["REGION"], built.secrets) == ("eu", {"API_KEY": "abc def"})


@pytest.mark.parametrize(
    ("line", "place"),
    [
        (
            "npx -y pkg postgres://me:pw@db/x",
            "ARG_LOGIN is the USER:PASSWORD of argument 3, `postgres://<ARG_LOGIN>@db/x`",
        ),
        ("server --api-key abc", "ARG_API_KEY is the value of --api-key"),
        ("env API_KEY=abc server", "API_KEY is the variable API_KEY"),
        (f"mcp-remote {URL}?key=abc", "URL_KEY_EXAMPLE_INVALID is a part of the URL"),
    ],
)
def test_a_missing_secret_says_which_part_of_the_launch_it_is(build, line, place):
    with pytest.raises(CredentialsError, match=place):
        secrets_from_environment(build(*line.split()).launch)
