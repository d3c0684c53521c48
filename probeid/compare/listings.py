"""Compares what a server lists with what it listed at admission."""

from collections.abc import Sequence

from msgspec.structs import replace

from probeid.compare.answers import Comparison
from probeid.model.listing import Listing, SupersededTool
from probeid.model.masks import Mask
from probeid.model.values import JsonObject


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


def is_among(tool: JsonObject, known: Sequence[SupersededTool]) -> bool:
    named = (one for one in known if one.definition["name"] == tool["name"])
    return any(Comparison(one.masks).matches(("tools", tool["name"]), one.definition, tool) for one in named)
