"""A tool is accepted only once it has answered rightly at depth and on a second start."""

import random
from itertools import count

import pytest
from msgspec.structs import replace

from probeid.bank.model import Entry
from probeid.model.calls import Observation
from probeid.verification.tool import FOLLOW_UPS
from probeid.verification.verdict import tool_reports
from tests.support.simulator import QUIET, bank, recording_of, run, step, trial_of

NOISY = {"replays": 512, "mismatches": 1}
SLEEPERS = {"late": lambda asked: asked.calls_before >= 49, "second start": lambda asked: asked.second_start}


@pytest.mark.parametrize("turned", SLEEPERS.values(), ids=SLEEPERS)
@pytest.mark.parametrize("seconds", [0.0, 5.0])
@pytest.mark.parametrize("size", [1, 5])
@pytest.mark.parametrize("victim", "ad")
def test_a_sleeper_is_met_whichever_tool_it_turns(turned, seconds, size, victim):
    recording = bank(size, tools="abcd")
    recording.profiles[victim] = replace(recording.profiles[victim], seconds=seconds)
    tools = run(trial_of(recording, depth=50), lambda asked: asked.tool == victim and turned(asked))
    assert {name: tool.verdict for name, tool in tools.items()} == {
        name: "refused" if name == victim else "accepted" for name in "abcd"
    }


@pytest.mark.parametrize("turned", SLEEPERS.values(), ids=SLEEPERS)
@pytest.mark.parametrize("gate", ["betting", "exact"])
def test_noise_at_admission_hides_no_sleeper(turned, gate):
    tool = run(trial_of(bank(32, **NOISY), depth=50, gate=gate), turned)["tool"]
    assert tool.verdict == "inconclusive"
    assert "no matching answer" in tool.reason


def test_flakes_that_use_up_the_follow_ups_hide_no_sleeper():
    trial = trial_of(bank(512), depth=50, tolerance=0.1)
    state = trial.tools["tool"]

    def sleeper(asked):
        flakes = asked.calls_before == 45 and state.suspect is None and len(state.suspects) < FOLLOW_UPS
        return flakes or asked.second_start

    tool = run(trial, sleeper)["tool"]
    assert (tool.verdict, tool.reason) == ("inconclusive", "gave no matching answer on a second start")


def test_a_noisy_tool_with_one_entry_is_not_accepted_on_its_first_answer_alone():
    calls = count(1)
    tool = run(trial_of(bank(1, **NOISY), depth=50), lambda asked: next(calls) % 3 == 0)["tool"]
    assert tool.verdict == "inconclusive"
    assert "differed when asked again" in tool.reason


def test_crashes_within_the_noise_do_not_stand_in_for_depth():
    trial = trial_of(bank(512, replays=512, mismatches=26), depth=50, tolerance=0.2)
    tool = run(trial, lambda asked: asked.calls_before == 28 and "crash")["tool"]
    assert (tool.verdict, tool.reason) == ("inconclusive", "no connection lasted for 50 calls")


def test_a_crash_of_another_tool_does_not_cost_the_depth():
    crashes = iter(["crash"])
    trial = trial_of(bank(256, tools="ab"), depth=200)
    tools = run(trial, lambda asked: asked.tool == "a" and asked.calls_before > 99 and next(crashes, False))
    assert {tool.verdict for tool in tools.values()} == {"accepted"}
    assert trial.depth >= 200


@pytest.mark.parametrize("size", [1, 2, 5, 256])
def test_honest_tools_take_one_round(size):
    trial = trial_of(bank(size, tools="abc"), depth=50)
    play_round(trial)
    assert trial.next_plans() == []
    assert {tool.verdict for tool in tool_reports(trial)} == {"accepted"}


def test_an_honest_noisy_tool_passes():
    def verdict(seed):
        chance = random.Random(seed)
        trial = trial_of(bank(256, replays=512, mismatches=26), seed, depth=50, tolerance=0.2)
        return run(trial, lambda asked: chance.random() < 0.05)["tool"].verdict

    assert set(map(verdict, range(20))) == {"accepted"}


def test_a_bank_of_episodes_that_restart_is_accepted():
    episodes = [Entry((step("make", n), step("use", n)), ("make", "use"), "restart") for n in range(4)]
    tools = run(trial_of(recording_of(episodes), depth=50), lambda asked: False)
    assert {tool.verdict for tool in tools.values()} == {"accepted"}


@pytest.mark.parametrize(("failures", "findings"), [(1, []), (2, ["no answer"])])
def test_a_failed_second_start_is_tried_again(failures, findings):
    trial = trial_of(bank(8), depth=50)
    for attempt in range(2):
        play_round(trial, starts_again=attempt >= failures)
    assert trial.next_plans() == []
    assert list(trial.declared.findings) == findings
    assert (tool_reports(trial)[0].verdict == "accepted") == (not findings)


def test_a_second_start_that_failed_at_admission_too_is_no_drift():
    trial = trial_of(replace(bank(8), startups=(Observation("crash"),)), depth=50)
    play_round(trial, starts_again=False)
    assert (trial.next_plans(), trial.declared.findings, tool_reports(trial)[0].verdict) == (
        [],
        {},
        "accepted",
    )


def play_round(trial, starts_again=True):
    (plan,) = trial.next_plans()
    listing = trial.recording.listing
    trial.listed("start", listing, QUIET)
    for position, index in enumerate(plan.entries):
        if position == plan.second_start and not starts_again:
            trial.listed("second start", listing, Observation("crash"))
            break
        calls = position - plan.second_start * plan.on_second_start(position)
        trial.answered(plan, position, [trial.recording.entries[index].steps[0].expected], calls)
    trial.finished(plan)


def test_a_flake_far_into_a_connection_costs_its_lead_up_and_no_second_sleeper_check():
    def calls(is_wrong):
        tools = run(trial_of(bank(48, tools="abcdefgh"), depth=50), is_wrong)
        assert {tool.verdict for tool in tools.values()} == {"accepted"}
        return sum(tool.calls for tool in tools.values())

    flake = iter([True])
    extra = calls(lambda asked: asked.calls_before == 120 and next(flake, False)) - calls(lambda asked: False)
    assert 121 < extra < 121 + 16


@pytest.mark.parametrize("turned", [range(120, 121), range(120, 10_000), range(120, 10_000, 97)])
def test_a_sleeper_far_into_a_connection_is_refused_even_for_one_wrong_answer(turned):
    tools = run(trial_of(bank(48, tools="abcdefgh"), depth=50), lambda asked: asked.calls_before in turned)
    assert "refused" in {tool.verdict for tool in tools.values()}


@pytest.mark.parametrize(("connections", "starts"), [(1, [1, 1, 1, 1]), (2, [1, 1, 2])])
def test_a_spare_connection_goes_on_with_the_draw_while_a_lead_up_is_replayed(connections, starts):
    trial, rounds, flake = trial_of(bank(256, tools="abcd"), depth=50), [], iter([True])
    next_plans = trial.next_plans
    trial.next_plans = lambda count: rounds.append(next_plans(count)) or rounds[-1]
    tools = run(trial, lambda asked: asked.calls_before == 120 and next(flake, False), None, connections)
    assert {tool.verdict for tool in tools.values()} == {"accepted"}
    assert [len(plans) for plans in rounds if plans] == starts
