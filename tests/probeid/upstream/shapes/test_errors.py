import json

import pydantic
import pytest

from probeid.upstream.shapes.errors import complaints_in, mend
from probeid.upstream.shapes.filler import Filler
from probeid.upstream.shapes.leaves import Leaves
from probeid.upstream.shapes.render import Renderer, Variant
from probeid.upstream.shapes.shape import Shape


def mended(text, *paths, traced=False):
    shape = Shape()
    for path in paths:
        shape.at(path)
    for complaint in list(complaints_in(text, [shape], traced=traced)):
        mend([shape], complaint)
    return dict(shape.walk())


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("TypeError: data.web.hits.map is not a function", "array"),
        ("hits is not iterable", "array"),
        ("hits.toFixed is not a function", "number"),
        ("json: cannot unmarshal string into Go struct field Reply.web.hits of type int64", "integer"),
        ("ValueError: could not convert string to float: 'many'", "number"),
        (json.dumps([{"code": "invalid_type", "expected": "boolean", "path": ["web", "hits"]}]), "boolean"),
    ],
)
def test_an_error_gives_a_place_its_kind(text, kind):
    assert mended(text, ("web", "hits"))["web", "hits"].kind == kind


@pytest.mark.parametrize("text", ["KeyError: 'shelf'", "'shelf'", "missing field `shelf` at line 1 column 2"])
def test_a_missing_key_is_added_unless_a_hook_saw_the_reads(text):
    assert ("shelf",) in mended(text)
    assert ("shelf",) not in mended(text, traced=True)


@pytest.mark.parametrize(
    "read",
    [
        lambda reply: [each["author"]["handle"] for each in reply],
        lambda reply: [each["author"]["handle"] for each in reply["web"]["hits"]],
        lambda reply: [each["title"] for each in reply["shelf"]],
        lambda reply: [float(each["grams"]["net"]) for each in reply["page"]["parcels"]],
    ],
)
def test_errors_alone_lead_to_a_reply_that_can_be_read(read):
    shape, values = Shape(), Leaves("seed", "api.shop.test", set())
    for _ in range(20):
        try:
            found = read(Renderer(Variant(), values, "", Filler(), hooked=False).value(shape))
            break
        except (KeyError, TypeError, ValueError) as error:
            found = []
            for complaint in list(complaints_in(f"{type(error).__name__}: {error}", [shape], traced=False)):
                mend([shape], complaint)
    assert len(set(found)) == 3


def test_the_complaints_of_pydantic_are_placed():
    class Lamp(pydantic.BaseModel, extra="forbid"):
        watts: list[int]
        brand: str

    with pytest.raises(pydantic.ValidationError) as raised:
        Lamp(watts=["many"], color="red")
    places = mended(str(raised.value), ("color",))
    assert places["watts", 0].kind == "integer"
    assert places["brand",].is_required
    assert places["color",].is_present is False


@pytest.mark.parametrize(
    "issue",
    [
        {"code": "too_small", "type": "number", "minimum": "one", "path": ["hits"]},
        {"code": "invalid_value", "values": 7, "path": ["hits"]},
        {"code": "unrecognized_keys", "keys": [{}], "path": ["hits"]},
        {"code": "invalid_type", "path": 7},
    ],
    ids=str,
)
def test_a_malformed_issue_changes_nothing(issue):
    assert repr(mended(json.dumps([issue]), ("hits",))) == repr(mended("", ("hits",)))
