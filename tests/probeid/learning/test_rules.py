import pytest

from probeid.errors import UsageError
from probeid.model.masks import parse_rule
from tests.support.noise import Learned


def weather(n, r=None, now=None, **changes):
    return {"city": n, "celsius": 20.0, "tags": ["dry", "calm"], "note": "wind 12 knots"} | changes


@pytest.mark.parametrize(
    ("kind", "text", "allowed", "refused"),
    [
        ("ignore", "output.**.note", {"note": [1]}, {"celsius": 21}),
        ("ignore", "to*:**.c*s", {"celsius": None}, {"city": -1}),
        (
            "unordered",
            "output.content[0].text.$json.tags",
            {"tags": ["calm", "dry"]},
            {"tags": ["dry", "dry"]},
        ),
        ("tolerance", "output.**.celsius=0.5", {"celsius": 20.5}, {"celsius": 20.6}),
        ("tolerance", "output.**.celsius=0.5", {"celsius": 19.5}, {"celsius": "20"}),
        ("tolerance", "output.**.note=2", {"note": "wind 14 knots"}, {"note": "wind 15 knots"}),
    ],
)
def test_a_rule_allows_what_it_names_and_no_more(kind, text, allowed, refused):
    learned = Learned(weather, entries=2, rules=[parse_rule(kind, text)])
    assert learned.caught(lambda n, r, now: weather(n, **allowed)) == 0
    assert learned.caught(lambda n, r, now: weather(n, **refused)) == 1


def test_a_rule_for_another_tool_does_nothing():
    learned = Learned(weather, entries=2, rules=[parse_rule("ignore", "other:output")])
    assert not any(step.masks for step in learned.steps)


def test_a_tolerance_tightens_a_learned_mask():
    rules = [parse_rule("tolerance", "**.celsius=2")]
    learned = Learned(lambda n, r, now: weather(n, celsius=20 + r.random()), rules=rules)
    assert learned.caught() == 0
    assert learned.caught(lambda n, r, now: weather(n, celsius=30)) == 1


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("ignore", "", "starts with"),
        ("ignore", "result.id", "starts with"),
        ("ignore", "output..id", "cannot be read"),
        ("ignore", r'output["\q"]', "escape"),
        ("tolerance", "output.x", "AMOUNT"),
        ("tolerance", "output.x=-1", "AMOUNT"),
        ("tolerance", "output.x=nan", "AMOUNT"),
    ],
)
def test_a_bad_rule_says_what_is_wrong(kind, text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_rule(kind, text)
