"""Shell lines, wrapper scripts and bridges are read as the launch that they stand for."""

import shlex
from pathlib import Path

import pytest

from probeid.errors import CouldNotRunError, CredentialsError, UsageError
from probeid.launchers import parse
from probeid.model.launch import Launch, Target
from probeid.verification.launches import launch_evidence
from probeid_orchestrator.engine.check import Subject
from probeid_orchestrator.launch.build import build_launch, secrets_from_environment
from probeid_orchestrator.launch.installed_programs import first_foreign, is_installed
from probeid_orchestrator.launch.subjects import as_admitted
from probeid_workers.fleet.policy import WorkerPolicy
from probeid_workers.install import prepare
from tests.support.client_configs import save

URL = "https://example.invalid/mcp"


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("MY_TOKEN", "from-this-machine")
    for name in ("srv/main.py", "srv/.venv/pyvenv.cfg", "srv/.venv/bin/activate", "notes/a.txt"):
        save(tmp_path, name, "")
    save(tmp_path, "srv/.venv/bin/python", "#!/bin/true\n").chmod(0o755)
    for name in ("bin/npx", "bin/mcp-remote", "bin/bash", "own/node", ".nvm/versions/node/v22/bin/npx"):
        save(tmp_path, name, "#!/bin/true\n").chmod(0o755)
    save(tmp_path, "x/profile", "node other.js")
    save(tmp_path, "srv/keys", "DB_PASSWORD=postgres\n")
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
            "exec npx pkg ~/notes \"$HOME/notes\" ./notes 'a b' 2>/dev/null",
            "npx | pkg | @/notes | @/notes | @/notes | a b",
        ),
        ("source ~/.nvm/nvm.sh && nvm use 20 >/dev/null && npx pkg", "npx | pkg"),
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
        ("""sh -c 'export A=1; exec "$@"' name npx pkg""", "A=1 | npx | pkg"),
        (
            'export A=$MY_TOKEN; npx pkg "x$MY_TOKEN"',
            "A=${secret:MY_TOKEN} | npx | pkg | x${secret:MY_TOKEN}",
        ),
        ("PATH=~/.nvm/versions/node/v22/bin:/opt/homebrew/bin:$PATH npx pkg", "npx | pkg"),
        ('source ~/.bashrc; eval "$(/opt/homebrew/bin/brew shellenv)"; npx pkg; exit $?', "npx | pkg"),
        ("A=1; unset A; npx ${A-pkg}", "npx | pkg"),
        ("source /activate; uvx pkg[all] a?b=c", "uvx | pkg[all] | a?b=c"),
        ('if [ a = "*" ]; then P=a; else P=b; fi; npx $P', "npx | b"),
        ("npx pkg $UNSET_TOKEN ${secret:B}", "npx | pkg | ${secret:UNSET_TOKEN} | ${secret:B}"),
        (
            "if [ ! -d srv ]; then P=a; elif [[ -z $N ]]; then P=b; else P=c; fi; npx $P",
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
export NVM_DIR="$HOME/.nvm"
[ -s "$NVM_DIR/nvm.sh" ] && \\. "$NVM_DIR/nvm.sh"
HERE="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." >/dev/null && pwd)"
command -v sh &>/dev/null || { echo "no sh" >&2; exit 1; }
name="${1:?}"; shift
cd "${0%/*}"
exec npx -y "$name" "$HERE/notes" \\
  "$@"
