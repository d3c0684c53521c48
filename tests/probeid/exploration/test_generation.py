"""Made-up arguments obey the schema, and no schema can make them costly."""

import socket
from random import Random

import jsonschema_rs
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from probeid import limits
from probeid.exploration.arguments.builder import Builder
from probeid.exploration.arguments.patterns import matching
from probeid.exploration.knowledge.slot import Tool
from probeid.exploration.knowledge.world import World
from probeid.exploration.schema.validity import Validity
from probeid.model.launch import Launch
from probeid.model.values import leaves, stable_json, value_at
from tests.support.exploring import explore

PATTERNS = [
    r"^[A-Z]{2}-\d{3,5}$",
    r"^(?:get|set)_[a-z]+(\.[a-z]{2})?$",
    r"^#[0-9a-fA-F]{6}$",
    r"^[^\s/]+/\w+$",
    r"^(?<year>\d{4})-\p{Lu}[\p{L}-]+$",
    r"^(\w)x\1$",
]


def holding(value, **extra):
    return {"type": "object", "properties": {"value": value}, "required": ["value"]} | extra


def drafts(schema, count=30, seed=0):
    tool, world, rng = Tool("tool", {"inputSchema": schema}), World({}, Launch()), Random(seed)
    return [Builder(world, rng).fresh(tool).arguments for _ in range(count)]


def values(schema, count=200):
    return [each["value"] for each in drafts(holding(schema), count)]


def span(low, high, least, widths):
    return st.builds(lambda start, width: {low: start, high: start + width}, least, widths)


def typed(name, extras):
    return extras.map(lambda extra: {"type": name} | extra)


def objects(children):
    def build(fields, required, closed):
        names = list(fields)[:required]
        return {"type": "object", "properties": fields, "required": names, "additionalProperties": not closed}

    names = st.sampled_from(["path", "id", "when", "query", "x", "items", "url_count", "ü"])
    return st.builds(build, st.dictionaries(names, children, max_size=4), st.integers(0, 4), st.booleans())


def arrays(children):
    sizes = span("minItems", "maxItems", st.integers(0, 2), st.integers(0, 3))
    tuples = st.lists(children, min_size=1, max_size=3).map(
        lambda each: {"prefixItems": each, "items": False}
    )
    return typed("array", st.builds(lambda item, size: {"items": item} | size, children, sizes) | tuples)


STARTS, WIDTHS = st.integers(-(10**6), 10**6), st.integers(7, 10**4)
SCALARS = st.one_of(
    st.sampled_from(
        [{}, {"type": "boolean"}, {"type": ["string", "null"]}, {"const": [1]}, {"$ref": "#/$defs/a"}]
    ),
    st.lists(st.integers(0, 9) | st.text(max_size=3), min_size=1, max_size=4).map(
        lambda each: {"enum": each}
    ),
    typed("integer", span("minimum", "maximum", STARTS, WIDTHS)),
    typed(
        "integer",
        span("exclusiveMinimum", "exclusiveMaximum", STARTS, WIDTHS).map(lambda s: s | {"multipleOf": 3}),
    ),
    typed("number", span("exclusiveMinimum", "exclusiveMaximum", st.floats(-9, 9), st.floats(1e-4, 9))),
    typed("number", span("minimum", "maximum", STARTS, WIDTHS).map(lambda s: s | {"multipleOf": 0.25})),
    typed("string", span("minLength", "maxLength", st.integers(0, 90), st.integers(0, 20))),
    typed("string", st.sampled_from(PATTERNS).map(lambda each: {"pattern": each})),
)
SCHEMAS = st.recursive(
    SCALARS,
    lambda children: st.one_of(
        objects(children),
        arrays(children),
        st.lists(children, min_size=1, max_size=3).map(lambda each: {"anyOf": each}),
        children.map(lambda each: {"type": "object", "additionalProperties": each}),
    ),
    max_leaves=8,
)


