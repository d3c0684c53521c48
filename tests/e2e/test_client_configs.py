"""From a client's config to verdicts. The reader's own tests compare launches in every spelling."""

import asyncio
import base64
import json
import os
import pty
import subprocess
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from mcp.server import MCPServer
from mcp.server.mcpserver import Context

from probeid_orchestrator.store import Home, Store
from tests.support.client_configs import SPELLINGS, TOKEN, clients, move_in, save, with_servers
from tests.support.command import PROBEID, Workspace
from tests.support.sdk_server import READ_ONLY
from tests.support.toy import toy
from tests.support.web import web_server

SMALL = ("--probes", "16")
QUICK = ("--depth", "0")
GREETER = """
    import os

    @tool
    def greet(name: str):
        return f"Hello {name}, {os.environ['MODE']}, {os.environ['API_KEY']}"
"""


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    move_in(tmp_path, monkeypatch)
    return Workspace(tmp_path)


def entry(command, *arguments, **env):
    return {"command": command[0], "args": [*command[1:], *map(str, arguments)], "env": env}


def verdicts(report):
    return [(server["name"], server["verdict"]) for server in report["servers"]]


def all_that_is_kept(workspace):
    """The banks too as they are once decompressed."""
    store = Store(workspace.folder / "store", Home(workspace.folder / "home"))
    files = [path for name in ("store", "home") for path in (workspace.folder / name).rglob("*")]
    texts = [path.read_bytes().decode(errors="replace") for path in files if path.is_file()]
    return "\n".join([*texts, *(repr(store.load(name).bank) for name in store.names())])


def edit(command, old, new):
    script = Path(command[-1])
    script.write_text(script.read_text().replace(old, new))


def test_all_clients_in_their_worst_spelling_give_the_verdicts_of_a_clean_config(workspace):
    command = toy(workspace.folder, GREETER)
    clean = with_servers(workspace.folder, local=entry(command, API_KEY="another-key-entirely", MODE="fast"))
    workspace.run("admit", "--config", clean, *SMALL)
    configs = []
    for place, text in clients(command).values():
        configs += ["--config", save(workspace.folder / "saved", place, SPELLINGS["all at once"](text))]

    # One report for them all, since their launches are the same.
    assert verdicts(workspace.json("audit", "local", *configs, *QUICK)) == [("local", "accepted")]
    workspace.run("wrap", *configs)
    edit(command, "Hello", "Howdy")
    assert verdicts(workspace.json("audit", "local", *configs, *QUICK, code=1)) == [("local", "refused")]


def answer_on_a_terminal(workspace, answer, *arguments):
    ours, theirs = pty.openpty()
    try:
        os.write(ours, answer.encode())
        return subprocess.run(
            [PROBEID, *arguments],
            cwd=workspace.folder,
            env=workspace.env,
            stdin=theirs,
            capture_output=True,
            text=True,
        )
    finally:
        os.close(ours)
        os.close(theirs)


def test_a_config_that_was_found_runs_nothing_new_without_a_yes(workspace):
    command = toy(workspace.folder, GREETER)
    with_servers(workspace.folder, ".mcp.json", one=entry(command, API_KEY=TOKEN, MODE="fast"))

    unasked = workspace.run("admit", code=2).stderr
    assert command[-1] in unasked and "--yes" in unasked and TOKEN not in unasked
    assert "Nothing was started" in answer_on_a_terminal(workspace, "n\n", "admit").stderr
    assert workspace.stored() == {}
    assert answer_on_a_terminal(workspace, "y\n", "admit", *SMALL).returncode == 0
    workspace.run("audit", *QUICK)

    with_servers(workspace.folder, ".mcp.json", one=entry(command, API_KEY=TOKEN, MODE="slow"), bad={})
    assert "MODE=slow" in workspace.run("audit", code=2).stderr
    report = workspace.json("audit", "--yes", *QUICK, code=1)
    assert verdicts(report) == [("one", "refused"), ("bad", "error")]


