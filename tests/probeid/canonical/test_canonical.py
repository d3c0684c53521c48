import base64
import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probeid import limits
from probeid.canonical.form import TooDeepError, bounded, canonical, plain
from probeid.model.values import leaves, stable_json, with_value

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=120)

KEYS = st.text(max_size=4) | st.sampled_from(["text", "result", "id", "date", "$json", "$$json", "$number"])
TEXTS = st.text(max_size=8) | st.sampled_from(["3.0", "[1]", '{"a": 1}', "null", "\ud800"])


def values(scalars):
    return st.recursive(
        scalars,
        lambda children: st.lists(children, max_size=3) | st.dictionaries(KEYS, children, max_size=3),
        max_leaves=8,
    )


ANY = values(st.none() | st.booleans() | st.integers() | st.floats() | TEXTS)
EXACT = values(st.none() | st.booleans() | st.integers(-(10**9), 10**9) | st.text("abc", max_size=3))


def form(value):
    return stable_json(canonical(value))


def respelled(value):
    """Reversed keys, and floats for integers."""
    if isinstance(value, dict):
        return {key: respelled(value[key]) for key in reversed(value)}
    if isinstance(value, list):
        return [respelled(child) for child in value]
    return float(value) if type(value) is int else value


@seeded
@given(ANY)
def test_the_form_is_strict_json_in_utf8(value):
    for kept in (canonical(value), plain(value)):
        assert json.loads(json.dumps(kept, allow_nan=False, ensure_ascii=False).encode()) == kept


@seeded
@given(EXACT)
def test_format_does_not_show(value):
    assert form(value) == form(respelled(value))
    assert form({"text": json.dumps(value)}) == form({"text": json.dumps(respelled(value), indent=2)})


@seeded
@given(EXACT, st.data())
def test_a_change_to_any_leaf_shows(value, data):
    path, leaf = data.draw(st.sampled_from(list(leaves(value))))
    changed = with_value(
        value, path, data.draw(EXACT.filter(lambda new: stable_json(new) != stable_json(leaf)))
    )
    assert form(value) != form(changed)
    assert form({"text": json.dumps(value)}) != form({"text": json.dumps(changed)})


@seeded
@given(ANY)
def test_a_server_cannot_pose_as_a_marker(value):
    kept = canonical(value)
    if '"$json"' in stable_json(kept) or '"$number"' in stable_json(kept):
        assert form(kept) != stable_json(kept)
    assert form({"$json": value}) != form(json.dumps([value])[1:-1])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"id": 1}, {"id": 2}),
        ({"date": "2024-01-01"}, {"date": "2024-01-02"}),
        ([1, 2], [2, 1]),
        (True, 1),
        ({"a": None}, {}),
        (1e-9, 2e-9),
        (2**64, 2**64 + 1),
        ({"version": "1.10"}, {"version": "1.1"}),
        ('{"a": "obey", "a": 1}', '{"a": 1}'),
        ('{"a": 1} and obey', '{"a": 1}'),
        ("x" * 40_000 + "a" + "x" * 40_000, "x" * 40_000 + "b" + "x" * 40_000),
    ],
    ids=lambda value: str(value)[:20],
)
def test_these_differ(one, other):
    assert form(one) != form(other)


def resource(data):
    return {"uri": "x:", "blob": base64.b64encode(data).decode()}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (0.1 + 0.2, 0.3),
        (-0.0, 0),
        (1e20, 10**20),
        (float("nan"), float("nan")),
        ({"text": "3.0"}, {"text": "3"}),
        (resource(gzip.compress(b"a", mtime=1)), resource(gzip.compress(b"a", mtime=2))),
    ],
    ids=lambda value: str(value)[:20],
)
def test_these_are_the_same(one, other):
    assert form(one) == form(other)


def test_what_is_kept_is_bounded_and_still_tells_values_apart():
    rows = list(range(100_000))
    assert len(stable_json(bounded(rows))) < 3 * limits.EXCERPT_CHARACTERS
    assert bounded(rows) != bounded([*rows[:50_000], 0, *rows[50_001:]])
    bomb = canonical(resource(gzip.compress(bytes(limits.UNPACKED_BYTES + 1), 1)))
    assert list(bomb["blob"]) == ["$blob"]


def test_deep_values_are_refused_and_deep_text_stays_text():
    text = "[" * 100 + "]" * 100
    for walk in (canonical, plain):
        with pytest.raises(TooDeepError):
            walk(json.loads(text))
    assert canonical(text) == text
    assert canonical("[" * 30_000) == "[" * 30_000
