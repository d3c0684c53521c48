import re
from random import Random

import pytest

from probeid.exploration.guidance.texts import changed


def changes(text, pieces=()):
    rng = Random(0)
    return {changed(text, pieces, rng) for _ in range(2_000)}


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("*/5 * * * *", "*/0 * * * *"),
        ('{"a": [1]}', "{}"),
        ("<a>b</a>", "<a>"),
        ("one\n  two", "  one\n  two"),
        ("ab", "AB"),
    ],
)
def test_a_text_is_changed_where_a_parser_would_branch(text, wanted):
    assert wanted in changes(text)


def test_a_piece_from_the_code_takes_the_place_of_a_word():
    assert "sort by desc" in changes("sort by name", ["desc"])


def test_no_number_grows_by_more_than_one_and_no_product_becomes_a_power():
    found = changes("2.75*9")
    assert max(int(number) for text in found for number in re.findall(r"\d+", text)) == 76
    assert not any("**" in text for text in found)
