from random import Random

import pytest

from probeid.bank.model import Step, Trait
from probeid.model.calls import Call, Observation
from probeid.model.masks import Mask, Span
from probeid.stats.distances import shift
from probeid.stats.distances.shift import Replayed, default_distance, leanings, moving_traits, steady_traits
from probeid.stats.gates.factory import make_gate
from probeid.stats.gates.settings import GateSettings, Reference, Sample
from tests.support.banks import run
from tests.support.toy import toy

VALUE, LENGTH = Trait("output.x[*]", "value"), Trait("output.x[*]", "length")
PATH = ("output", "x", 0)


def seen(*values):
    return Observation("ok", {"x": list(values)})


def decision(recorded, candidate, random, full=False, **settings):
    gate = make_gate(GateSettings(full=full, **settings), Reference(128, 128, steady=(VALUE, LENGTH)))
    while gate.decision == "continue":
        gate.observe(Sample(False, False, seen(recorded(random)), seen(candidate(random))))
    return gate


def test_traits_read_numbers_in_prose_and_pool_the_items_of_a_list():
    assert leanings((VALUE, LENGTH), seen("at 9.5 C", 1), seen("at 10 C", 1)) == [1, -1]
    assert leanings((VALUE, LENGTH), seen(1, 2), seen(2, 1)) == [0, 0]
    assert leanings((VALUE, LENGTH), seen(10**400), Observation("crash")) == [0, 0]


def test_a_trait_at_the_edge_of_steady_is_refused_within_its_share_of_delta():
    random = Random(0)

    def refusals(rising):
        def candidate(random):
            return 1 if random.random() < rising else -1

        gates = (decision(lambda _: 0, candidate, random, full=True, delta=0.2) for _ in range(100))
        return sum(gate.decision == "refuse" for gate in gates)

    assert refusals(0.575) <= 10
    assert refusals(0.85) >= 95


@pytest.mark.parametrize(
    ("recorded", "candidate", "finding"),
    [
        (lambda r: r.gauss(0, 1), lambda r: r.gauss(-2.5, 1), "value of output.x[*] runs lower"),
        (
            lambda r: "a" * r.randint(5, 9),
            lambda r: "a" * r.randint(9, 13),
            "length of output.x[*] runs higher",
        ),
    ],
)
def test_a_shift_is_refused_and_the_same_noise_accepted(recorded, candidate, finding):
    assert finding in decision(recorded, candidate, Random(0)).reason
    assert decision(recorded, recorded, Random(0)).decision == "accept"


@pytest.mark.parametrize(
    ("mask", "tested"),
    [
        (Mask(PATH, "number", "jitter", amount=2), True),
        (Mask(PATH, "text", "jitter", (Span(0, 1, "word"),)), True),
        (Mask(PATH, "number", "jitter"), False),
        (Mask(PATH, "number", "clock", amount=2), False),
        (Mask(PATH, "number", "rule", amount=2), False),
        (Mask(PATH, "text", "jitter", (Span(0, 1, "word"), Span(2, 5, "duration"))), False),
    ],
)
def test_only_what_cannot_move_honestly_is_offered(mask, tested):
    steps = [Step(Call("t", {}), seen(1), "real", (mask,))]
    assert shift.testable_traits(steps) == ([VALUE, LENGTH] if tested else [])


def test_an_id_offers_only_its_length_and_a_rare_clock_does_not_withdraw_it():
    def steps(cause, count):
        mask = Mask(PATH, "text", cause, (Span(0, 1, "id", cause),))
        return [Step(Call("t", {}), seen("a"), "real", (mask,))] * count

    assert shift.testable_traits(steps("id", 19) + steps("clock", 1)) == [LENGTH]
    assert shift.testable_traits(steps("id", 16) + steps("clock", 4)) == []


@pytest.mark.parametrize(
    ("noise", "least", "most"),
    [
        (lambda random, at_start, calls: random.gauss(0, 1), 18, 30),
        (lambda random, at_start, calls: at_start, 0, 0),
        (lambda random, at_start, calls: calls + random.gauss(0, 1), 0, 0),
        (lambda random, at_start, calls: 3 * at_start + random.gauss(0, 1), 0, 0),
    ],
    ids=["each call", "each start", "growing", "both"],
)
def test_only_noise_drawn_afresh_at_each_call_is_steady(noise, least, most):
    def admission(random):
        def process(entries):
            at_start = random.gauss(0, 1)
            return [(entry, seen(noise(random, at_start, calls))) for calls, entry in enumerate(entries)]

        recorded = dict(process(range(0, 128, 2)) + process(range(1, 128, 2)))
        orders = [range(64), range(64, 128), *[[*range(32)] * 2] * 3]
        return [[Replayed(entry, recorded[entry], answer) for entry, answer in process(o)] for o in orders]

    assert least <= sum(bool(steady_traits([VALUE], admission(Random(seed)))) for seed in range(30)) <= most


def test_the_default_distance_sees_a_bias_that_every_mask_lets_through():
    random = Random(0)
    mask = Mask(PATH, "number", "jitter")
    steps = [Step(Call("t", {}), seen(random.random()), "real", (mask,)) for _ in range(12)]
    assert default_distance(steps, [seen(random.random()) for _ in steps]) < 1 / 12
    assert default_distance(steps, [seen(1 + random.random()) for _ in steps]) > 0.25
    assert default_distance(steps, [seen("text") for _ in steps]) >= 1


def test_with_few_probes_the_answers_that_moved_least_are_nearest():
    steps = [Step(Call("t", {}), seen(n), "real", (Mask(PATH, "number", "jitter"),)) for n in range(2)]
    answers = ([0, 1], [0, 5], [5, 5], [0, "text"])
    distances = [default_distance(steps, [seen(value) for value in values]) for values in answers]
    assert distances == sorted(set(distances))


SENSOR = """
    import random

    @tool(inputSchema={"type": "object", "required": ["n"],
                       "properties": {"n": {"type": "integer", "minimum": 0, "maximum": 9999}}})
    def measure(n):
        return {"reading": n + %s + random.random()}
"""


def test_a_real_server_with_a_bias_inside_its_masks_is_refused(tmp_path):
    # Honest noise now and then leans enough at admission not to count as steady.
    # The offset is a float in both servers, so that their errors are worded alike.
    for _ in range(5):
        admitted = run("admit", "sensor", "--replace", "--", *toy(tmp_path, SENSOR % 0.0))
        assert admitted.exit_code == 0, admitted.output
        biased = run("verify", "sensor", "--", *toy(tmp_path, SENSOR % 0.9, "biased"))
        if biased.exit_code:
            break
    assert biased.exit_code == 1
    assert "reading runs higher than admitted" in " ".join(biased.stdout.split())
    assert "runs higher" in " ".join(run("diff").stdout.split())
    assert run("verify", "sensor").exit_code == 0


def test_the_length_of_a_hash_is_not_worth_further_replays():
    traits = [Trait("output.hash", "length"), Trait("output.name", "length")]
    recorded, seen = (
        Observation("ok", {"hash": one * 8, "name": one * size}) for one, size in (("a", 3), ("b", 4))
    )
    assert moving_traits(traits, [Replayed(0, recorded, seen)] * 32) == traits[1:]
    assert moving_traits(traits, [Replayed(0, recorded, seen)] * 8) == traits