@settings(max_examples=120, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
@given(SCHEMAS, st.integers(0, 1000))
def test_fresh_and_revised_arguments_are_valid(value, seed):
    shared = {"allOf": [{"type": "number", "minimum": 2}, {"type": "integer", "maximum": 5}]}
    schema = holding(value) | {"$defs": {"a": shared}}
    validator = jsonschema_rs.validator_for(schema)
    tool, world, rng = Tool("tool", {"inputSchema": schema}), World({}, Launch()), Random(seed)
    for _ in range(3):
        draft = Builder(world, rng).fresh(tool)
        validator.validate(draft.arguments)
        validator.validate(Builder(world, rng).revise(draft, [rng.choice(list(draft.places))]).arguments)


@pytest.mark.parametrize(
    "name", ["date", "date-time", "time", "duration", "email", "uuid", "ipv4", "ipv6", "uri"]
)
def test_a_format_is_mostly_obeyed(name):
    schema = {"type": "string", "format": name}
    validator = jsonschema_rs.validator_for(schema, validate_formats=True)
    assert sum(map(validator.is_valid, values(schema, 60))) > 40


def test_edges_are_mixed_with_unpredictable_values():
    numbers = values({"type": "integer", "minimum": -40, "maximum": 7000})
    assert {-40, 7000} <= set(numbers)
    assert len(set(numbers)) > 80
    texts = values({"type": "string"}, 600)
    assert "" in texts
    assert any(len(text) > 300 for text in texts)
    assert any(not text.isascii() for text in texts)


def test_optional_fields_come_and_go():
    schema = {"type": "object", "properties": {"a": {"type": "boolean"}, "b": {"type": "boolean"}}}
    assert {frozenset(each) for each in drafts(schema, 60)} == set(map(frozenset, ["", "a", "b", "ab"]))


def test_a_made_up_key_does_not_displace_a_required_field():
    schema = holding({"type": "object", "required": ["a"], "propertyNames": {"enum": ["a", "b"]}})
    tool, world = Tool("tool", {"inputSchema": schema}), World({}, Launch())
    for seed in range(60):
        draft = Builder(world, Random(seed)).fresh(tool)
        for path, slot in draft.filled.items():
            assert slot.fits(value_at(draft.arguments, path))


def test_what_the_builder_ignores_is_caught_before_it_is_sent():
    schema = holding({"type": "integer", "minimum": 0, "maximum": 9, "not": {"enum": [1, 2, 3]}})
    traces, _ = explore({"tool": ({"inputSchema": schema}, lambda value: value)})
    assert {trace.calls[0].arguments["value"] for trace in traces if trace.labels == ("real",)} == {
        0,
        *range(4, 10),
    }


def test_a_recursive_schema_gives_trees_of_several_depths():
    node = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#"}}}}
    trees = drafts(node, 60)
    assert all(map(jsonschema_rs.validator_for(node).is_valid, trees))
    assert len({max(len(path) for path, _ in leaves(tree)) for tree in trees}) > 3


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
    tool, world = Tool("tool", {"inputSchema": holding(union)}), World({}, Launch())

    def known(slot):
        return 1 + sum(map(known, vars(slot).get("branches", ())))

    for seed in range(60):  # Each would add 240 places.
        Builder(world, Random(seed)).fresh(tool)
    assert 20 < known(tool.root.field("value")) < 5000


def test_a_probe_is_cut_short_when_its_time_is_up(monkeypatch):
    monkeypatch.setattr(limits, "PROBE_SECONDS", 0.02)
    slow = {"type": "string", "pattern": "^(){8000}(?=a)$"}
    (arguments,) = drafts(holding({"minItems": 900, "items": slow}), count=1)
    assert len(arguments["value"] or ()) < 100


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


@pytest.mark.parametrize("pattern", PATTERNS)
def test_text_is_made_to_match_a_pattern(pattern):
    validator, rng = jsonschema_rs.validator_for({"pattern": pattern}), Random(0)
    texts = {matching(pattern, rng) for _ in range(20)}
    assert len(texts) > 10
    assert all(map(validator.is_valid, texts))
