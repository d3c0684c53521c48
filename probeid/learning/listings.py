"""Definitions and instructions that differ on every start, as when a description gives today's date."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from probeid.compare.listings import is_among
from probeid.learning.masks.learn import StepReplays, learn_masks
from probeid.learning.masks.present import Present
from probeid.model.calls import Observation
from probeid.model.listing import Listing, SupersededTool
from probeid.model.masks import Mask
from probeid.model.values import Json, JsonPath

# A model obeys these texts, so no mask may leave room for a sentence.
_PROSE_SHAPES = ("line", "text")
_SETS = frozenset({"enum", "required", "type", "anyOf", "oneOf", "allOf"})  # Their order has no meaning.
_SCHEMAS_BY_NAME = frozenset({"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"})
_DATA = frozenset({"const", "default", "enum", "examples"})


def listing_masks(first: Listing, others: Sequence[Listing], present: Present) -> tuple[Mask, ...]:
    """`others` are from first starts too, on any clock."""
    tools = [name for name, tool in first.tools.items() if any(one.tools.get(name) != tool for one in others)]
    instructed = any(one.instructions != first.instructions for one in others)

    def varying(listing: Listing) -> Observation:
        definitions = {name: listing.tools[name] for name in tools if name in listing.tools}
        return Observation("ok", {"tools": definitions, "instructions": listing.instructions * instructed})

    (masks,) = learn_masks([StepReplays({}, varying(first), [], list(map(varying, others)))], present)
    return tuple(
        replace(mask, path=mask.path[1:])
        for mask in masks
        if mask.kind in ("text", "number", "unordered")
        and not any(span.shape in _PROSE_SHAPES for span in mask.spans)
    )


def superseded_tools(listings: Sequence[Listing], present: Present) -> tuple[SupersededTool, ...]:
    """Each form that a first listing gave and a later one at the same start did not."""
    firsts = [Listing(one.superseded, one.generation) for one in listings if one.superseded]
    known: list[SupersededTool] = []
    for place, first in enumerate(firsts):
        if new := {name: tool for name, tool in first.tools.items() if not is_among(tool, known)}:
            masks = listing_masks(replace(first, tools=new), firsts[place + 1 :], present)
            known += [
                SupersededTool(tool, tuple(mask for mask in masks if mask.path[:2] == ("tools", name)))
                for name, tool in new.items()
            ]
    return tuple(known)


def schema_order_masks(listing: Listing) -> tuple[Mask, ...]:
    """For a server that cannot be restarted, whose next process may list a schema's sets in another order."""
    return tuple(
        Mask(path, "unordered", "order")
        for name, tool in listing.tools.items()
        for key in ("inputSchema", "outputSchema")
        for path in _sets_in(tool.get(key), ("tools", name, key))
    )


def _sets_in(schema: Json, path: JsonPath) -> Iterator[JsonPath]:
    if isinstance(schema, list):
        for place, child in enumerate(schema):
            yield from _sets_in(child, (*path, place))
    elif isinstance(schema, dict):
        for key, value in schema.items():
            if key in _SETS and isinstance(value, list) and len(value) > 1:
                yield (*path, key)
            if key in _SCHEMAS_BY_NAME and isinstance(value, dict):
                for name, child in value.items():
                    yield from _sets_in(child, (*path, key, name))
            elif key not in _DATA:
                yield from _sets_in(value, (*path, key))
