"""Words, values and fields are read out of prose."""

import pytest

from probeid.exploration.knowledge import mining


def test_words_are_split_made_singular_and_joined():
    assert mining.words("timeZones") == {"time", "zone", "timezone"}
    assert mining.words("entries") | mining.words("status") == {"entry", "status"}


@pytest.mark.parametrize(
    "text", ["Use 'red' or `blue`.", "Must be red or blue.", "A colour (red|blue)", "- red\n- blue"]
)
def test_quoted_and_listed_values_are_suggested(text):
    assert mining.suggested(text) == ["red", "blue"]


def test_numbers_inside_words_are_left_out():
    assert mining.numbers_in("From -3 to 2.5, as in sha256") == [-3, 2.5]


def test_fields_are_read_from_descriptions_and_errors():
    assert mining.described_fields("Has size (int) and 'name': anything") == {
        "size": {"type": "integer"},
        "name": {},
    }
    assert mining.missing_fields("KeyError: 'size'; Required at item.name") == ["size", "name"]
    assert mining.about_parameter("size", "Args:\n  name: Who.\n  size (int): How many.") == "How many."
