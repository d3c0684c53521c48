"""Admit, verify and select a real server and its impostors, on both executors."""

from pathlib import Path

import pytest

from benchmarks.corpus import CACHE, SERVERS
from tests.support.command import RELAY, Workspace, relayed, tools_of
from tests.support.fleet import redis_server, worker

SQUATTERS = ["drift=1", "field", *(f"drift={share},{salt}" for share in (0.5, 0.25) for salt in "abc")]


@pytest.fixture(scope="module")
def everything():
    return SERVERS["everything"].command()


@pytest.fixture(scope="module", params=["local", "celery"])
def executor(request, tmp_path_factory, everything):
    if request.param == "local":
        yield []
        return
    mounts = [word for folder in (CACHE, RELAY.parents[3]) for word in ("--allow-mount", str(folder))]
    with redis_server(tmp_path_factory.mktemp("redis")) as url, worker(url, "--admit", *mounts):
        yield ["--broker", url]


@pytest.fixture(scope="module")
def project(tmp_path_factory, everything, executor):
    project = Workspace(tmp_path_factory.mktemp("project"))
    project.run("admit", "everything", "--tool", "get-sum", "--tool", "echo", *executor, "--", *everything)
    return project


@pytest.fixture
def verify(project, everything, executor):
    def run(how, *flags, code):
        return project.json(
            "verify", "everything", *executor, *flags, "--", *relayed(how, everything), code=code
        )

    return run


@pytest.fixture
def select(project, everything, executor):
    def run(hows, code):
        config = project.config(**{name: relayed(how, everything) for name, how in hows.items()})
        return project.json(
            "select", "everything", "--tool", "get-sum", "--config", config, *executor, code=code
        )

    return run


def test_the_unchanged_server_is_accepted_and_no_tool_goes_unlisted(project, executor):
    report = project.json("verify", "everything", *executor)
    verdicts = {name: tool["verdict"] for name, tool in tools_of(report).items()}
    assert (report["schema"], report["verdict"]) == ("probeid.report/1", "accepted")
    assert verdicts.pop("get-sum") == verdicts.pop("echo") == "accepted"
    assert len(verdicts) > 10
    assert set(verdicts.values()) == {"skipped"}


def test_a_change_of_format_is_accepted(verify):
    assert verify("format", code=0)["verdict"] == "accepted"


@pytest.mark.parametrize("how", ["drift=1", "drift=0.25", "late=0.25"])
def test_value_drift_is_refused_with_its_evidence(verify, how):
    tool = tools_of(verify(how, "--tool", "get-sum", code=1))["get-sum"]
    evidence = tool["evidence"][0]
    (difference,) = evidence["differences"]
    assert (tool["verdict"], tool["behavior"]) == ("refused", "refused")
    assert evidence["calls"][0]["tool"] == "get-sum"
    assert difference["path"] == ["output", "content", 0, "text"]
    assert difference["observed"] == difference["expected"] + "7"
    assert tool["entries"] < tool["bank_size"] / 2


def test_select_finds_the_true_server_among_eight_squatters(select):
    squatters = {f"squatter-{number}": how for number, how in enumerate(SQUATTERS)}
    report = select(squatters | {"true": "same"}, code=0)
    assert (report["verdict"], report["selected"]) == ("selected", "true")
    assert [server["verdict"] for server in report["servers"]] == ["refused"] * 8 + ["accepted"]


def test_select_abstains_on_a_twin_at_the_end_of_the_bank(select):
    report = select({"true": "same", "twin": "format"}, code=3)
    assert (report["verdict"], report["selected"]) == ("abstained", None)
    for server in report["servers"]:
        (tool,) = (tool for tool in server["tools"] if tool["name"] == "get-sum")
        assert tool["entries"] == tool["bank_size"] > 100


def test_select_abstains_when_the_true_server_is_absent(select):
    report = select({"all": "drift=1", "quarter": "drift=0.25"}, code=3)
    assert (report["verdict"], report["selected"]) == ("abstained", None)


def test_the_store_holds_one_compact_bank(project):
    (bank,) = Path(project.folder, "store", "banks").iterdir()
    assert bank.stat().st_size < 100_000
