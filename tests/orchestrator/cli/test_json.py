"""With --json, stdout is one document, however a command ends."""

import json

import click
import pytest

from probeid.errors import CouldNotRunError
from probeid_orchestrator.cli import COMMANDS
from probeid_orchestrator.cli.setup import budget
from tests.support.banks import default_store, run, save


def document(*arguments, code=0):
    result = run(*arguments)
    assert result.exit_code == code, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("arguments", "cause", "said"),
    [
        *(([name, "--json", "--wrong"], "bad input", "No such option") for name in COMMANDS),
        (["--json", "verify"], "bad input", "--json"),
        (["verfy", "--json"], "bad input", "verfy"),
        (["verify", "--json"], "bad input", "NAME"),
        (["verify", "a", "--delta=x", "--json"], "bad input", "--delta"),
        (["audit", "--config=absent.json", "--json"], "bad input", "absent.json"),
        (["verify", "absent", "--json"], "no bank", "absent"),
        (["waive", "absent", "tool", "--json"], "no bank", "absent"),
        (["keys", "pin", "--json"], "no bank", "no banks"),
        (["diff", "--json"], "bad input", "no saved run"),
    ],
    ids=str,
)
def test_bad_usage_prints_a_document(arguments, cause, said):
    printed = document(*arguments, code=2)
    assert (printed["schema"], printed["cause"], printed["exit_code"]) == ("probeid.error/1", cause, 2)
    assert said in printed["reason"]


def test_a_servers_own_flag_asks_for_no_document():
    result = run("verify", "absent", "--", "server", "--json")
    assert (result.exit_code, result.stdout) == (2, "")


@pytest.mark.parametrize(
    ("error", "code"),
    [(CouldNotRunError("no"), 4), (OSError("full"), 4), (KeyError(), 4), (KeyboardInterrupt(), 130)],
)
@pytest.mark.parametrize(
    ("printed", "schema"), [('{"schema": "own"}', "own"), ('{"schema": "ow', "probeid.error/1")]
)
def test_a_late_failure_keeps_a_whole_document_and_replaces_a_part(monkeypatch, error, code, printed, schema):
    def fail(**_):
        click.echo(printed.encode())
        raise error

    monkeypatch.setattr(budget.command, "callback", fail)
    assert document("budget", "--margin=0.1", "--json", code=code)["schema"] == schema


def test_waive_gives_the_waiver_and_the_digest_to_pin():
    save(default_store())
    waived = document("waive", "demo", "greet", "--reason=known", "--until=2999-01-01", "--json")
    assert waived["waiver"] == {"tool": "greet", "reason": "known", "expires": "2999-01-01"}
    assert waived["digest"] == default_store().load("demo").digest
    assert document("waive", "demo", "greet", "--lift", "--json")["waiver"] is None


def test_wrap_and_unwrap_say_what_changed_and_what_was_left(tmp_path):
    config = tmp_path / "mcp.json"
    servers = {"good": {"command": "node", "args": ["a.js"]}, ".bad": {"command": "node"}}
    config.write_text(before := json.dumps({"mcpServers": servers}))
    planned = document("wrap", "good", "--config", config, "--dry-run", "--json")
    assert (planned["changes"][0]["name"], planned["saved"], config.read_text()) == ("good", [], before)
    wrapped = document("wrap", "--config", config, "--json", code=2)
    assert ([one["name"] for one in wrapped["failures"]], wrapped["unadmitted"]) == ([".bad"], ["good"])
    assert (tmp_path / wrapped["saved"][0]["backup"]).read_text() == before
    assert document("unwrap", "--config", config, "--json")["changes"][0]["launch"] == "node a.js"
    assert document("unwrap", "--config", config, "--json")["changes"] == []
