"""Definitions and instructions that differ on every start, as when a description gives today's date."""

from collections.abc import Sequence

from msgspec.structs import replace

from probeid.calls import Observation
from probeid.listing import Listing
from probeid.noise.compare import Comparison
from probeid.noise.learn import Evidence, learn_masks
from probeid.noise.masks import Mask
from probeid.noise.present import Present

# A model obeys these texts, so no mask may leave room for a sentence.
_PROSE_SHAPES = ("line", "text")


def listing_masks(first: Listing, others: Sequence[Listing], present: Present) -> tuple[Mask, ...]:
    """`others` are from first starts too, on any clock."""
    tools = [name for name, tool in first.tools.items() if any(one.tools.get(name) != tool for one in others)]
    instructed = any(one.instructions != first.instructions for one in others)

    def varying(listing: Listing) -> Observation:
        definitions = {name: listing.tools[name] for name in tools if name in listing.tools}
        return Observation("ok", {"tools": definitions, "instructions": listing.instructions * instructed})

    (masks,) = learn_masks([Evidence({}, varying(first), [], list(map(varying, others)))], present)
    return tuple(
        replace(mask, path=mask.path[1:])
        for mask in masks
        if mask.kind in ("text", "number", "unordered")
        and not any(span.shape in _PROSE_SHAPES for span in mask.spans)
    )


def denoised(listing: Listing, admitted: Listing, masks: Sequence[Mask]) -> Listing:
    """`listing`, with whatever differs from `admitted` by noise alone put back as it was admitted."""
    if not masks:
        return listing
    matches = Comparison(masks).matches
    alike = {
        name: tool
        for name, tool in admitted.tools.items()
        if name in listing.tools and matches(("tools", name), tool, listing.tools[name])
    }
    same_instructions = matches(("instructions",), admitted.instructions, listing.instructions)
    instructions = admitted.instructions if same_instructions else listing.instructions
    return replace(listing, tools=listing.tools | alike, instructions=instructions)
