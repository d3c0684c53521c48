"""A sweep is cut short, and its registry moves on before it is resumed."""

import json

import pytest
from click.testing import CliRunner

from probeid.model.launch import Launch
from probeid_orchestrator.census.entries import CensusEntry, NotRun
from probeid_orchestrator.census.sources.source import Source
from probeid_orchestrator.census.sweep import Sweep
from probeid_orchestrator.cli import probeid
from tests.support.toy import toy

SERVER = """
@tool
def scale(n: int):
    return f"{{n * {factor}}} in all"
"""


@pytest.fixture
def census(tmp_path, monkeypatch):
    """Sweeps these entries. With `killed_at`, it ends where that method would begin."""

    def sweep(entries, *options, killed_at=None):
        def killed(*_):
            raise KeyboardInterrupt

        arguments = ["census", "--registry", "all.json", "--probes", "4", "--store", tmp_path / "store"]
        with monkeypatch.context() as patch:
            patch.setattr(Source, "entries", lambda *_: iter(entries))
            if killed_at:
                patch.setattr(Sweep, killed_at, killed)
            result = CliRunner().invoke(probeid, [*map(str, arguments), "--json", *options])
        return None if killed_at else {one["name"]: one for one in json.loads(result.stdout)["servers"]}

    return sweep


def release(folder, version, name="a"):
    return CensusEntry(
        name, Launch(tuple(toy(folder, SERVER.format(factor=version), name))), version=str(version)
    )


def test_a_version_that_was_never_compared_does_not_become_the_baseline(census, tmp_path):
    census([release(tmp_path, 1)])
    bank = tmp_path / "store/census/banks/a.bank"
    first = bank.read_bytes()
    census([release(tmp_path, 2)], "--follow-versions", killed_at="_requests")
    assert census([release(tmp_path, 3)], "--follow-versions", "--resume")["a"]["version"] == "2"
    assert bank.read_bytes() == first


def test_drift_stays_a_discovery_when_servers_already_tested_are_withdrawn(census, tmp_path):
    steady, options = release(tmp_path, 1, "steady"), ("--delta", "0.04")
    census([steady, release(tmp_path, 1)])
    census([steady], *options, killed_at="_requests")
    entries = [CensusEntry("steady", not_run=NotRun("deleted")), release(tmp_path, 2)]
    assert census(entries, *options, "--resume")["a"]["verdict"] == "refused"
