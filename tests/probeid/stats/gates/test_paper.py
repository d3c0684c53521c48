import math

import pytest

from probeid.model.calls import Observation
from probeid.stats.gates.choice import choose, strict_choice
from probeid.stats.gates.factory import make_gate
from probeid.stats.gates.settings import GateSettings, Reference, Sample
from tests.support.draws import ANOTHER_TOOLS_FAULT, MATCH, MISMATCH, feed

CLEAN = Reference(512, 512)


@pytest.mark.parametrize(
    ("gate", "draws", "candidates", "at", "factor", "bounds"),
    [
        ("fixed", 64, 1, 64, 1, 2),
        ("fixed", 64, 9, 64, 1, 18),
        ("sequential", None, 3, 64, 1, 2 * 3 * 7),
        ("finite", 64, 1, 64, 1 - 63 / 512, 1),
        ("finite", 384, 2, 384, 0.25 * (1 + 1 / 384), 4),
        ("finite", None, 1, 256, 1 - 255 / 512, 2 * 7),
        ("finite", None, 2, 512, 0, 4 * 7),
    ],
)
def test_radii_are_the_papers(gate, draws, candidates, at, factor, bounds):
    made = make_gate(GateSettings(gate, delta=0.05, draws=draws), CLEAN, candidates=candidates)
    assert made.radius(at) == pytest.approx(math.sqrt(factor * math.log(bounds / 0.05) / (2 * at)))


@pytest.mark.parametrize(("sample", "ending"), [(MATCH, ("accept", 128)), (MISMATCH, ("refuse", 8))])
def test_the_sequential_gate_takes_as_long_as_published(sample, ending):
    gate = feed(make_gate(GateSettings("sequential", delta=0.05, tolerance=0.2), CLEAN), [sample] * 512)
    assert (gate.decision, gate.drawn) == ending


def test_the_sequential_gate_is_inconclusive_where_its_radius_exceeds_the_tolerance():
    gate = feed(make_gate(GateSettings("sequential"), Reference(100, 100)), [MATCH] * 100)
    assert (gate.decision, gate.checkpoints) == ("inconclusive", [8, 16, 32, 64, 100])


@pytest.mark.parametrize(
    ("gate", "own", "most"),
    [
        ("fixed", 0, 6),  # 20 ε = 6.07
        ("exact", 0, 0),
        ("exact", 10, 4),  # P(X ≥ 4) = 0.110 and P(X ≥ 5) = 0.025
    ],
)
def test_gates_that_look_once_refuse_past_their_threshold(gate, own, most):
    def decision(count, sample=MISMATCH):
        made = make_gate(GateSettings(gate, delta=0.05, draws=20), Reference(100, 100, own))
        return feed(made, [sample] * count + [MATCH] * 20).decision

    assert (decision(most), decision(most + 1)) == ("accept", "refuse")
    assert decision(most + 1, ANOTHER_TOOLS_FAULT) == "inconclusive"


@pytest.mark.parametrize("gate", ["betting", "fixed", "sequential", "exact", "finite"])
@pytest.mark.parametrize(
    ("distance", "reference"),
    [
        ("default", Reference(0)),
        ("default", Reference(64, 64, 64)),
        ("default", Reference(8, 4, 4)),
        ("equality", Reference(8, 8, self_distance=0.1)),
    ],
)
def test_a_threshold_that_would_accept_anything_is_inconclusive(gate, distance, reference):
    made = make_gate(GateSettings(gate, distance), reference)
    for _ in range(reference.entries):
        made.observe(MATCH)
    assert (made.decision, made.clean_run(), made.progress()) == ("inconclusive", 0, (0, 0))


@pytest.mark.parametrize("settings", [GateSettings("fixed", draws=2), GateSettings(distance="mmd", draws=6)])
def test_too_few_draws_to_refuse_anything_are_inconclusive(settings):
    assert feed(make_gate(settings, CLEAN), [MATCH] * 512).decision == "inconclusive"


@pytest.mark.parametrize(("paper_form", "decision"), [(True, "accept"), (False, "refuse")])
def test_the_papers_form_hides_drift_in_an_id(paper_form, decision):
    sample = Sample(True, True, Observation("ok", {"id": 1}), Observation("ok", {"id": 2}))
    gate = make_gate(GateSettings("fixed", "structural", paper_form=paper_form), CLEAN)
    assert feed(gate, [sample] * 512).decision == decision


@pytest.mark.parametrize(("blamed", "decision"), [(True, "refuse"), (False, "inconclusive")])
def test_mmd_sees_a_shifted_distribution(blamed, decision):
    samples = [
        Sample(True, blamed, Observation("ok", f"{n} degrees C"), Observation("ok", f"{n + 1} degrees F"))
        for n in range(32)
    ]
    assert feed(make_gate(GateSettings(distance="mmd"), Reference(32)), samples).decision == decision


def chosen(settings, mismatches, reference=CLEAN):
    """Each candidate differs on the given number of every 16 entries."""
    gates = {
        name: feed(
            make_gate(settings, reference, candidates=len(mismatches)),
            ([MISMATCH] * count + [MATCH] * (16 - count)) * 32,
        )
        for name, count in mismatches.items()
    }
    choice = choose(settings, gates)
    return choice.selected, choice.twins


@pytest.mark.parametrize("gate", ["betting", "fixed", "sequential", "exact", "finite"])
def test_every_gate_picks_the_true_tool_and_abstains_otherwise(gate):
    settings = GateSettings(gate, tolerance=0.2)
    assert chosen(settings, {"far": 16, "true": 0, "half": 8}) == ("true", ())
    assert chosen(settings, {"true": 0}) == ("true", ())
    assert chosen(settings, {"far": 16, "half": 8}) == (None, ())
    assert chosen(settings, {"true": 0, "far": 16, "twin": 0}) == (None, ("true", "twin"))
    assert chosen(settings, {}) == (None, ())


def test_the_fixed_gate_needs_a_gap_even_to_a_refused_candidate():
    assert chosen(GateSettings("fixed"), {"true": 0, "quarter": 4}) == (None, ())
    assert chosen(GateSettings(), {"true": 0, "quarter": 4}) == ("true", ())


def test_a_tie_abstains_where_the_radius_is_zero():
    assert chosen(GateSettings("finite", draws=512), {"true": 0, "twin": 0}) == (None, ("true", "twin"))


@pytest.mark.parametrize("gate", ["betting", "fixed", "sequential"])
def test_an_undecided_rival_blocks_the_choice_until_it_is_refused(gate):
    settings = GateSettings(gate, tolerance=0.2)
    gates = {name: make_gate(settings, CLEAN, candidates=2) for name in ("true", "rival")}
    feed(gates["true"], [MATCH] * 512)
    assert choose(settings, gates).selected is None
    feed(gates["rival"], [MISMATCH] * 512)
    assert choose(settings, gates).selected == "true"


def test_strict_choice_takes_the_nearest_and_misses_on_a_tie():
    assert strict_choice({"a": 0.9, "b": 0.8}) == "b"
    assert strict_choice({"a": 0.1 + 0.2, "b": 0.3, "c": 1}) is None
    assert strict_choice({}) is None
