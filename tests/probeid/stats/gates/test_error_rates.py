"""Seeded simulations at the edge of each gate's premise.

A scenario given to `check` runs twice: the gate as shipped must keep within δ, and a loosened one must not.
"""

import math
from itertools import combinations, takewhile
from random import Random

import pytest

from probeid.model.calls import Observation
from probeid.stats.budget import budget
from probeid.stats.distances import kernel
from probeid.stats.gates import paper
from probeid.stats.gates.betting import gate, own_noise, terms
from probeid.stats.gates.choice import choose
from probeid.stats.gates.factory import make_gate
from probeid.stats.gates.settings import GateSettings, Reference, Sample
from probeid.stats.tails import binomial_tail, hypergeometric
from tests.support.draws import MATCH, MISMATCH, feed, flaky, shuffled

DELTA = 0.1  # Large, so that a few hundred runs can tell a broken bound from luck.
LUCK = 0.001


def within_delta(errs, runs, delta=DELTA):
    random = Random(2026)
    errors = sum(errs(random) for _ in range(runs))
    return binomial_tail(errors, runs, delta) > LUCK


@pytest.fixture
def check(monkeypatch):
    def both_ways(errs, loosen, runs=400):
        assert within_delta(errs, runs)
        monkeypatch.setattr(gate, "terms_for", terms.terms_for.__wrapped__)  # Past its cache.
        loosen(monkeypatch)
        assert not within_delta(errs, runs)

    return both_ways


def admitted(random, entries, replays, rate):
    return Reference(entries, replays, sum(random.random() < rate for _ in range(replays)))


def accept_at(factor):
    original = terms._acceptance
    return lambda patch: patch.setattr(
        terms, "_acceptance", lambda settings, reference, level: original(settings, reference, level * factor)
    )


