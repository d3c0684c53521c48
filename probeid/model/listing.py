"""What a server says of itself."""

from typing import Literal, TypeAlias

from msgspec import Struct

from probeid.model.launch import Generation, Target
from probeid.model.masks import Mask
from probeid.model.offers import is_offer
from probeid.model.values import JsonObject

Moment: TypeAlias = Literal["start", "after use", "second start", "another client"]


class SupersededTool(Struct, frozen=True, omit_defaults=True):
    """A definition that the trusted server lists only as it starts, with its noise."""

    definition: JsonObject
    masks: tuple[Mask, ...] = ()


class Listing(Struct, frozen=True, omit_defaults=True):
    """What a server declares about itself, and what is known of where it ran."""

    tools: dict[str, JsonObject]  # Whole definitions as sent, by name. `offers` defines the rest.
    generation: Generation
    instructions: str = ""
    server_info: JsonObject = {}  # For display only: servers often misreport their version.
    packages: dict[str, str] = {}  # Name to version, where the install is known.
    unwatched: tuple[str, ...] = ()  # Side-effect channels that could not be seen where it ran.
    hidden_files: tuple[str, ...] = ()  # Those of `Watch.state_files` that were there, and were left out.
    resources: tuple[str, ...] = ()  # Some URIs, to make probes from.
    superseded: dict[str, JsonObject] = {}  # Listed first at this start, and since changed or withdrawn.

    def is_read_only(self, tool: str) -> bool:
        annotations = self.tools[tool].get("annotations")
        is_marked = isinstance(annotations, dict) and annotations.get("readOnlyHint") is True
        return is_marked or is_offer(self.tools[tool])

    def harmless(self, target: Target) -> frozenset[str] | None:
        """The only tools that may be probed there, going by this trusted listing. None means all."""
        if target.isolated:
            return None
        return frozenset([*filter(self.is_read_only, self.tools), *target.launch.allowed_tools])
