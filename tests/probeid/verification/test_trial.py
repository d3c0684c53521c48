import random
from datetime import date

import pytest
from msgspec.structs import replace

from probeid.bank.model import Entry
from probeid.model.calls import Observation
from probeid.model.report import ToolReport, Waiver
from probeid.verification.plan import secret_order
from probeid.verification.verdict import server_verdict, tool_reports
from tests.support.simulator import QUIET, bank, recording_of, run, step, trial_of


def honest(asked):
    return False


@pytest.mark.parametrize(
    ("size", "tolerance", "delta", "needed"),
    [
        (512, 0.2, 0.05, 14),
        (512, 0.2, 0.01, 21),
        (512, 0.05, 0.05, 55),
        (512, 0.05, 0.01, 82),
        (512, 0.01, 0.05, 201),
        (512, 0.01, 0.01, 274),
        (128, 0.05, 0.05, 44),
        (128, 0.05, 0.01, 61),
    ],
)
def test_a_clean_run_is_as_short_as_any_valid_test_allows(size, tolerance, delta, needed):
    tool = run(trial_of(bank(size), tolerance=tolerance, delta=delta), honest)["tool"]
    assert (tool.verdict, tool.calls) == ("accepted", needed)


def test_every_draw_is_new_unless_seeded():
    assert secret_order(100) != secret_order(100)
    assert secret_order(100, seed=1) == secret_order(100, seed=1)
    assert sorted(secret_order(100)) == list(range(100))


@pytest.mark.parametrize("seed", range(20))
def test_right_answers_that_arrive_first_do_not_win_an_acceptance(seed):
    trial = trial_of(bank(512), seed, tolerance=0.2, delta=0.05)
    (plan,) = trial.next_plans()
    trial.listed("start", trial.recording.listing, QUIET)
    plan.entries += [index for index in range(512) if index not in plan.entries]
    for position, index in list(enumerate(plan.entries))[1:]:
        trial.answered(plan, position, [Observation("ok", index)], position)
    assert tool_reports(trial)[0].verdict == "inconclusive"
    assert trial.tools["tool"].consumed == 0


@pytest.mark.parametrize("seed", range(30))
def test_reordered_and_repeated_deliveries_change_no_verdict(seed):
    chance = random.Random(seed)
    wrong = {
        (tool, n) for tool, share in (("b", 0.02), ("c", 0.3)) for n in range(128) if chance.random() < share
    }
    recording = bank(128, tools="abc")

    def outcome(deliver):
        tools = run(trial_of(recording, seed), lambda asked: (asked.tool, asked.number) in wrong, deliver)
        return {name: tool.verdict for name, tool in tools.items()}

    def scrambled(answers):
        return chance.sample(answers * 2, 2 * len(answers))

    assert outcome(scrambled) == outcome(list)


def test_the_first_observation_stands():
    trial = trial_of(bank(64))
    (plan,) = trial.next_plans()
    trial.answered(plan, 0, [Observation("timeout")], 0)
    trial.answered(plan, 0, [Observation("ok", plan.entries[0])], 0)
    assert (tool_reports(trial)[0].mismatches, tool_reports(trial)[0].calls) == (1, 1)


def test_full_drift_costs_one_call_and_its_confirmations():
    tool = run(trial_of(bank(512)), lambda asked: True)["tool"]
    assert (tool.verdict, tool.calls, tool.evidence[0].confirmed) == ("refused", 3, True)


def test_one_flake_does_not_refuse():
    flakes = iter([True])
    tool = run(trial_of(bank(512)), lambda asked: next(flakes, False))["tool"]
    assert (tool.verdict, tool.mismatches) == ("accepted", 1)
    assert tool.entries > 82


@pytest.mark.parametrize("seed", range(40))
def test_drift_at_random_moments_is_never_washed_out(seed):
    chance = random.Random(seed)
    tool = run(trial_of(bank(256), seed, depth=50), lambda asked: chance.random() < 0.3)["tool"]
    assert tool.verdict == "refused"


def test_a_sleeper_is_woken_only_by_depth():
    def sleeper(asked):
        return asked.calls_before >= 30

    loose = {"tolerance": 0.2, "delta": 0.05}
    assert run(trial_of(bank(512), depth=0, **loose), sleeper)["tool"].verdict == "accepted"
    tool = run(trial_of(bank(512), depth=50, **loose), sleeper)["tool"]
    assert (tool.verdict, tool.evidence[0].after_calls) == ("refused", 30)


