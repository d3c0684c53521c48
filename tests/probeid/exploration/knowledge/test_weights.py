"""Options that have worked are picked more often."""

from collections import Counter
from random import Random

from probeid.exploration.knowledge.weights import Pool, SourceWeights


def picks(pick):
    rng = Random(0)
    return Counter(pick({"good": 1.0, "bad": 1.0}, rng) for _ in range(200))


def test_an_option_that_works_is_favoured_unless_failure_is_sought():
    weights = SourceWeights()
    weights.score("good", 1.0, 5)
    weights.score("bad", 0.0, 5)
    assert picks(weights.pick)["good"] > 180
    assert picks(weights.pick_failing)["bad"] > 180


def test_what_one_tool_learns_reaches_another():
    shared = SourceWeights()
    SourceWeights(shared).score("bad", 0.0, 20)
    assert picks(SourceWeights(shared).pick)["good"] > 160


def test_a_full_pool_keeps_its_first_values_and_its_newest():
    pool = Pool(4)
    pool.add(0, 0, *range(10))
    assert sorted(pool.values) == [0, 1, 8, 9]