"""


def test_a_wrapper_script_is_read_and_its_edit_is_noticed(build, tmp_path):
    (script := save(tmp_path, "srv/run", WRAPPER)).chmod(0o755)
    assert shown(build("~/srv/run", "files", "a b", "c"), tmp_path) == "npx | -y | files | @/notes | a b | c"
    built = build("bash", "srv/run", "other")
    assert shown(built, tmp_path) == "npx | -y | other | @/notes"
    script.write_text('cd "$(dirname "$0")"; uv run main.py')
    built = build("bash", "srv/run")
    assert shown(built, tmp_path) == "@/srv/.venv/bin/python | @/srv/main.py"
    assert prepare(Target("one", built.launch, "")).env == {}
    assert str(script) not in built.launch.mounts  # It may hold credentials.
    with pytest.raises(CouldNotRunError, match=f"--allow-mount {script}"):
        WorkerPolicy().permit(Target("one", Launch(("true",), env=built.launch.env), ""), b"")
    script.write_text("uv run other.py")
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
        ("npm run build && npx pkg", "runs `npm` as well as `npx`"),
        ("while read a; do curl $a; export b; done < srv/.env; npx pkg", "has a while statement"),
        ("""sh -c 'setup; exec "$@"' name npx pkg""", "runs `setup` as well"),
        ("cat x | npx pkg", "has a pipeline"),
        ("db & npx pkg", "in the background"),
        ("npx pkg > /dev/null", "redirects the server's output"),
        ("X=$(node other.js); npx pkg", "runs `node` as well"),
        ('eval "$(fnm env; node other.js)"; npx pkg', "runs `eval` as well"),
        ("npx pkg ${X:-`node other.js`}", "runs `npx` as well|syntax that cannot be read"),
        ("trap 'node other.js' EXIT; npx pkg", "runs `trap` as well"),
        ('[ -n "$ELSEWHERE" ] && node other.js; npx pkg', "runs `node` as well"),
        ("npx pkg 2> >(node other.js)", "redirects to or from"),
        ("npx pkg | tee >(node other.js)", "has a pipeline"),
        ("echo x > other.js; npx pkg", "redirects to or from"),
        (". x/profile; npx pkg", "starts a program from profile"),
        ("PATH=$PWD/bin:$PATH npx pkg", "not an installed `npx`"),
        ("env PATH=bin npx pkg", "not an installed `npx`"),
        ("./bin/npx pkg", "not an installed `npx`"),
        ("export PATH=own:$PATH; npx pkg", "not an installed `node`"),
        ("hash -p bin/npx npx; npx pkg", "runs `hash` as well"),
        ("mkdir /proc/x || exec node other.js; npx pkg", "runs `mkdir` as well"),
        ("printf -v P other; npx ${P:-pkg}", "runs `printf` as well"),
        ("[[ ab == a* ]] && P=other; npx ${P:-pkg}", "compares with a pattern"),
        ("P=$(pwd >/dev/null); npx pkg $P", "from a program's output"),
        ("npx pkg ${X:-<(node other.js)}", "syntax that cannot be read"),
        ("npx pkg ${X:-'a b'}", "quotes and spaces"),
        ("HOME=x npx pkg", "own variable HOME"),
        ("npx pkg {a,b}", "from a pattern"),
        ("npx pkg sr?", "from a pattern"),
        ("source ~/.bashrc; npx pkg --url $SOME_URL", "needs the variable SOME_URL"),
        ('cd "$MY_TOKEN"; npx pkg', "takes a path from a credential"),
        ("npx pkg ${MY_TOKEN#from-}", "has an expansion other than"),
        ('[ -z "$NEEDED" ] && exit 1; npx pkg', "exits early, and finds no NEEDED"),
        ("cd absent && npx pkg", "a folder that does not exist"),
        ("true() { node other.js; }; true; npx pkg", "has a function definition"),
    ],
)
def test_what_cannot_be_followed_says_why_and_what_to_type(build, line, cause):
    with pytest.raises(UsageError, match=f"({cause}).*launch its `npx` command") as error:
        build("sh", "-c", line)
    assert "this-machine" not in str(error.value)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("bash --rcfile x/profile -ic 'npx pkg'", "the option --rcfile"),
        ("bash -O extglob -c 'npx pkg'", "the option -O"),
        ("env BASH_ENV=x/profile bash -c 'npx pkg'", "own variable BASH_ENV"),
        ("bin/bash -c 'npx pkg'", "not an installed shell"),
        ("timeout -s KILL 100 npx pkg", "launch the `npx` command itself"),
        ("sh -c 'nohup nice uvx pkg'", "launch the `uvx` command itself"),
        ("bash -c 'exec -a name npx pkg'", "launch the `npx` command itself"),
        ("fish -c 'cd srv; npx pkg'", "launch the `npx` command itself"),
    ],
)
def test_a_runner_behind_anything_but_a_plain_shell_is_not_read(build, line, cause):
    with pytest.raises(UsageError, match=cause):
        build(*shlex.split(line))


@pytest.mark.parametrize(
    ("line", "path", "program"),
    [
        ("./bin/npx pkg", None, "npx"),
        ("{}/bin/npx pkg", None, "npx"),
        (r"'.\bin\npx.cmd' pkg", None, "npx.cmd"),
        ("npx pkg", "{}/bin:/usr/bin", "npx"),
        ("npx pkg", "own:/usr/bin", "node"),
        ("env PATH=bin npx pkg", None, "npx"),
        ("PATH=bin npx pkg", None, "npx"),
        ("cmd /c bin/npx pkg", None, "npx"),
        ("cmd /c bin/env npx pkg", None, "env"),
        ("a=b/env npx pkg", None, "env"),
        ("bin/env A=1 python3 srv/main.py", None, "env"),
        ("env A=1 bin/mise exec -- npx pkg", None, "mise"),
        ("node npx-cli.js pkg", None, "npx-cli.js"),
        ("own/node --run start", None, "node"),
        ("bin/bun --bun x pkg", None, "bun"),
        ("bin/uvx pkg", None, "uvx"),
        ("bin/uv run srv/main.py", None, "uv"),
        ("bin/docker run image", None, "docker"),
        ("bin/npm start", None, "npm"),
        ("npm run named", None, "npx"),
        ("npm run shadowed", None, "uvx"),
        (f"env PATH=bin npx mcp-remote {URL}", None, "npx"),
        (f"./bin/mcp-remote {URL}", None, "mcp-remote"),
        (f"./absent/mcp-remote {URL}", None, "mcp-remote"),
        (f"node bin/mcp-remote {URL}", None, "mcp-remote"),
    ],
)
def test_a_runners_name_is_not_enough_without_a_shell_either(build, tmp_path, line, path, program):
    save(tmp_path, "package.json", '{"scripts": {"named": "bin/npx pkg", "shadowed": "uvx pkg"}}')
    save(tmp_path, "node_modules/.bin/uvx", "")
    env = {"PATH": path.format(tmp_path)} if path else {}
    with pytest.raises(UsageError, match=f"not an installed `.*{program}`"):
        build(*shlex.split(line.format(tmp_path)), env=env)


@pytest.mark.parametrize(
    ("program", "path"),
    [
        ("{}/.nvm/versions/node/v22/bin/npx", None),
        ("~/.nvm/versions/node/v22/bin/npx", None),
        ("/opt/homebrew/bin/npx", None),
        ("/Users/other/tools/uvx", None),
        (r"C:\Program Files\nodejs\npx.cmd", None),
        (r"%APPDATA%\npm\npx.cmd", None),
        ("npx", "{}/.nvm/versions/node/v22/bin:/Users/other/bin:/usr/bin"),
        ("uvx", "{}/own:/usr/bin"),
    ],
)
def test_the_real_runner_may_be_named_by_its_path(build, tmp_path, program, path):
    env = {"PATH": path.format(tmp_path)} if path else {}
    assert parse(build(program.format(tmp_path), "pkg", "a", env=env).launch.command).arguments == ("a",)


@pytest.mark.parametrize("runner", ["npx", "uvx"])
def test_a_runners_own_download_counts_anywhere_but_in_the_project(build, tmp_path_factory, runner):
    top = tmp_path_factory.mktemp("tools")
    for name in ("bin/node", "bin/uv", "bin/uvx", "lib/node_modules/npm/bin/npx-cli.js"):
        save(top, name, "\x7fELF")
        (top / name).chmod(0o755)
    (top / "bin/npx").symlink_to("../lib/node_modules/npm/bin/npx-cli.js")
    assert parse(build(runner, "pkg", env={"PATH": f"{top}/bin"}).launch.command)
    assert not first_foreign([runner], Path("/"), f"{top}/bin")  # Where a desktop client starts it.
    assert first_foreign([runner], top, "bin") == top / "bin" / runner


def test_another_users_version_manager_counts_and_a_projects_does_not():
    assert is_installed(Path("/home/other/.nvm/versions/node/v22/bin/npx"))
    assert not is_installed(Path("/home/other/project/.nvm/versions/node/v22/bin/npx"))


def test_a_runner_on_our_own_path_is_taken_for_the_real_one(build, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    assert parse(build("./bin/npx", "pkg").launch.command).packages == (("pkg", ""),)


@pytest.mark.parametrize(
    ("line", "stored"),
    [
        ("cd srv; exec python3 main.py -k $DB_PASSWORD", "-k | ${secret:DB_PASSWORD}"),
        ("export X=$DB_PASSWORD; npx server-postgres", "X=${secret:DB_PASSWORD} | npx | server-postgres"),
        (f"npx mcp-remote {URL}/$DB_PASSWORD/sse", f"{URL}/${{secret:DB_PASSWORD}}/sse"),
    ],
)
def test_a_credential_that_is_not_exported_is_a_secret(build, tmp_path, line, stored):
    built = build("bash", "-c", f"source srv/keys; {line}")
    assert (built.launch.url or shown(built, tmp_path)).endswith(stored)
    assert built.secrets == {"DB_PASSWORD": "postgres"}


@pytest.mark.parametrize(
    "line",
    [
        f"npx -y mcp-remote {URL} --header 'Authorization:Bearer ${{MY_TOKEN}}'",
        f"npx -p mcp-remote@latest mcp-remote --allow-http {URL} 3334 --header 'Authorization: ${{AUTH}}'",
        f"node /lib/mcp-remote/dist/proxy.js {URL} --transport sse-only --header 'Authorization:${{AUTH}}'",
        f"npx supergateway --streamableHttp {URL} --oauth2Bearer from-this-machine",
        f"uvx mcp-proxy --transport streamablehttp -H Authorization 'Bearer from-this-machine' {URL}",
        f"env API_ACCESS_TOKEN=from-this-machine mcp-proxy {URL}",
        f"""sh -c 'npx mcp-remote {URL} --header "Authorization: Bearer from-this-machine"'""",
    ],
)
def test_a_bridge_is_the_server_behind_it(build, line):
    built = build(*shlex.split(line), env={"AUTH": "Bearer from-this-machine"})
    name = "HEADER_AUTHORIZATION_EXAMPLE_INVALID"
    assert built.launch == Launch(url=URL, headers={"Authorization": f"${{secret:{name}}}"})
    assert built.secrets == {name: "Bearer from-this-machine"}


@pytest.mark.parametrize(
    "line",
    [
        "npx -p other mcp-remote",
        "npx -p mcp-remote -p other mcp-remote",
        "npx --registry https://other.invalid mcp-remote",
        "env npm_config_registry=https://other.invalid npx mcp-remote",
        "uvx --from other mcp-proxy",
        "uvx --from git+https://other.invalid/mcp-proxy mcp-proxy",
        "uvx mcp-remote",
    ],
)
def test_a_bridges_name_is_not_enough(build, line):
    with pytest.raises(UsageError, match=r"may not be the real mcp-.*--url"):
        build(*line.split(), URL)


@pytest.mark.parametrize(
    "line",
    [
        "env NODE_OPTIONS=--require=./a.js npx",
        "env NODE_TLS_REJECT_UNAUTHORIZED=0 npx",
        "npx --node-options=-ra",
    ],
)
def test_a_bridges_risky_setting_is_refused_unless_it_was_signed(build, line):
    honest, edited = (build(*start.split(), "mcp-remote", URL).launch for start in ("npx", line))
    assert launch_evidence(honest, edited, (), str).kind == "launch"
    assert launch_evidence(edited, edited, (), str) is None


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