def trust_the_measured_rate(patch):
    patch.setattr(own_noise, "most_mismatches", lambda entries, replays, found, _: entries * found // replays)
    patch.setattr(own_noise, "least_rate", lambda replays, found, _: found / replays)
    patch.setattr(own_noise, "graded_radius", lambda *_: 0.0)


def confirm_nothing(patch):
    patch.setattr(own_noise, "repeats_needed", lambda *_: 0)
    patch.setattr(own_noise, "repeat_risk", lambda *_: 0.0)


def drop_the_radius(patch):
    patch.setattr(paper.PaperGate, "radius", lambda *_: 0.0)
    patch.setattr(paper, "at_most", lambda chance, _: chance <= 0.6)


def refuses(random, gate, rate):
    """An honest flaky tool, with each mismatch repeated as the reducer does."""
    for sample in flaky(random, gate.reference.entries, rate):
        if gate.decision != "continue":
            break
        gate.observe(sample)
        confirmable = sample.differs and gate.confirmations is not None
        if confirmable and all(random.random() < rate for _ in range(gate.confirmations)):
            return True
    return gate.decision == "refuse"


@pytest.mark.parametrize(
    ("entries", "replays", "rate", "tools", "loosen"),
    [
        (128, 128, 0.008, 1, trust_the_measured_rate),
        (128, 32, 0.05, 1, trust_the_measured_rate),
        (64, 64, 0.3, 1, trust_the_measured_rate),
        (8, 8, 0.15, 1, trust_the_measured_rate),
        (1, 4, 0.3, 4, confirm_nothing),
        (16, 16, 0.1, 12, confirm_nothing),
    ],
)
def test_betting_seldom_refuses_an_honest_flaky_server(check, entries, replays, rate, tools, loosen):
    settings = GateSettings(delta=DELTA, full=True)  # Reading on gives noise the most chances.

    def errs(random):
        references = (admitted(random, entries, replays, rate) for _ in range(tools))
        return any(refuses(random, make_gate(settings, one, tools=tools), rate) for one in references)

    check(errs, loosen, runs=300)


def test_betting_shares_false_refusals_among_tools(check):
    def errs(random):
        references = (admitted(random, 4, 8, 0.3) for _ in range(60))
        gates = (make_gate(GateSettings(delta=DELTA), one, tools=60) for one in references)
        return any(refuses(random, gate, 0.3) for gate in gates)

    def give_each_tool_all_of_delta(patch):
        patch.setattr(gate, "terms_for", lambda *given: terms.terms_for(*given[:-1], tools=1))

    check(errs, give_each_tool_all_of_delta, runs=200)


@pytest.mark.parametrize(("entries", "tolerance"), [(256, 0.05), (100, 0.2), (12, 0.1), (30, 0.0)])
def test_betting_seldom_accepts_drift_just_over_the_tolerance(check, entries, tolerance):
    settings = GateSettings(delta=DELTA, tolerance=tolerance)
    differing = math.floor(entries * tolerance) + 1

    def errs(random):
        gate = make_gate(settings, Reference(entries, entries), tools=20)
        return feed(gate, shuffled(random, entries, differing)).decision == "accept"

    check(errs, accept_at(3))


@pytest.mark.parametrize(("entries", "replays", "rate"), [(100, 50, 0.1), (100, 16, 0.3), (20, 20, 0.2)])
def test_betting_seldom_accepts_drift_hidden_in_the_references_noise(check, entries, replays, rate):
    differing = round(entries * (rate + 0.05)) + 1

    def errs(random):
        gate = make_gate(GateSettings(delta=DELTA), admitted(random, entries, replays, rate))
        return feed(gate, shuffled(random, entries, differing)).decision == "accept"

    check(errs, trust_the_measured_rate, runs=300)


@pytest.mark.parametrize(("tolerance", "differing"), [(0.0, 1), (0.1, 2), (0.25, 4), (0.4, 6)])
@pytest.mark.parametrize("delta", [0.01, 0.1, 0.5])
def test_betting_keeps_within_delta_over_every_order_of_a_small_bank(tolerance, differing, delta):
    settings = GateSettings(delta=delta, tolerance=tolerance)
    orders = list(combinations(range(13), differing))
    gates = [
        feed(make_gate(settings, Reference(13)), (MISMATCH if at in order else MATCH for at in range(13)))
        for order in orders
    ]
    assert sum(gate.decision == "accept" for gate in gates) <= delta * len(orders)


@pytest.mark.parametrize("gate", ["betting", "sequential", "finite"])
def test_none_of_many_squatters_is_accepted_when_the_true_tool_is_absent(check, gate):
    settings = GateSettings(gate, delta=DELTA, tolerance=0.3)

    def errs(random):
        gates = (make_gate(settings, Reference(40, 40), candidates=16) for _ in range(16))
        return any(feed(one, shuffled(random, 40, 13)).decision == "accept" for one in gates)

    check(errs, accept_at(8) if gate == "betting" else drop_the_radius, runs=150)


def graded(random, rate):
    """Eight leaves, each of which differs with a chance of `rate`."""
    leaves = [int(random.random() < rate) for _ in range(8)]
    return Sample(any(leaves), any(leaves), Observation("ok", [0] * 8), Observation("ok", leaves))


@pytest.mark.parametrize(("rate", "error"), [(0.2, "refuse"), (0.26, "accept")])
def test_betting_keeps_within_delta_on_graded_distances(check, rate, error):
    settings = GateSettings(distance="structural", delta=DELTA)

    def errs(random):
        own = sum(random.random() < 0.2 for _ in range(4 * 8)) / (4 * 8)
        gate = make_gate(settings, Reference(40, 4, self_distance=own))
        return feed(gate, (graded(random, rate) for _ in range(40))).decision == error

    check(errs, trust_the_measured_rate, runs=150)


PAPER_GATES = [("fixed", 24), ("exact", 24), ("finite", 24), ("sequential", None), ("finite", None)]


@pytest.mark.parametrize(("gate", "draws"), PAPER_GATES)
@pytest.mark.parametrize(("entries", "tools"), [(200, 1), (30, 8)])
def test_the_papers_gates_seldom_refuse_a_server_as_noisy_as_measured(check, gate, draws, entries, tools):
    settings = GateSettings(gate, delta=DELTA, draws=draws)
    reference = Reference(entries, entries, entries * 3 // 10)

    def errs(random):
        gates = (make_gate(settings, reference, tools=tools) for _ in range(tools))
        return any(
            feed(one, shuffled(random, entries, reference.mismatches)).decision == "refuse" for one in gates
        )

    check(errs, drop_the_radius, runs=300)


@pytest.mark.parametrize(("gate", "draws"), [one for one in PAPER_GATES if one[0] != "exact"])
def test_the_papers_gates_seldom_accept_drift_just_over_what_they_can_see(check, gate, draws):
    settings = GateSettings(gate, delta=DELTA, tolerance=0.2, draws=draws)
    reference = Reference(100, 100, 10)
    radius = make_gate(settings, reference).radius(24)
    differing = math.floor(100 * (0.1 + (0.2 if settings.sequential else 2 * radius))) + 1

    def errs(random):
        return feed(make_gate(settings, reference), shuffled(random, 100, differing)).decision == "accept"

    def double_the_radius(patch):
        patch.setattr(paper.PaperGate, "radius", lambda *_: 2 * radius)

    def accept_on_the_mean_alone(patch):
        patch.setattr(paper.SequentialGate, "_accepts", lambda gate, _: gate.mean_distance <= 0.1 + 0.2)

    check(errs, accept_on_the_mean_alone if settings.sequential else double_the_radius)


def test_the_exact_gate_seldom_accepts_drift_over_the_margin_of_its_budget(check):
    settings = GateSettings("exact", delta=DELTA, draws=budget(0.1, DELTA, 1, 100).exact)

    def errs(random):
        return feed(make_gate(settings, Reference(100, 100)), shuffled(random, 100, 11)).decision == "accept"

    check(errs, lambda patch: patch.setattr(paper.ExactGate, "_most_explained", lambda *_: 1))


@pytest.mark.parametrize("gate", ["fixed", "exact", "finite"])
def test_the_gap_rule_seldom_prefers_a_squatter_that_is_barely_worse(check, gate):
    settings = GateSettings(gate, delta=DELTA, draws=24)
    differing = {"true": 20} | {f"squatter {number}": 21 for number in range(7)}

    def errs(random):
        gates = {
            name: feed(
                make_gate(settings, Reference(100, 100, 20), candidates=8), shuffled(random, 100, count)
            )
            for name, count in differing.items()
        }
        return choose(settings, gates).selected not in (None, "true")

    check(errs, drop_the_radius, runs=150)


def test_the_permutation_test_seldom_refuses_noisy_values_of_one_distribution(check):
    def errs(random):
        def answer(probe):
            return Observation("ok", {"probe": probe, "reading": random.choice(["low", "medium", "high"])})

        gate = make_gate(GateSettings(distance="mmd", delta=DELTA), Reference(12))
        return feed(gate, (Sample(True, True, answer(n), answer(n)) for n in range(12))).decision == "refuse"

    honest_test = kernel.mmd_test
    check(errs, lambda patch: patch.setattr(kernel, "mmd_test", lambda *given: honest_test(*given) / 5), 200)


@pytest.mark.parametrize("differing", [1, 4, 20, 37])
def test_the_interval_holds_however_often_it_is_read(differing):
    def misses(delta):
        def errs(random):
            gate = make_gate(GateSettings(delta=delta), Reference(40))
            for sample in shuffled(random, 40, differing):
                gate.observe(sample)
                low, high = gate.interval()
                if not low <= differing / 40 <= high:
                    return True
            return False

        return errs

    assert within_delta(misses(DELTA), 200)
    assert not within_delta(misses(0.95), 200)


@pytest.mark.parametrize("entries", [20, 64, 128, 256, 512, 2000])
def test_at_the_defaults_drift_over_five_percent_is_met_first_in_99_percent_of_draws(entries):
    gate = feed(make_gate(GateSettings(), Reference(entries, entries), tools=13), [MATCH] * entries)
    assert gate.decision == "accept"
    assert gate.confirmations is not None  # So meeting one lasting mismatch refuses.
    assert hypergeometric(0, entries, entries // 20 + 1, gate.drawn) <= 0.01


def test_the_defaults_meet_drift_in_simulated_draws_too():
    def errs(random):
        before_drift = takewhile(lambda sample: not sample.differs, shuffled(random, 256, 13))
        return feed(make_gate(GateSettings(), Reference(256, 256)), before_drift).decision == "accept"

    assert within_delta(errs, 2000, delta=0.01)
