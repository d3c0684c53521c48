"""Values are found in definitions, answers, files and the launch."""

import json

import pytest

from probeid.model.launch import Launch
from tests.support.exploring import definition, explore, real_arguments


def only(secret, error="no"):
    def tool(value):
        if value != secret:
            raise ValueError(error)
        return "opened"

    return tool


@pytest.mark.parametrize(
    ("field", "error", "surroundings"),
    [
        ("Which wing, e.g. 'qx-north'.", "no", {}),
        ("One of: qx-south, qx-north", "no", {}),
        ({"type": "string", "default": "qx-north"}, "no", {}),
        ("", "Unknown wing. Available wings: qx-south, qx-north", {}),
        ("", "no", {"instructions": "Start with the wing `qx-north`."}),
        ("", "no", {"launch": Launch(("server", "--wing=qx-north"))}),
        ("", "no", {"files": {"wings.json": '[{"value": "qx-north"}]'}}),
    ],
    ids=["example", "list", "default", "error", "instructions", "launch", "fixture"],
)
def test_a_value_is_found_wherever_it_is_told(field, error, surroundings):
    traces, _ = explore({"open": (definition(value=field), only("qx-north", error))}, **surroundings)
    assert real_arguments(traces, "open") == [{"value": "qx-north"}]


def test_one_tool_supplies_the_values_of_another():
    ships = {"v-81": "Petrel", "v-17": "Skua"}
    tools = {
        "get_ship": (definition(ship_id=""), lambda ship_id: ships[ship_id]),
        "list_ships": (definition(), lambda: [{"id": each} for each in ships]),
    }
    assert {each["ship_id"] for each in real_arguments(explore(tools)[0], "get_ship")} == ships.keys()


def test_text_is_taken_from_the_file_that_the_call_names():
    files = {"a.txt": "quartz vixen\njumbo fjord\n", "b.txt": "glyph sphinx\nwaltz nymph\n"}

    def cut(path, old):
        if len(old) < 4 or old not in files[path.removeprefix("/data/")]:
            raise ValueError("text not found")
        return f"cut {old}"

    traces, _ = explore({"cut": (definition(path="", old=""), cut)}, files=files)
    assert len(real_arguments(traces, "cut")) >= 12


@pytest.mark.parametrize("number", ["0x" + "f" * 7000, "1e999"], ids=["huge", "infinite"])
def test_a_number_that_cannot_be_sent_is_not_copied_from_an_answer(number):
    tools = {
        "rows": (definition(), lambda: f"[{{'width': {number}, 'name': 'a'}}]"),
        "draw": (definition(width={"type": "number"}, name=""), lambda width, name: name),
    }
    _, calls = explore(tools)
    assert json.dumps([call.arguments for call in calls], allow_nan=False)