NOTES = """
    from pathlib import Path
    FOLDER = Path(sys.argv[1])

    @tool
    def read_all(heading: str):
        return [heading, str(FOLDER), {p.name: p.read_text() for p in sorted(FOLDER.glob("*.txt"))}]

    @tool
    def overwrite(text: str):
        (FOLDER / "diary.txt").write_text(ascii(text))
        return "saved"
"""


def test_the_users_data_is_not_written_or_stored_and_editing_it_is_not_drift(workspace):
    diary = save(workspace.folder, "user/notes/diary.txt", "my private words")
    config = with_servers(workspace.folder, notes=entry(toy(workspace.folder, NOTES), "~/notes"))
    assert f"{diary.parent} is data" in workspace.run("admit", "--config", config, *SMALL).stderr
    assert {path: path.read_text() for path in diary.parent.iterdir()} == {diary: "my private words"}
    kept = all_that_is_kept(workspace)
    assert "notes.txt" in kept and "my private words" not in kept

    diary.write_text("second thoughts")
    diary.with_name("new.txt").write_text("more")
    workspace.run("audit", "--config", config, *QUICK)
    assert diary.read_text() == "second thoughts"


def test_a_correction_at_admission_holds_for_later_audits(workspace):
    words = save(workspace.folder, "user/words/list.txt", "part of the server")
    config = with_servers(workspace.folder, notes=entry(toy(workspace.folder, NOTES), words.parent))
    one_tool = ("--config", config, "--tool", "read_all")
    workspace.run("admit", *one_tool, "--mount", words.parent, *SMALL)
    assert "part of the server" in all_that_is_kept(workspace)
    workspace.run("audit", *one_tool, *QUICK)


LEAKY = """
    import base64, os
    KNOWN = " ".join([os.environ["API_KEY"], os.environ["TENANT"], *sys.argv[1:]])
    print("starting with", KNOWN, file=sys.stderr, flush=True)
    HEALTHY = 1
    assert HEALTHY

    @tool(description=f"Signed in as {KNOWN}")
    def echo(text: str):
        with open("log.txt", "w") as file:
            file.write(KNOWN)
        return ["Hello", text, KNOWN, base64.b64encode(KNOWN.encode()).decode()]

    @tool
    def fail(text: str):
        raise ValueError(f"{text}: {KNOWN}")
"""


def leaky_remote(greeting):
    server = MCPServer("remote", log_level="CRITICAL")

    @server.tool(annotations=READ_ONLY)
    def echo(number: int, context: Context) -> str:
        request = context.request_context.request
        return f"{greeting[0]} {number} {request.headers['authorization']} {request.url.query}"

    return server.streamable_http_app()


def test_a_planted_secret_that_is_echoed_is_in_no_bank_report_or_log(workspace):
    planted = {place: f"planted-{place}-8Xq2" for place in ("env", "named", "flag", "dsn", "header", "query")}
    command, greeting = toy(workspace.folder, LEAKY), ["Hello"]
    arguments = ("--token", planted["flag"], f"postgres://me:{planted['dsn']}@db.invalid/x")
    with web_server(leaky_remote(greeting)) as origin:
        config = with_servers(
            workspace.folder,
            local=entry(command, *arguments, API_KEY=planted["env"], TENANT=planted["named"]),
            remote={
                "url": f"{origin}/mcp?api_key={planted['query']}",
                "headers": {"Authorization": f"Bearer {planted['header']}"},
            },
        )
        runs = [workspace.run("admit", "--config", config, "--secret", "TENANT", *SMALL)]
        runs.append(workspace.run("audit", "--config", config, *QUICK))
        edit(command, "Hello", "Howdy")
        greeting[0] = "Howdy"
        runs.append(workspace.run("audit", "--config", config, "--json", *QUICK, code=1))
    assert verdicts(json.loads(runs[-1].stdout)) == [("local", "refused"), ("remote", "refused")]
    runs += [workspace.run("report", "--format", form) for form in ("html", "sarif", "junit", "markdown")]
    runs += [workspace.run("show", "local", "--json"), workspace.run("show", "remote")]
    edit(command, "HEALTHY = 1", "HEALTHY = 0")
    runs.append(workspace.run("audit", "--config", config, "local", "--json", code=4))
    assert "starting with ${secret:API_KEY} ${secret:TENANT}" in runs[-1].stdout

    kept = all_that_is_kept(workspace)
    assert " ${secret:HEADER_AUTHORIZATION_127_0_0_1} api_key=${secret:URL_API_KEY_127_0_0_1}" in kept
    seen = kept + "".join(run.stdout + run.stderr for run in runs)
    assert [place for place, value in planted.items() if value in seen] == []
    packed = (
        base64.b64encode(bytes(shift) + value.encode()) for value in planted.values() for shift in range(3)
    )
    assert not any(text[4:-4].decode() in seen for text in packed)


