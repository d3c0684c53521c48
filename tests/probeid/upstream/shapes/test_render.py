import jsonschema_rs
import pytest

from probeid import limits
from probeid.model.values import leaves
from probeid.upstream.learning.guess import EMPTY, OTHER_SUCCESSES, PAGES, PLAIN
from probeid.upstream.shapes.filler import Filler
from probeid.upstream.shapes.leaves import Leaves
from probeid.upstream.shapes.render import Renderer
from probeid.upstream.shapes.shape import Shape


def rendered(shape, variant=PLAIN):
    values = Leaves(str(variant.number), "api.shop.test", set())
    return Renderer(variant, values, "https://api.shop.test/next", Filler(), hooked=False).value(shape)


def having(*paths):
    shape = Shape()
    for path in paths:
        shape.at(path)
    return shape


def test_every_leaf_has_its_own_value_and_keeps_it():
    shape = having(*(("hits", 0, name) for name in ("title", "author", "url", "created_at", "id")))
    values = [value for _, value in leaves(rendered(shape))]
    assert len(set(values)) == len(values) == 15
    assert rendered(shape) == rendered(shape) != rendered(shape, OTHER_SUCCESSES[0])


def test_a_success_holds_no_error_and_the_last_page_no_cursor():
    shape = having(("error",), ("ok",), ("has_more",), ("next_cursor",), ("hits", 0, "id"))
    first, last = rendered(shape), rendered(shape, PAGES[0])
    assert (set(first), first["ok"], first["has_more"]) == (
        {"ok", "has_more", "next_cursor", "hits"},
        True,
        True,
    )
    assert (set(last), last["has_more"]) == ({"ok", "has_more", "hits"}, False)
    assert rendered(shape, EMPTY)["hits"] == []


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "integer", "minimum": -5, "maximum": 0},
        {"type": "integer", "exclusiveMinimum": 0, "exclusiveMaximum": 2},
        {"type": "number", "minimum": 20_000},
        {"type": "number", "maximum": -3},
        {"enum": ["air", "sea"]},
        {"const": "air"},
        {"type": "string", "format": "date-time"},
        {"type": "string", "format": "email"},
        {"type": "string", "minLength": 2, "maxLength": 2},
        {"type": "string", "minLength": 40},
        {"type": "array", "items": {"type": "string"}, "minItems": 5},
        {"type": "array", "items": {"type": "string"}, "maxItems": 1},
        {"type": "array", "prefixItems": [{"type": "number"}] * 2, "minItems": 2, "maxItems": 2},
        {"anyOf": [{"type": "null"}, {"type": "boolean"}]},
    ],
    ids=str,
)
def test_a_reply_fits_the_schema_that_it_was_made_from(schema):
    whole = {"type": "object", "properties": {"thing": schema}, "required": ["thing"]}
    shape = Shape()
    shape.add_schema(whole)
    for variant in (PLAIN, *OTHER_SUCCESSES):
        jsonschema_rs.validate(whole, rendered(shape, variant), validate_formats=True)


def test_a_recursive_schema_gives_a_bounded_reply():
    children = {name: {"type": "array", "items": {"$ref": "#"}} for name in "abcdef"}
    shape = Shape()
    shape.add_schema({"type": "object", "properties": children, "required": list(children)})
    assert 0 < len(list(leaves(rendered(shape)))) < 20 * limits.REPLY_VALUES
