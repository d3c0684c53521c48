"""No schema can make exploration costly, or make it fetch anything."""

import socket
from random import Random

import pytest

from probeid import limits
from probeid.exploration.arguments.builder import Builder
from probeid.exploration.knowledge.server import ServerKnowledge
from probeid.exploration.knowledge.slot import Tool
from probeid.exploration.schema.validity import Validity
from probeid.model.launch import Launch
from probeid.model.values import stable_json
from tests.support.exploring import explore
from tests.support.schemas import holding


def doubling(keyword, levels=60):
    steps = {str(n): {keyword: [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(levels)}
    return holding({"$ref": "#/$defs/0"}) | {"$defs": steps | {str(levels): {"type": "integer"}}}


HOSTILE = {
    "refers to itself": {"$ref": "#"},
    "loops through a union": holding({"anyOf": [{"$ref": "#/properties/value"}]}),
    "requires itself": holding({"$ref": "#"}),
    "requires itself many times": {
        "properties": {f"f{n}": {"$ref": "#"} for n in range(50)},
        "required": [f"f{n}" for n in range(50)],
    },
    "doubles through allOf": doubling("allOf"),
    "doubles through anyOf": doubling("anyOf"),
    "no number fits": holding({"type": "integer", "minimum": 5, "maximum": 1}),
    "no text fits": holding({"type": "string", "minLength": 9, "maxLength": 2, "pattern": "^$"}),
    "nothing fits": holding(False),
    "empty enum": holding({"enum": []}),
    "too few to be unique": holding({"items": {"type": "boolean"}, "minItems": 9, "uniqueItems": True}),
    "enormous text": holding({"type": "string", "minLength": 10**12}),
    "enormous lists": holding({"minItems": 10**9, "items": {"minItems": 10**9, "items": {"type": "null"}}}),
    "enormous lists of text": holding({"minItems": 10**9, "items": {"minLength": 10**9}}),
    "enormous number": holding({"type": "integer", "minimum": 10**400, "multipleOf": 1e-300}),
    "enormous common multiple": holding({"allOf": [{"multipleOf": 10**290 + n} for n in range(30)]}),
    "enormous constants": holding({"minItems": 900, "items": {"const": "x" * 10**5}}),
    "enormous names": {"required": ["y" * 300_000]},
    "enormous dependencies": {"required": ["a"], "dependentRequired": {"a": list(map(str, range(10**5)))}},
    "enormous enum": holding({"enum": list(range(50_000))}),
    "enormous object": {"properties": {f"f{n}": {"type": "boolean"} for n in range(3_000)}},
    "enormous description": holding({"type": "string", "description": "e.g. '(a, " * 200_000}),
    "enormous repeat": holding({"type": "string", "pattern": "^((a{60000}){60000}){60000}$"}),
    "backtracking pattern": holding({"type": "string", "pattern": r"^(?=.)(\w+\s?)+\1!$", "minLength": 60}),
    "broken pattern": holding({"type": "string", "pattern": "(" * 3000}),
    "wrong keywords": {
        "type": 7,
        "properties": {"a": 3, "b": {"enum": 1, "items": "x"}},
        "required": ["a", "b", 1],
    },
    "dangling reference": holding({"$ref": "#/$defs/missing/0"}),
    "not an object": {"type": "array"},
    "missing": None,
}


@pytest.mark.parametrize("schema", HOSTILE.values(), ids=HOSTILE)
def test_a_hostile_schema_still_gets_bounded_probes(schema):
    traces, calls = explore(
        {"tool": ({"inputSchema": schema}, lambda **arguments: len(str(arguments)))}, size=2
    )
    assert traces
    assert all(isinstance(call.arguments, dict) for call in calls)
    assert max(len(stable_json(call.arguments)) for call in calls) < limits.MIB // 4


def test_a_schema_that_unfolds_without_end_is_read_only_so_far(monkeypatch):
    monkeypatch.setattr(limits, "SCHEMA_READ_STEPS", 5000)
    union = {"anyOf": [{"$ref": "#/properties/value"}] * 20}
    tool, knowledge = Tool("tool", {"inputSchema": holding(union)}), ServerKnowledge({}, Launch())

    def known(slot):
        return 1 + sum(map(known, vars(slot).get("branches", ())))

    for seed in range(60):  # Each would add 240 places.
        Builder(knowledge, Random(seed)).fresh(tool)
    assert 20 < known(tool.root.field("value")) < 5000


@pytest.mark.parametrize(
    ("part", "most"),
    [
        (lambda n: {"not": {"const": n}}, limits.SCHEMA_CHECK_VALUES),
        (lambda n: {"$ref": "#/$defs/a"}, limits.SCHEMA_CHECK_REFERENCES),
        (lambda n: {"pattern": f"a{n}"}, limits.SCHEMA_CHECK_PATTERNS),
        (lambda n: {"patternProperties": {f"a{n}": {}}}, limits.SCHEMA_CHECK_PATTERNS),
        (lambda n: {"pattern": f"(?=a{n})"}, limits.SCHEMA_CHECK_STEPS // limits.PATTERN_BACKTRACKS),
    ],
    ids=["values", "references", "patterns", "patterns of names", "patterns that backtrack"],
)
def test_a_costly_schema_is_not_used_for_checking(part, most):
    def is_checked(count):
        schema = {"type": "string", "allOf": list(map(part, range(count))), "$defs": {"a": {"title": "a"}}}
        return not Validity(schema).allows(7)

    assert is_checked(3)
    assert not is_checked(most + 1)


def test_a_remote_reference_is_not_fetched_and_the_rest_still_holds():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        remote = {"$ref": f"http://127.0.0.1:{listener.getsockname()[1]}/schema.json"}
        schema = {"properties": {"far": remote, "near": {"type": "integer"}}, "required": ["far", "near"]}
        traces, _ = explore({"tool": ({"inputSchema": schema}, lambda far, near: near + 1)})
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert {"real", "invalid"} <= {trace.labels[0] for trace in traces}
