"""Answers are told apart as real, empty or failed."""

import pytest

from probeid import limits
from probeid.compare import outcome
from tests.support.exploring import answer


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("Database error: no such table: x", "error"),
        ({"success": False, "reason": "busy"}, "error"),
        ("The result is NaN", "error"),
        ([{"success": False}, {"success": True}], "real"),
        ({"error": None, "rows": [1]}, "real"),
        ("Errors fell by half in March.\nSales rose.\nCosts too.", "real"),
    ],
)
def test_failures_are_recognised_without_the_error_flag(text, label):
    assert outcome.label(answer(text)) == label


def test_only_short_text_can_be_empty():
    assert outcome.is_empty(answer("No matches."))
    assert not outcome.is_empty(answer("-" * limits.TEXT_CHARACTERS))
