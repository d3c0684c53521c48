"""A tool that fails now and then is asked more, where its bank is too small to tell that from drift."""

from collections import Counter
from random import Random

import pytest
from msgspec.structs import replace

from probeid.bank.model import ToolProfile
from tests.support.simulator import bank, run, trial_of


def verdicts(recording, is_wrong, runs=40):
    found = Counter()
    for seed in range(runs):
        random = Random(seed)
        trial = trial_of(recording, seed, depth=50)
        found[run(trial, lambda asked, random=random: is_wrong(asked, random))["tool"].verdict] += 1
    return found


@pytest.mark.parametrize("failure", ["error", "crash"])
@pytest.mark.parametrize("mismatches", [0, 1])
def test_one_failure_in_fifty_is_accepted_with_a_small_bank(failure, mismatches):
    recording = bank(10, replays=48, mismatches=mismatches)
    found = verdicts(recording, lambda _, random: random.random() < 0.02 and failure)
    assert found["accepted"] >= 39  # δ is one in a hundred.


def test_an_entry_that_always_fails_is_not_outweighed_by_more_passes():
    recording = bank(16, replays=48, mismatches=1)
    assert verdicts(recording, lambda asked, _: asked.number == 3 and "error") == {"inconclusive": 40}


def test_more_passes_do_not_accept_a_rate_beyond_the_tolerance():
    def is_wrong(asked, random):
        return ((asked.calls_before, asked.second_start) == (0, False) or random.random() < 0.08) and "error"

    assert not verdicts(bank(10, replays=48, mismatches=1), is_wrong)["accepted"]


@pytest.mark.parametrize(("first", "verdict"), [("error", "accepted"), (True, "inconclusive")])
def test_only_a_failure_earns_a_steady_tool_more_passes(first, verdict):
    answers = iter([first])
    report = run(trial_of(bank(10)), lambda _: next(answers, False))["tool"]
    assert report.verdict == verdict
    assert ("passes" in report.reason) == (verdict == "accepted")


def test_a_slow_tool_is_not_asked_for_ever():
    recording = replace(bank(10), profiles={"tool": ToolProfile(48, seconds=5)})
    answers = iter(["error"])
    report = run(trial_of(recording), lambda _: next(answers, False))["tool"]
    assert (report.verdict, report.calls) == ("inconclusive", 11)