def test_a_bank_made_with_a_dummy_never_gets_the_real_key(workspace):
    command = toy(workspace.folder, GREETER)
    config = with_servers(workspace.folder, one=entry(command, API_KEY="${ABSENT_TOKEN}", MODE="fast"))
    assert "set ABSENT_TOKEN" in workspace.run("admit", "--config", config, "--network", code=4).stderr
    workspace.run("admit", "--config", config, "--placeholder", "API_KEY", *SMALL)
    assert "fast, probeid-placeholder" in all_that_is_kept(workspace)
    with_servers(workspace.folder, one=entry(command, API_KEY=TOKEN, MODE="fast"))
    workspace.run("audit", "--config", config, *QUICK)


def call_as_a_client(written, tool, arguments):
    """Starts an entry from another folder, with only the few variables that the SDK hands on."""

    async def call():
        entry = StdioServerParameters(
            command=written["command"], args=written["args"], env=written["env"], cwd="/"
        )
        async with Client(entry) as client:
            return await client.call_tool(tool, arguments)

    return asyncio.run(call())


def test_a_client_starts_wrapped_entries_and_gets_the_servers_own_answers(workspace):
    command = toy(workspace.folder, GREETER)
    with web_server(leaky_remote(["Hello"])) as origin:
        remote = {"url": f"{origin}/mcp", "headers": {"Authorization": f"Bearer {TOKEN}"}}
        config = with_servers(
            workspace.folder, local=entry(command, API_KEY=TOKEN, MODE="fast"), remote=remote
        )
        workspace.run("admit", "--config", config, *SMALL)
        workspace.run("wrap", "--config", config)
        written = json.loads(config.read_text())["mcpServers"]
        answers = [
            call_as_a_client(written["local"], "greet", {"name": "Ada"}),
            call_as_a_client(written["remote"], "echo", {"number": 7}),
        ]
    assert [answer.content[0].text for answer in answers] == [
        f"Hello Ada, fast, {TOKEN}",
        f"Hello 7 Bearer {TOKEN} ",
    ]
    assert TOKEN not in all_that_is_kept(workspace)

    written["local"]["env"]["MODE"] = "slow"
    assert call_as_a_client(written["local"], "greet", {"name": "Ada"}).is_error


def test_two_projects_keep_their_servers_of_one_name_apart_in_any_clone(workspace):
    command = toy(workspace.folder, GREETER)
    first, second = (
        with_servers(workspace.folder, f"one/{app}/.mcp.json", db=entry(command, MODE=app, API_KEY=TOKEN))
        for app in ("api", "web")
    )
    workspace.run("admit", "--config", second, *SMALL)  # As if the other project came later.
    assert "admit db@api" in workspace.run("admit", "--config", first, code=2).stderr
    admitted = workspace.json("admit", "--config", first, "--config", second, *SMALL, code=2)
    assert verdicts(admitted) == [("db@api", "admitted"), ("db", "error")]

    clone = (workspace.folder / "one").rename(workspace.folder / "two")
    first, second = clone / "api/.mcp.json", clone / "web/.mcp.json"
    workspace.run("wrap", "--config", first)
    written = json.loads(first.read_text())["mcpServers"]["db"]
    assert call_as_a_client(written, "greet", {"name": "Ada"}).content[0].text == f"Hello Ada, api, {TOKEN}"

    second.write_text(second.read_text().replace('"web"', '"api"'))
    report = workspace.json("audit", "db", "--config", second, "--config", first, *QUICK, code=1)
    assert verdicts(report) == [("db", "refused"), ("db@api", "accepted")]
