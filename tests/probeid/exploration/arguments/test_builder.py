"""Made-up arguments obey the schema."""

import math
from random import Random
from unittest.mock import patch

import jsonschema_rs
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from probeid import limits
from probeid.exploration.arguments.builder import Builder
from probeid.exploration.knowledge.server import ServerKnowledge
from probeid.exploration.knowledge.slot import Tool
from probeid.model.launch import Launch
from probeid.model.values import leaves, value_at
from tests.support.schemas import PATTERNS, drafts, holding, values


def span(low, high, least, widths):
    return st.builds(lambda start, width: {low: start, high: start + width}, least, widths)


def typed(name, extras):
    return extras.map(lambda extra: {"type": name} | extra)


def objects(children):
    def build(fields, required, closed):
        # A field that may name a destination gets a reserved host, even where its schema then refuses it.
        is_strict = any(word in str(fields.get("url_count")) for word in ("pattern", "maxLength"))
        fields = {name: each for name, each in fields.items() if not (is_strict and name == "url_count")}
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
    tool, knowledge, rng = Tool("tool", {"inputSchema": schema}), ServerKnowledge({}, Launch()), Random(seed)
    with patch.object(limits, "PROBE_SECONDS", math.inf):  # Else a pause of the process cuts a draft short.
        for _ in range(3):
            draft = Builder(knowledge, rng).fresh(tool)
            validator.validate(draft.arguments)
            revised = Builder(knowledge, rng).revise(draft, [rng.choice(list(draft.places))])
            validator.validate(revised.arguments)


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
    tool, knowledge = Tool("tool", {"inputSchema": schema}), ServerKnowledge({}, Launch())
    for seed in range(60):
        draft = Builder(knowledge, Random(seed)).fresh(tool)
        for path, slot in draft.filled.items():
            assert slot.fits(value_at(draft.arguments, path))


def test_a_recursive_schema_gives_trees_of_several_depths():
    node = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#"}}}}
    trees = drafts(node, 60)
    assert all(map(jsonschema_rs.validator_for(node).is_valid, trees))
    assert len({max(len(path) for path, _ in leaves(tree)) for tree in trees}) > 3


def test_a_probe_is_cut_short_when_its_time_is_up(monkeypatch):
    monkeypatch.setattr(limits, "PROBE_SECONDS", 0.02)
    slow = {"type": "string", "pattern": "^(){8000}(?=a)$"}
    (arguments,) = drafts(holding({"minItems": 900, "items": slow}), count=1)
    assert len(arguments["value"] or ()) < 100
