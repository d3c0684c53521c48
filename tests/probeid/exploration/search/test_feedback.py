"""An error is traced to the arguments that caused it."""

from random import Random

import pytest

from probeid.exploration.knowledge.draft import Decision, Draft, Place
from probeid.exploration.knowledge.facts import Facts
from probeid.exploration.knowledge.slot import Tool
from probeid.exploration.knowledge.weights import SourceWeights
from probeid.exploration.search import feedback
from tests.support.exploring import definition


@pytest.fixture
def draft():
    root = Tool("paint", definition(colour="", place="")).root
    slots = {(name,): root.field(name) for name in root.fields}
    places = {path: Place(slot) for path, slot in slots.items()}
    decisions = [Decision(path, SourceWeights(), "taken") for path in slots]
    return Draft({"colour": "mauve", "place": "Data!A1"}, places, {(): root} | slots, decisions)


@pytest.mark.parametrize(
    ("error", "suspects"),
    [("Cannot use mauve", [("colour",)]), ("Bad place", [("place",)]), ("It failed", [])],
)
def test_an_error_points_to_the_argument_that_it_echoes_or_names(draft, error, suspects):
    assert feedback.learn_from_error(draft, error, Facts()) == suspects


def test_only_the_suspect_loses_weight_and_gets_the_hints(draft):
    feedback.learn_from_error(draft, "Bad colour. Must be red or blue", Facts())
    assert [draft.filled[path].hints.values for path in draft.places] == [["red", "blue"], []]
    rng = Random(0)
    blamed, spared = (
        sum(each.weights.pick({"taken": 1, "other": 1}, rng) == "taken" for _ in range(400))
        for each in draft.decisions
    )
    assert blamed < 150 < spared


def test_a_rejected_part_of_a_value_is_replaced_in_place(draft):
    feedback.learn_from_error(draft, "No sheet 'Data'. Did you mean 'Stock'?", Facts())
    assert draft.filled["place",].hints.values == ["Stock!A1"]
