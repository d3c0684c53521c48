"""The search keeps to the schema, and learns what the schema leaves out."""

from random import Random

from probeid.exploration.arguments.builder import Builder
from probeid.exploration.knowledge.server import ServerKnowledge
from probeid.exploration.knowledge.slot import Tool
from probeid.exploration.search.invalid import broken
from probeid.model.launch import Launch
from tests.support.exploring import definition, explore, real_arguments
from tests.support.schemas import holding


def test_what_the_builder_ignores_is_caught_before_it_is_sent():
    schema = holding({"type": "integer", "minimum": 0, "maximum": 9, "not": {"enum": [1, 2, 3]}})
    traces, _ = explore({"tool": ({"inputSchema": schema}, lambda value: value)})
    assert {trace.calls[0].arguments["value"] for trace in traces if trace.labels == ("real",)} == {
        0,
        *range(4, 10),
    }


def test_fields_that_an_empty_schema_hides_are_learned_from_errors():
    def greet(who):
        return f"Hello {who}"

    traces, _ = explore({"greet": ({"inputSchema": {"type": "object"}}, greet)})
    assert len(real_arguments(traces, "greet")) >= 20


def test_a_broken_call_has_one_fault():
    schema = definition(count={"type": "integer", "minimum": 0}, flag={"type": "boolean"})
    tool, rng = Tool("tool", schema), Random(0)
    draft = Builder(ServerKnowledge({}, Launch()), rng).fresh(tool)
    faulty = [broken(draft, rng) for _ in range(40)]
    for arguments in faulty:
        assert sum(repr(arguments.get(name)) != repr(value) for name, value in draft.arguments.items()) == 1
    assert {len(each) for each in faulty} == {1, 2}
    assert not any(map(tool.validity.allows, faulty))