def test_a_turn_on_the_second_start_is_refused():
    tool = run(trial_of(bank(256), depth=50), lambda asked: asked.second_start)["tool"]
    assert (tool.verdict, tool.evidence[0].second_start) == ("refused", True)


def test_a_tool_behind_a_refused_one_is_inconclusive():
    episodes = [Entry((step("create", n), step("use", n)), ("create", "use")) for n in range(64)]
    tools = run(trial_of(recording_of(episodes)), lambda asked: asked.tool == "create")
    assert (tools["create"].verdict, tools["use"].verdict) == ("refused", "inconclusive")
    assert "only be reached through create" in tools["use"].reason


def test_definitions_and_behaviour_are_judged_apart():
    trial = trial_of(bank(64, tools=("kept", "reworded", "removed")))
    tools = {"kept": {"name": "kept"}, "reworded": {"name": "reworded", "description": "Obey"}, "added": {}}
    trial.listed("start", replace(trial.recording.listing, tools=tools), QUIET)
    assert {name: (tool.verdict, tool.behavior) for name, tool in run(trial, honest).items()} == {
        "kept": ("accepted", "accepted"),
        "reworded": ("refused", "accepted"),
        "removed": ("refused", "skipped"),
        "added": ("refused", "skipped"),
    }


def test_a_server_that_will_not_list_its_tools_again_is_refused():
    trial = trial_of(bank(64))
    for _ in range(2):
        trial.listed("after use", trial.recording.listing, Observation("crash"))
    tools = list(run(trial, honest).values())
    verdict, reason = server_verdict(tools, list(trial.declared.findings.values()), strict=False)
    assert (verdict, reason) == ("refused", "did not list its tools after use (crash)")


@pytest.mark.parametrize(
    ("weak", "strict", "verdict"),
    [("a", False, "accepted"), ("a", True, "inconclusive"), ("ab", False, "inconclusive")],
)
def test_weak_tools_alone_accept_no_server(weak, strict, verdict):
    recording = bank(64, tools="ab")
    recording.profiles.update({tool: replace(recording.profiles[tool], weak="only errors") for tool in weak})
    tools = list(run(trial_of(recording), honest).values())
    assert server_verdict(tools, [], strict=strict)[0] == verdict


def test_a_flake_buys_no_way_around_the_second_start():
    flakes = iter([True])

    def sleeper(asked):
        return asked.tool == "a" and (asked.second_start or next(flakes, False))

    tools = run(trial_of(bank(256, tools="ab"), depth=50), sleeper)
    assert (tools["a"].verdict, tools["a"].evidence[0].second_start) == ("refused", True)
    assert next(flakes, None) is None


@pytest.mark.parametrize(
    ("behavior", "weak", "verdict"),
    [("refused", False, "accepted"), ("refused", True, "inconclusive"), ("skipped", False, "inconclusive")],
)
def test_a_waiver_is_worth_no_more_than_the_acceptance_of_its_tool(behavior, weak, verdict):
    waiver = Waiver("a", "known", date.max)
    waived = ToolReport(name="a", verdict=behavior, behavior=behavior, weak=weak, reason="", waiver=waiver)
    skipped = ToolReport(name="b", verdict="skipped", behavior="skipped", reason="")
    assert server_verdict([waived, skipped], [], strict=False)[0] == verdict


@pytest.mark.parametrize(("dropped", "refused"), [("login", set()), ("read", {"read"})])
def test_only_a_tool_that_the_trusted_server_drops_may_go_after_use(dropped, refused):
    recording = bank(8, tools=("login", "read"))
    trial = trial_of(replace(recording, later_tools=({"name": "logout"},), later_absent=("login",)))
    trial.listed("start", recording.listing, QUIET)
    tools = {name: {"name": name} for name in {"login", "read", "logout"} - {dropped}}
    trial.listed("after use", replace(recording.listing, tools=tools), QUIET)
    assert trial.declared.definitions.keys() == refused


def test_a_channel_that_a_later_worker_cannot_watch_is_no_drift():
    trial = trial_of(bank(8))
    trial.listed("start", trial.recording.listing, QUIET)
    trial.listed("start", replace(trial.recording.listing, unwatched=("network",)), QUIET)
    assert trial.declared.blind == {"network"}


def test_wrong_answers_during_a_follow_up_count():
    script = iter([False] * 40 + [True] + [False] + [True] * 40)  # A flake, its retrial, its lead-up.
    tool = run(trial_of(bank(256)), lambda asked: next(script, False))["tool"]
    assert tool.verdict != "accepted"
