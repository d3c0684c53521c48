"""A schema is flattened into one set of well-typed keywords."""

import pytest

from probeid.exploration.schema.reader import Reader, resolve


@pytest.mark.parametrize(
    ("schema", "flat"),
    [
        ({"allOf": [{"minimum": 1, "maximum": 9}, {"minimum": 3}]}, {"minimum": 3, "maximum": 9}),
        ({"type": "number", "allOf": [{"type": "integer"}]}, {"type": ["integer"]}),
        ({"title": "outer", "allOf": [{"title": "inner"}]}, {"title": "outer"}),
        ({"minimum": 2, "exclusiveMinimum": True}, {"exclusiveMinimum": 2}),
        ({"const": 1, "pattern": 7}, {"enum": [1]}),
    ],
)
def test_parts_are_merged_and_old_drafts_are_understood(schema, flat):
    assert Reader(schema).flatten(schema) == flat


def test_only_local_references_are_followed():
    root = {"$defs": {"a/b": [{"type": "null"}]}}
    assert resolve(root, "#/$defs/a~1b/0") == {"type": "null"}
    assert resolve(root, "#/$defs/missing") == resolve(root, "other.json#/$defs") == {}
