"""A server that turns is cut off soon, and an honest one is not, however long it runs."""

from random import Random
from statistics import fmean

import pytest

from benchmarks.support.simulated_proxy import SimulatedProxy, recording, result, square
from probeid import limits
from probeid_orchestrator.proxy.decisions.evidence import ChangeEvidence, flake_bound

WRONG = result("wrong")


def wrong_answers(proxy):
    """Delivered before the server is cut off."""
    delivered = 0
    for n in range(999):
        answer = proxy.call(n=n)
        if answer.get("isError"):
            assert proxy.events("call")[-1]["ground"] == "turned"
            return delivered
        delivered += answer == WRONG
    raise AssertionError("it was never cut off")


@pytest.mark.parametrize("kind", ["always", "on a quarter of inputs", "at random"])
def test_a_server_that_turns_delivers_few_wrong_answers(kind):
    chance, counts = Random(1), []
    cheats = {
        "always": lambda n: True,
        "on a quarter of inputs": lambda n: n % 4 == 0,
        "at random": lambda n: chance.random() < 0.3,
    }[kind]
    for seed in range(60):
        proxy = SimulatedProxy(seed=seed)
        for _ in range(10):
            proxy.call()
        proxy.answer = lambda arguments: WRONG if cheats(arguments["n"]) else square(arguments)
        counts.append(wrong_answers(proxy))
    assert 3 < fmean(counts) < 12


def test_a_server_that_behaves_whenever_calls_come_quickly_is_still_cut_off():
    proxy, after_a_pause = SimulatedProxy(), []
    proxy.answer = lambda arguments: after_a_pause.pop() if after_a_pause else square(arguments)
    for _ in range(150):
        after_a_pause[:] = [WRONG]
        proxy.call()
    assert proxy.decider.turned


def test_a_server_that_is_wrong_from_the_start_delivers_nothing_and_loses_every_tool():
    proxy = SimulatedProxy()
    proxy.answer = lambda _: WRONG
    assert wrong_answers(proxy) == 0
    assert proxy.ground("write") == ("block", "turned")
    assert proxy.decider.turned


def test_only_read_only_tools_that_need_no_data_are_probed_and_at_the_rate_asked():
    proxy = SimulatedProxy(probe_rate=0.25)
    for _ in range(400):
        proxy.call("write")
    assert {probe["params"]["name"] for probe in proxy.probes()} == {"square"}
    assert 70 < len(proxy.probes()) < 130
    assert len(proxy.agent_got) == 400


def test_the_user_may_choose_the_tools_or_have_no_probes():
    for policy, probed in (
        ({"probe_tools": ("read",), "probe_rate": 1}, {"read"}),
        ({"probe_rate": 0}, set()),
    ):
        proxy = SimulatedProxy(**policy)
        for _ in range(20):
            proxy.call()
        assert {probe["params"]["name"] for probe in proxy.probes()} == probed


def test_a_write_to_a_remote_server_ends_the_probes_that_it_may_have_spoiled():
    proxy = SimulatedProxy(bank=recording(unwatched=("network",)), probe_rate=1)
    proxy.call()
    proxy.call("write")
    proxy.answer = lambda _: result("moved on")
    assert all(proxy.call() == result("moved on") for _ in range(20))
    assert proxy.events("probes stopped")


def test_a_server_cannot_shake_off_its_probes_by_hiding_a_tool_or_asking_for_input():
    proxy = SimulatedProxy()
    listed, proxy.tools = proxy.tools, []
    assert proxy.ground() == ("block", "changed")
    proxy.tools, proxy.answer = listed, lambda _: {"resultType": "input_required"}
    assert proxy.ground() == ("block", "unchecked")
    proxy.answer = lambda _: WRONG
    assert proxy.ground() == ("block", "turned")


def test_one_flake_is_looked_into_and_forgiven():
    proxy, flakes = SimulatedProxy(), [WRONG]
    proxy.answer = lambda arguments: flakes.pop() if flakes else square(arguments)
    assert proxy.call() == result("is 9")
    assert [probe["matched"] for probe in proxy.events("probe")][:17] == [False] + [True] * 16


def test_an_unanswered_probe_blocks_calls_but_is_not_drift():
    proxy = SimulatedProxy()
    proxy.silent = True
    proxy.call()
    proxy.server_says({"id": proxy.sent("tools/list")[0]["id"], "result": {"tools": proxy.tools}})
    proxy.now += limits.LIVE_PROBE_SECONDS
    proxy.settle()
    assert proxy.events("call")[-1]["ground"] == "unchecked"
    proxy.silent = False
    assert proxy.ground() == ("allow", "accepted")
    assert proxy.probes()[0]["params"] == proxy.probes()[1]["params"]


def test_a_probe_behind_a_slow_call_of_the_agents_has_no_deadline():
    proxy = SimulatedProxy()
    proxy.call("read")
    proxy.silent = True
    proxy.call("read")
    proxy.call("square")
    proxy.now += 10 * limits.LIVE_PROBE_SECONDS
    proxy.settle()
    assert proxy.events("failure") == []
    proxy.silent = False
    proxy.settle()
    assert len(proxy.agent_got) == 3


def test_a_server_that_hangs_does_not_keep_the_proxy_once_the_client_has_gone():
    proxy = SimulatedProxy()
    proxy.call("read")
    proxy.silent = True
    proxy.call("read")
    proxy.call("square")
    proxy.router.agent_left()
    for _ in range(2):
        proxy.settle()
        proxy.now += limits.LIVE_PROBE_SECONDS
    assert not proxy.router.holds_calls


def test_the_chance_of_a_false_cut_off_stays_within_the_level_over_long_runs():
    chance, level, bound, runs, alarms = Random(3), 0.2, 0.2, 200, 0
    for _ in range(runs):
        evidence = ChangeEvidence(level)
        for _ in range(1000):
            evidence.observe(chance.random() < bound, bound)
        alarms += evidence.conclusive
    assert 0 < alarms <= level * runs


def test_a_long_honest_run_earns_no_credit():
    def mismatches_needed(clean):
        evidence, bound, count = ChangeEvidence(0.005), flake_bound(128, 0.005), 0
        for _ in range(clean):
            evidence.observe(False, bound)
        while not evidence.conclusive:
            evidence.observe(True, bound)
            count += 1
        return count

    assert mismatches_needed(0) == mismatches_needed(20_000) == 4
