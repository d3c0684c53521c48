"""An operation that is hard to reach, in a tool whose other operations always work."""

import pytest

from tests.support.exploring import explore, real_arguments

LINKS = '[link event="pressed" source="Start" sink="Player"]\n[link event="hit" source="Wall" sink="Ball"]\n'
FIELDS = {name: {"type": "string"} for name in ("event", "source", "sink", "note")}
SCHEMA = {"properties": {"action": {"enum": ["list", "count", "unlink"]}, **FIELDS}, "required": ["action"]}


def links(action=None, event="", source="", sink="", note=""):
    if action != "unlink":
        return f"{action}: {note}"
    if f'event="{event}" source="{source}" sink="{sink}"' not in LINKS:
        raise LookupError("No such link")
    return "Unlinked"


@pytest.mark.parametrize("seed", range(4))
def test_an_operation_that_needs_several_names_from_a_file_is_reached(seed):
    traces, _ = explore({"links": ({"inputSchema": SCHEMA}, links)}, seed=seed, files={"main.scene": LINKS})
    assert "unlink" in {one["action"] for one in real_arguments(traces, "links")}


def test_an_operation_that_never_works_is_given_up():
    _, calls = explore({"links": ({"inputSchema": SCHEMA}, links)}, size=64)
    assert 32 <= sum(call.arguments.get("action") == "unlink" for call in calls) < 128
