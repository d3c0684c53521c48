"""The benchmark's own parts, and the method's targets on a made-up tool."""

import pytest

from benchmarks.paper import baselines, choosing, noisy, squatters, verifying
from benchmarks.paper.cases import Case
from benchmarks.paper.payloads import as_in_paper, reformatted
from benchmarks.paper.tally import Tally
from probeid.bank.model import Step, ToolProfile
from probeid.model.calls import Call
from tests.support.noise import answer


def case_of(entries, name="lookup"):
    answers = tuple(answer({"id": n, "name": f"item {n}", "price": n + 0.5}) for n in range(entries))
    steps = tuple(Step(Call(name, {"n": n}), said, "real") for n, said in enumerate(answers))
    return Case("toy", {"name": name, "description": "Finds an item."}, ToolProfile(256), steps, answers)


def measured(experiment, entries):
    tally = Tally()
    experiment([case_of(entries)], tally)
    return {(each.setting, each.method, each.measure): each for each in tally.figures()}


def test_squatters_change_the_payload_as_the_paper_does():
    case = case_of(2)
    assert squatters.value_drift(case, 1)(1) == answer({"id": 2, "name": "item 1_x", "price": 2})
    assert squatters.field_drift(case)(1) == answer({"name": "item 1", "price": 1.5})
    assert squatters.in_dropped_names(case, 1)(1) == answer({"id": 2, "name": "item 1", "price": 1.5})
    assert as_in_paper(case.answers[1]).output == {"name": "item 1", "price": 1.5}
    assert reformatted(case.answers[1]) == (case.answers[1], True)


def test_a_dropped_id_is_a_tie_for_the_paper_and_a_hit_for_the_default():
    found = measured(choosing.pool_sizes, entries=32)
    assert found["k = 1", "structural, strict", "hit"].mean == 1
    assert found["k = 2", "structural, strict", "abstained"].mean == 1
    assert found["k = 64", "default, strict", "hit"].mean == found["k = 64", "select", "hit"].mean == 1


def test_a_definition_hash_sees_rewording_and_not_a_copy():
    found = measured(baselines.routers, entries=1)
    assert found["k = 1", "definition hash", "abstained"].mean == 1
    assert found["reworded descriptions", "definition hash", "hit"].mean == 1


def test_the_default_distance_finds_the_trusted_tool_under_each_noise():
    found = measured(choosing.noise, entries=16)
    assert [found[setting, "default, strict", "hit"].mean for setting in noisy.REGIMES] == [1, 1, 1]
    assert found["ten unlisted volatile fields", "equality, strict", "hit"].mean == 0


def test_calls_are_counted_with_their_confirmations():
    found = measured(verifying.call_counts, entries=256)
    assert found["unchanged", "verify", "calls"].most <= 16
    assert found["full drift", "verify", "calls"].mean == 3
    assert found["unchanged", "sequential gate", "calls"].mean == 128


def test_the_interval_resamples_whole_tools():
    tally = Tally()
    for number in range(4):
        for _ in range(100):
            tally.add(case_of(1, f"tool{number}"), "s", "m", "hit", number % 2)
    (figure,) = tally.figures()
    assert (figure.mean, figure.runs, figure.tools) == (pytest.approx(0.5), 400, 4)
    assert figure.high - figure.low >= 0.5
