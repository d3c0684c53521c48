import math
import subprocess
import sys
from random import Random

import pytest

from probeid.model.calls import Observation
from probeid.stats.gates.betting import own_noise
from probeid.stats.gates.factory import make_gate
from probeid.stats.gates.settings import GateSettings, Reference, Sample
from tests.support.draws import ANOTHER_TOOLS_FAULT, MATCH, MISMATCH, feed, flaky, shuffled


def gate_for(entries=256, mismatches=0, **settings):
    return make_gate(GateSettings(**settings), Reference(entries, entries, mismatches))


@pytest.mark.parametrize(
    ("entries", "tolerance", "lengths"),
    [(512, 0.2, (14, 21)), (512, 0.05, (55, 82)), (512, 0.01, (201, 274)), (128, 0.05, (44, 61))],
)
def test_clean_runs_are_as_short_as_any_valid_test_allows(entries, tolerance, lengths):
    for delta, length in zip((0.05, 0.01), lengths, strict=True):
        gate = make_gate(
            GateSettings(delta=delta, tolerance=tolerance), Reference(entries, entries), tools=30
        )
        assert gate.clean_run() == length
        feed(gate, [MATCH] * entries)
        assert (gate.decision, gate.drawn, gate.clean_run()) == ("accept", length, 0)
        assert gate.interval()[1] <= tolerance


def test_a_clean_run_whose_chance_is_exactly_delta_accepts():
    assert feed(gate_for(20, delta=0.05, tolerance=0), [MATCH] * 20).drawn == 19


def test_candidates_share_delta():
    shared = make_gate(GateSettings(delta=0.05), Reference(512, 512), candidates=5)
    assert shared.clean_run() == 82


@pytest.mark.parametrize("mismatches", [1, 2, 3])
def test_acceptance_stays_in_reach_after_a_few_flakes(mismatches):
    gate = feed(gate_for(512), ([MATCH] * 15 + [MISMATCH]) * mismatches + [MATCH] * 400)
    assert gate.decision == "accept"


@pytest.mark.parametrize(("differing", "decision"), [(5, "accept"), (6, "inconclusive")])
def test_the_count_is_exact_at_the_end_of_the_bank(differing, decision):
    gate = gate_for(100, full=True)
    feed(gate, [ANOTHER_TOOLS_FAULT] * differing + [MATCH] * (100 - differing))
    assert (gate.decision, gate.drawn) == (decision, 100)
    assert gate.interval() == (differing / 100, differing / 100)


def test_full_still_refuses_early():
    assert feed(gate_for(full=True), [MISMATCH] * 256).drawn <= 3


def test_another_tools_fault_never_refuses():
    assert feed(gate_for(), [ANOTHER_TOOLS_FAULT] * 256).decision == "inconclusive"


def test_later_evidence_overturns_an_acceptance_but_never_a_refusal():
    gate = feed(gate_for(), [MATCH] * 256)
    for _ in range(60):
        gate.observe(MISMATCH)
    assert gate.decision == "refuse"
    refused = feed(gate_for(), [MISMATCH] * 256)
    while refused.drawn < 256:
        refused.observe(MATCH)
    assert refused.decision == "refuse"


def test_an_entry_past_the_end_of_the_bank_is_an_error():
    gate = feed(gate_for(1), [MATCH])
    with pytest.raises(ValueError, match="counted already"):
        gate.observe(MATCH)


def test_a_noisy_reference_is_accepted_and_its_impostor_refused():
    random = Random(1)

    def decisions(rate):
        return [feed(gate_for(512, 26, tolerance=0.1), flaky(random, 512, rate)).decision for _ in range(20)]

    assert set(decisions(0.05)) == {"accept"}
    assert set(decisions(0.35)) == {"refuse"}


def test_structural_distance_weighs_how_much_of_an_answer_differs():
    one_leaf_in_100 = Sample(True, True, Observation("ok", [0] * 100), Observation("ok", [1] + [0] * 99))
    settings = GateSettings(distance="structural")
    assert feed(make_gate(settings, Reference(256, 256)), [MISMATCH] * 3).decision == "refuse"
    assert feed(make_gate(settings, Reference(256, 256)), [one_leaf_in_100] * 256).decision == "accept"
    assert feed(gate_for(), [one_leaf_in_100] * 3).decision == "refuse"


@pytest.mark.parametrize("name", ["betting", "fixed", "sequential", "exact", "finite"])
@pytest.mark.parametrize(("entries", "own"), [(1, 0), (7, 1), (60, 0), (60, 6)])
@pytest.mark.parametrize("full", [False, True])
def test_clean_run_foretells_the_end_from_any_point(name, entries, own, full):
    random = Random(entries)
    for _ in range(15):
        gate = gate_for(entries, own, gate=name, tolerance=0.3, delta=0.1, full=full)
        for sample in list(shuffled(random, entries, entries // 5))[: random.randrange(entries)]:
            gate.clean_run()
            feed(gate, [sample])
            assert all(0 <= share <= 1 for share in gate.progress())
        end = gate.drawn + gate.clean_run()
        assert feed(gate, [MATCH] * entries).drawn == end
        assert gate.decision != "continue"
        assert (gate.progress()[0] == 1) == (gate.decision == "accept")


@pytest.mark.parametrize(
    ("entries", "replays", "tools"), [(256, 256, 1), (256, 256, 40), (16, 48, 13), (1, 48, 40)]
)
def test_an_ordinary_deterministic_tool_needs_two_repeats(entries, replays, tools):
    assert make_gate(GateSettings(), Reference(entries, replays), tools=tools).confirmations == 2


def test_fewer_replays_need_more_repeats():
    repeats = [make_gate(GateSettings(), Reference(8, replays)).confirmations for replays in (32, 8, 0)]
    assert repeats == [2, 3, None]


@pytest.mark.parametrize(
    ("settings", "mismatches"), [({}, 1), ({"distance": "equality"}, 0), ({"gate": "sequential"}, 0)]
)
def test_repeats_prove_nothing_elsewhere(settings, mismatches):
    assert gate_for(256, mismatches, **settings).confirmations is None


def test_repeat_risk_is_the_worst_case_over_flake_rates():
    worst = max((1 - rate / 1e4) ** 64 * 32 * (rate / 1e4) ** 3 for rate in range(10_000))
    assert own_noise.repeat_risk(32, 64, 2) == pytest.approx(worst, rel=1e-4)


def test_the_lower_bound_on_noise_is_close_to_clopper_and_pearsons():
    assert own_noise.least_rate(100, 20, 0.025) == pytest.approx(0.1267, abs=1e-4)
    assert own_noise.least_rate(10, 10, 0.025) == pytest.approx(math.pow(0.025, 0.1), abs=1e-4)


def test_the_default_gate_loads_no_numerical_package():
    code = "import sys, probeid.stats.gates; sys.exit('numpy' in sys.modules or 'scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
