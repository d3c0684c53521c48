"""Text is made up for a regular expression without running it."""

from random import Random

import jsonschema_rs
import pytest

from probeid import limits
from probeid.exploration.arguments.patterns import matching
from tests.support.schemas import PATTERNS


@pytest.mark.parametrize("pattern", PATTERNS)
def test_text_is_made_to_match_a_pattern(pattern):
    validator, rng = jsonschema_rs.validator_for({"pattern": pattern}), Random(0)
    texts = {matching(pattern, rng) for _ in range(20)}
    assert len(texts) > 10
    assert all(map(validator.is_valid, texts))


@pytest.mark.parametrize("pattern", ["(", "a{2,1}", "(" * 3000], ids=["open", "reversed", "deep"])
def test_a_broken_pattern_gives_no_text(pattern):
    assert matching(pattern, Random(0)) == ""


def test_a_repeat_runs_on_only_so_far():
    rng = Random(0)
    assert {matching("a+", rng, stretch=2) for _ in range(40)} == {"a", "aa", "aaa"}
    assert 0 < len(matching("(a{60000}){60000}", rng)) <= limits.PROBE_CHARACTERS
