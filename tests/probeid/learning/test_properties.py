import re
from datetime import timedelta
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probeid.compare.answers import differences
from probeid.compare.effects import is_known
from probeid.compare.shapes import fits, tokens
from probeid.learning.masks.learn import StepReplays, learn_masks
from probeid.learning.masks.present import Present
from probeid.learning.rules import rule_masks
from probeid.model.calls import Observation
from probeid.model.masks import Rule, Span
from probeid.model.values import stable_json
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
    (masks,) = learn_masks([StepReplays({}, expected, replays)], PRESENT)
    assert not any(differences(expected, masks, replay) for replay in replays)


@SEEDED
@given(st.lists(st.lists(values, min_size=2, max_size=3), min_size=1, max_size=3), values)
def test_no_answer_breaks_learning_or_comparing(steps, other):
    evidence = [StepReplays({}, seen(first), list(map(seen, rest))) for first, *rest in steps]
    for step, masks in zip(evidence, learn_masks(evidence, PRESENT), strict=True):
        assert differences(step.expected, masks, Observation("error", {"value": other}))


def test_many_open_spans_do_not_make_matching_explode():
    spans = [Span(at, at + 1, "line", lengths=(1, 24)) for at in range(0, 120, 2)]
    assert fits("a " * 60, spans, "a " * 400)
    assert not fits("a " * 60, spans, "a " * 400 + "!")


@settings(SEEDED, max_examples=150)
@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(2, 4), st.text("a\n", max_size=2)), max_size=3),
    st.data(),
)
def test_open_spans_allow_what_a_regular_expression_would(parts, data):
    expected, spans, pattern = "", [], ""
    for shortest, longest, literal in parts:
        spans.append(Span(len(expected), len(expected) + 1, "line", lengths=(shortest, longest)))
        expected += f"b{literal}"
        pattern += f".{{{shortest},{longest}}}{literal}"
    for observed in data.draw(st.lists(st.text("aab\n", max_size=9), min_size=4, max_size=4)):
        assert fits(expected, spans, observed) == bool(re.fullmatch(pattern, observed))


def test_a_text_or_name_that_nearly_fits_is_turned_down_without_a_search():
    """Each of these would take a backtracking matcher longer than the suite may run."""
    spans = [Span(at, at + 1, "line", lengths=(1, 64_000)) for at in (0, 2, 4)]
    assert not fits("a b c.", spans, "a " * 16_000)
    assert not is_known("/tmp/" + "-x" * 120 + "!", ["/tmp/" + "*-x-" * 9 + "*"])
    assert not rule_masks(
        Rule("ignore", ("output", "*a*a*a*b")), "tool", Observation("ok", {"a" * 30_000: 1})
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda r: [f"{r.getrandbits(32):08x}" for _ in range(1000)],
        lambda r: " ".join("".join(r.choices("abcdefgh", k=4)) for _ in range(480 + r.randrange(9))),
        lambda r: list(range(2000 + r.randrange(9))),
        lambda r: " ".join([f"{ADMITTED:%Y-%m-%d}"] * 2500),
    ],
    ids=["ids", "prose", "uneven list", "dates"],
)
def test_large_noisy_answers_are_learned(make):
    random = Random(0)
    expected, *replays = (seen(make(random)) for _ in range(3))
    (masks,) = learn_masks([StepReplays({}, expected, replays)], PRESENT)
    assert masks
    assert differences(expected, masks, seen("other" * 2000))


@pytest.mark.parametrize("cell", [lambda at: at * at % 97, lambda at: at % 2], ids=["varied", "repetitive"])
def test_a_long_table_between_two_ragged_ids_is_still_compared(cell):
    def report(parts, wrong=None):
        first, last = ("-".join(f"{random.getrandbits(24):06x}" for _ in range(parts)) for _ in "ab")
        rows = (f"{cell(at) + (at == wrong)} {cell(at + 1)}" for at in range(300))
        return seen("\n".join([first, *rows, last]))

    random = Random(0)
    expected = report(2)
    (masks,) = learn_masks([StepReplays({}, expected, [report(1), report(3)])], PRESENT)
    assert not differences(expected, masks, report(3))
    assert all(differences(expected, masks, report(2, wrong)) for wrong in range(0, 300, 23))
