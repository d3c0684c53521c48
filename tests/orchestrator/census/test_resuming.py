"""What a sweep carries over from the last, be that finished, cut short or left with unchecked servers."""

import json
import sys

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from probeid import limits
from probeid.errors import CouldNotRunError
from probeid.model.launch import Launch
from probeid_orchestrator.census import repeats
from probeid_orchestrator.census.entries import CensusEntry, NotRun
from probeid_orchestrator.census.sources.source import Source
from probeid_orchestrator.census.sweep import Sweep
from probeid_orchestrator.cli import probeid
from probeid_orchestrator.engine.candidate import Candidate
from probeid_workers.admission.process import AdmissionProcess
from probeid_workers.server import ObservedServer
from tests.support.registry import registry
from tests.support.toy import RUNTIME, toy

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
        if killed_at:
            return None
        sweep.summary, sweep.exit_code = json.loads(result.stdout), result.exit_code
        return {one["name"]: one for one in sweep.summary["servers"]}

    return sweep


def release(folder, version, name="a"):
    return CensusEntry(
        name, Launch(tuple(toy(folder, SERVER.format(factor=version), name))), version=str(version)
    )


def no_room(server):
    raise CouldNotRunError("no room")


def fail_starts(monkeypatch, failures, message):
    """Each server's next starts fail through our fault, in a check or in a recording's own process."""
    start, result = ObservedServer.start, AdmissionProcess.result

    def is_failing(name):
        failures[name] -= 1
        return failures[name] >= 0

    def failing_start(server):
        if is_failing(server.target.name):
            raise CouldNotRunError(message)
        return start(server)

    def failing_result(process):
        if not is_failing(process.admission.target.name):
            return result(process)
        process.stop()
        result(process)
        return CouldNotRunError(message)

    monkeypatch.setattr(ObservedServer, "start", failing_start)
    monkeypatch.setattr(AdmissionProcess, "result", failing_result)


def test_a_version_that_was_never_compared_does_not_become_the_baseline(census, tmp_path):
    census([release(tmp_path, 1)])
    bank = tmp_path / "store/census/banks/a.bank"
    first = bank.read_bytes()
    census([release(tmp_path, 2)], "--follow-versions", killed_at="_requests")
    assert census([release(tmp_path, 3)], "--follow-versions", "--resume")["a"]["version"] == "2"
    assert bank.read_bytes() == first


