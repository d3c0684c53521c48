"""What a server says of itself."""

from msgspec import Struct

from probeid.launch import Generation
from probeid.values import JsonObject


class Listing(Struct, frozen=True, omit_defaults=True):
    tools: dict[str, JsonObject]  # Whole definitions as sent, by name.
    generation: Generation
    instructions: str = ""
    server_info: JsonObject = {}  # For display only: servers often misreport their version.
    packages: dict[str, str] = {}  # Name to version, where the install is known.

    def is_read_only(self, tool: str) -> bool:
        annotations = self.tools[tool].get("annotations")
        return isinstance(annotations, dict) and annotations.get("readOnlyHint") is True
