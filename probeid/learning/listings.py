"""Definitions and instructions that differ on every start, as when a description gives today's date."""

from collections.abc import Sequence

from msgspec.structs import replace

from probeid.learning.masks.learn import StepReplays, learn_masks
from probeid.learning.masks.present import Present
from probeid.model.calls import Observation
from probeid.model.listing import Listing
from probeid.model.masks import Mask

# A model obeys these texts, so no mask may leave room for a sentence.
_PROSE_SHAPES = ("line", "text")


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