def test_a_new_version_is_recorded_with_the_packages_that_were_checked(census, tmp_path, monkeypatch):
    source, requests = (
        f"{RUNTIME}\nimport rates\n{SERVER.format(factor='rates.FACTOR')}\nmain = serve",
        Sweep._requests,
    )

    def after_a_release(sweep):
        index.publish_wheel("rates", "2.0", "FACTOR = 3")
        return requests(sweep)

    def entry(version):
        index.publish_wheel("shop", version, source, requires=["rates"])
        return CensusEntry("a", Launch(("uvx", f"shop@{version}")), version=version)

    with registry() as index:
        monkeypatch.setenv("PROBEID_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"{index.url}/simple")
        index.publish_wheel("rates", "1.0", "FACTOR = 2")
        census([entry("1.0")])
        newer = entry("2.0")
        monkeypatch.setattr(Sweep, "_requests", after_a_release)
        assert census([newer], "--follow-versions")["a"]["verdict"] == "accepted"
        later = census([newer], "--follow-versions")["a"]
    assert (later["verdict"], later["change"]) == ("refused", "dependencies")


def test_drift_stays_a_discovery_when_servers_already_tested_are_withdrawn(census, tmp_path):
    steady, options = release(tmp_path, 1, "steady"), ("--delta", "0.04")
    census([steady, release(tmp_path, 1)])
    census([steady], *options, killed_at="_requests")
    entries = [CensusEntry("steady", not_run=NotRun("deleted")), release(tmp_path, 2)]
    assert census(entries, *options, "--resume")["a"]["verdict"] == "refused"


def test_a_bank_saved_just_before_a_kill_is_a_first_sighting(census, tmp_path):
    census([release(tmp_path, 1)], killed_at="_save_first_sighting")
    assert census([release(tmp_path, 1)], "--resume")["a"]["verdict"] == "recorded"


def test_unchanged_code_gets_short_draws_until_it_changes_and_new_versions_go_first(
    census, tmp_path, monkeypatch
):
    monkeypatch.setattr(repeats, "is_full_check_due", lambda short_draws, every, _: short_draws + 1 >= every)
    monkeypatch.setattr("probeid_orchestrator.engine.executors.local.cores", lambda: 1)
    entries = [release(tmp_path, 1, name) for name in "ab"]
    census(entries)
    script = tmp_path / "b" / "server.py"
    script.write_text(f"# A harmless edit.\n{script.read_text()}")
    night = census([entries[0], replace(entries[1], version="2")])
    assert night["b"]["time"] < night["a"]["time"]
    assert [(one["verdict"], one["short_draws"]) for one in night.values()] == [
        ("accepted", 1),
        ("accepted", 0),
    ]
    assert "tolerance of 50%" in night["a"]["reason"] and "50%" not in night["b"]["reason"]
    assert "For the 1 server whose unchanged code" in census.summary["guarantee"]
    assert [one["short_draws"] for one in census(entries, "--full-every", "2").values()] == [0, 1]


def test_our_own_failure_is_retried_and_then_left_for_resuming(census, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CENSUS_RETRY_SECONDS", 0.0)
    monkeypatch.setattr(limits, "CENSUS_ATTEMPTS", 2)
    census([release(tmp_path, 1), release(tmp_path, 1, "b")])
    entries = [release(tmp_path, 1), release(tmp_path, 2, "b"), release(tmp_path, 1, "new")]
    bank = (tmp_path / "store/census/banks/a.bank").read_bytes()
    failures = {"a": 99, "b": 1, "new": 2}
    fail_starts(monkeypatch, failures, "cannot write to /cache: No space left on device")
    (only,) = census(entries).values()
    assert (only["name"], only["new_drift"], census.exit_code) == ("b", True, 1)
    assert list(census.summary["unchecked"]) == ["a", "new"] and "/cache" in census.summary["unchecked"]["a"]
    assert census(entries, "--resume").keys() == {"b", "new"}
    failures["a"] = 0
    assert (census(entries, "--resume")["a"]["verdict"], census.summary["run"]) == ("accepted", 2)
    assert (tmp_path / "store/census/banks/a.bank").read_bytes() == bank

    failures["a"] = 99
    assert not census(entries[:1]) and (census.summary["verdict"], census.exit_code) == ("error", 4)
    monkeypatch.setattr(limits, "CENSUS_RESUME_HOURS", 0)
    census(entries[:1], "--resume")
    assert census.summary["run"] == 4


def test_a_package_that_did_not_start_is_run_again_only_when_due_or_changed(census, tmp_path, monkeypatch):
    def reason(version, *options):
        launch = Launch((sys.executable, "-c", "raise KeyError('x')"), untrusted=True)
        return census([CensusEntry("a", launch, version=version)], *options)["a"]["reason"]

    monkeypatch.setattr(repeats, "is_full_check_due", lambda skipped, *_: skipped == 2)
    failed = reason("1")
    assert failed.endswith("KeyError: 'x'")
    assert [reason("1") for _ in range(3)] == [failed + repeats.NOT_TRIED] * 2 + [failed]
    assert reason("2") == reason("2", "--budget", "60") == failed


def test_a_refusal_outlasts_a_second_test_that_could_not_run(census, tmp_path, monkeypatch):
    def could_not_run(first, *_):
        second = Candidate.with_own_draw(first.subject, first.stored, first.options)
        monkeypatch.setattr(ObservedServer, "start", no_room)
        return second

    census([release(tmp_path, 1)])
    monkeypatch.setattr("probeid_orchestrator.census.sweep.second_test", could_not_run)
    found = census([release(tmp_path, 2)], "--delta", "0.1")["a"]
    assert found["reason"].startswith("refused once") and found["e_value"] == 5


def test_a_failure_leads_to_a_full_check_and_a_lasting_one_enters_history(census, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CENSUS_RETRY_SECONDS", 0.0)
    monkeypatch.setattr(limits, "CENSUS_ATTEMPTS", 2)
    monkeypatch.setattr(repeats, "is_full_check_due", lambda _, every, __: every == 1)
    entries = [release(tmp_path, 1), release(tmp_path, 1, "never")]
    census(entries[:1])
    fail_starts(monkeypatch, {"a": 1, "never": 99}, "no room")
    (only,) = census(entries).values()
    assert (only["name"], only["verdict"], only["short_draws"]) == ("a", "accepted", 0)
    for _ in range(2):
        night = census(entries)
        assert (night["never"]["verdict"], night["never"]["reason"]) == ("error", "no room")
        assert night["a"]["short_draws"] and not census.summary["unchecked"]
