"""Two orchestrators over one history."""

import pytest

from probeid import limits
from probeid_orchestrator.census.leases import Lease
from probeid_orchestrator.history.database import open_history
from probeid_orchestrator.history.model import ServerRecord


@pytest.fixture
def history(tmp_path):
    with open_history(tmp_path, create=True) as opened:
        opened.begin("source")
        yield opened


@pytest.fixture
def pair(history):
    return Lease(history, 1, is_alone=True), Lease(history, 1, is_alone=False)


def let_leases_run_out(history):
    history.execute("UPDATE orchestrators SET expires = 0")


def test_a_server_is_taken_over_only_from_a_lost_orchestrator_whose_result_is_then_void(history, pair):
    first, second = pair
    assert first.claim("a") and not second.claim("a")
    let_leases_run_out(history)
    assert second.await_free({"a"}) == {"a"} and second.claim("a")
    first.put_off("a", "too late")
    assert not first.holds("a") and not first.release("a") and not history.unchecked(1)
    assert second.release("a")
    history.add(ServerRecord(run=1, name="a", verdict="accepted"))
    assert not first.claim("a") and not first.await_free({"a"})


def test_attempts_are_counted_across_orchestrators_and_anew_on_resuming(history, pair, monkeypatch):
    monkeypatch.setattr(limits, "CENSUS_RETRY_SECONDS", 0.0)
    for lease in pair:
        assert lease.claim("a")
        lease.put_off("a", "the disk is full")
    monkeypatch.setattr(limits, "CENSUS_RETRY_SECONDS", 3600.0)
    assert not pair[0].claim("a")
    monkeypatch.setattr(limits, "CENSUS_ATTEMPTS", 2)
    assert not pair[0].await_free({"a"}) and history.unchecked(1) == {"a": "the disk is full"}
    assert Lease(history, 1, is_alone=True).claim("a")


def test_a_sweep_is_settled_once_and_then_takes_no_result(history, pair):
    first, second = pair
    settled = []
    first.claim("listed for the first alone")
    let_leases_run_out(history)
    second.end_sweep(lambda: settled.append("second"))
    late = Lease(history, 1, is_alone=False)
    for lease in (first, late):
        assert not lease.claim("b") and not lease.release("listed for the first alone")
        lease.end_sweep(lambda: settled.append("again"))
    assert settled == ["second"]
    assert history.unchecked(1) == {"listed for the first alone": "its orchestrator was lost"}
