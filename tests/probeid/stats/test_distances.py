import math
from collections import Counter
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probeid.model.calls import Observation
from probeid.model.values import stable_json
from probeid.stats.distances.kernel import mmd, mmd_test
from probeid.stats.distances.paired import equality, paper_form, structural

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=6,
)


def ok(output):
    return Observation("ok", output)


@pytest.mark.parametrize(
    ("a", "b", "distance"),
    [
        (3, 3.0, 0),
        (1, True, 1),
        ("1", 1, 1),
        ({}, {}, 0),
        ([], {}, 1),
        ({"a": 1, "b": 2}, {"a": 1, "c": 2}, 2 / 3),
        ({"a": None}, {}, 1),
        ([1, 2], [1, 2, 3, 4], 0.5),
        ([1, 2], [2, 1], 1),
        ({"a": [1, 2], "b": 1}, {"a": [1, 3], "b": 1}, 0.25),
    ],
)
def test_structural_distance(a, b, distance):
    assert structural(ok(a), ok(b)) == pytest.approx(distance)
    assert equality(ok(a), ok(b)) == (distance > 0)


def test_channels_combine():
    a = Observation("ok", [1, 2], files={"/data/a": "x", "/data/b": "y"})
    b = Observation("ok", [1, 3], files={"/data/a": "x"})
    assert structural(a, b) == 0.75
    assert structural(ok(1), Observation("error", 1)) == 1
    assert structural(ok(1), Observation("ok", 1, network=[{"kind": "dns", "host": "example.invalid"}])) == 1


def test_equality_sees_a_difference_too_deep_for_a_float_to_hold():
    a, b = 0, 1
    for _ in range(30):
        a, b = [a, *range(9)], [b, *range(9)]
    assert equality(ok(a), ok(b)) == 1


@settings(max_examples=60, deadline=None, database=None, derandomize=True)
@given(JSON, JSON)
def test_structural_distance_is_symmetric_and_bounded(a, b):
    assert structural(ok(a), ok(a)) == 0
    assert 0 <= structural(ok(a), ok(b)) <= 1
    assert structural(ok(a), ok(b)) == pytest.approx(structural(ok(b), ok(a)))


def test_the_papers_form_drops_names_at_any_depth_and_rounds():
    output = {"rows": [{"ID": 7, "Created_At": "now", "x": 0.12345678, "y": 2.9999999}], "valid": True}
    simplified = paper_form(ok(output)).output
    assert stable_json(simplified) == '{"rows":[{"x":0.123457,"y":3}],"valid":true}'


def test_mmd_follows_its_definition():
    def cosine(a, b):
        texts = (stable_json({"status": "ok", "output": one}) for one in (a, b))
        x, y = (Counter(text[at : at + 4] for at in range(len(text) - 3)) for text in texts)
        return sum(x[gram] * y[gram] for gram in x) / math.hypot(*x.values()) / math.hypot(*y.values())

    xs, ys = ["banana", "bandana", "aaaaaaaa"], ["cabana", "havana \ud800"]
    within = sum(cosine(a, b) for a in xs for b in xs if a != b) / 6 + cosine(*ys)
    across = sum(cosine(a, b) for a in xs for b in ys) / 6
    assert mmd([*map(ok, xs)], [*map(ok, ys)]) == pytest.approx(within - 2 * across)


def test_the_permutation_test_tells_a_shift_from_noise():
    random = Random(3)

    def readings(mean):
        return [ok({"celsius": round(random.gauss(mean, 2))}) for _ in range(40)]

    recorded = readings(20)
    assert mmd_test(recorded, recorded) == 1
    assert mmd_test(recorded, readings(20)) > 0.05
    assert mmd_test(recorded, readings(35)) <= 0.01


def test_mmd_needs_enough_answers():
    with pytest.raises(ValueError, match="two answers"):
        mmd([ok(1)], [ok(1), ok(2)])
    with pytest.raises(ValueError, match="both answers"):
        mmd_test([ok(1)], [ok(1), ok(2)])
