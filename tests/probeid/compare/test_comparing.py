from itertools import permutations

from hypothesis import given, settings
from hypothesis import strategies as st

from probeid.compare.answers import differences, differs
from probeid.compare.matching import matching, unmatched
from probeid.model.calls import Observation
from probeid.model.masks import Mask

values = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 1.0, "a", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("xy"), inner),
    max_leaves=2,
)
observations = st.builds(
    Observation,
    st.sampled_from(["ok", "error"]),
    values,
    st.dictionaries(st.just("/data/a"), values),
    st.lists(st.sampled_from([{"kind": "dns", "host": "a"}, {"kind": "dns", "host": "b"}]), max_size=2),
)
masks = st.lists(
    st.builds(
        Mask,
        st.sampled_from([("output",), ("files",)]),
        st.sampled_from(["ignore", "unordered"]),
        st.just("rule"),
    ),
    max_size=2,
)


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(observations, masks, observations, st.sampled_from(Observation.__struct_fields__))
def test_the_quick_test_agrees_with_the_list_of_differences(expected, masks, other, channel):
    observed = Observation(**expected.tree() | {channel: getattr(other, channel)})
    assert differs(expected, masks, observed) == bool(differences(expected, masks, observed))


def test_true_is_not_one_but_keys_may_come_in_any_order():
    assert differs(Observation("ok", {"a": [1]}), (), Observation("ok", {"a": [True]}))
    assert not differs(Observation("ok", {"a": 1, "b": 2}), (), Observation("ok", {"b": 2, "a": 1}))


@settings(derandomize=True, deadline=None, database=None)
@given(st.sets(st.tuples(st.integers(0, 3), st.integers(0, 3))))
def test_a_matching_is_as_large_as_any(edges):
    pairs = matching(4, 4, lambda left, right: (left, right) in edges)
    assert set(pairs.items()) <= edges
    assert len(set(pairs.values())) == len(pairs)
    assert len(pairs) == max(len(edges.intersection(enumerate(order))) for order in permutations(range(4)))


def test_lists_with_nothing_in_common_are_not_compared_pair_by_pair():
    asked = []
    left_over, _ = unmatched(range(1000), range(1000, 2000), lambda *pair: asked.append(pair))
    assert len(left_over) == 1000
    assert len(asked) <= 20 * 1000
