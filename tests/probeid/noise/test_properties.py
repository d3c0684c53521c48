from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from probeid.calls import Observation
from probeid.noise.compare import differences
from probeid.noise.learn import Evidence, learn_masks
from probeid.noise.masks import Span
from probeid.noise.present import Present
from probeid.noise.shapes import fits, tokens
from probeid.values import stable_json
from tests.support.noise import ADMITTED

PRESENT = Present(ADMITTED.timestamp(), (ADMITTED + timedelta(minutes=1)).timestamp())
SEEDED = settings(derandomize=True, deadline=None, max_examples=300, database=None)

fragments = st.sampled_from(
    [
        *["2031-05-14", "09:26:53", "99:99:99", "T", "Z", "+01:00", "Monday", "May", "0x1f", "1,000", "3.5"],
        *["ms", " ", "\n", "-", "_", "a", "é", "٣", "7", "1936517213", "1e+999", "9" * 40, "deadbeef"],
    ]
)
texts = st.lists(fragments, max_size=8).map("".join)
scalars = st.none() | st.booleans() | st.integers() | st.sampled_from([0.5, 1e308, -1e308, 10**400]) | texts
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


def seen(value):
    return Observation("ok", {"value": value})


@SEEDED
@given(st.text() | texts)
def test_tokens_cover_the_text(text):
    assert "".join(token.text for token in tokens(text)) == text


@SEEDED
@given(values, values)
def test_without_masks_only_equal_values_match(left, right):
    assert (not differences(seen(left), (), seen(right))) == (stable_json(left) == stable_json(right))


@SEEDED
@given(st.lists(texts, min_size=2, max_size=4))
def test_masks_allow_every_text_they_were_learned_from(versions):
    expected, *replays = map(seen, versions)
    (masks,) = learn_masks([Evidence({}, expected, replays)], PRESENT)
    assert not any(differences(expected, masks, replay) for replay in replays)


@SEEDED
@given(st.lists(st.lists(values, min_size=2, max_size=3), min_size=1, max_size=3), values)
def test_no_answer_breaks_learning_or_comparing(steps, other):
    evidence = [Evidence({}, seen(first), list(map(seen, rest))) for first, *rest in steps]
    for step, masks in zip(evidence, learn_masks(evidence, PRESENT), strict=True):
        assert differences(step.expected, masks, Observation("error", {"value": other}))


def test_many_open_spans_do_not_make_matching_explode():
    spans = [Span(at, at + 1, "line", lengths=(1, 24)) for at in range(0, 120, 2)]
    assert fits("a " * 60, spans, "a " * 400)
    assert not fits("a " * 60, spans, "a " * 400 + "!")
