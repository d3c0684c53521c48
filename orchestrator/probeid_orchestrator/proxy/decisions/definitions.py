"""Keeps what a model reads of a server to what was admitted. No I/O."""

from msgspec.structs import replace

from probeid.bank.model import Recording
from probeid.canonical.form import Redact, TooDeepError, plain
from probeid.compare.listings import denoised
from probeid.model.difference import plain_differences
from probeid.model.listing import Listing
from probeid.model.values import Json, JsonObject
from probeid_workers.protocol.answers import DUPLICATES


class Definitions:
    """The admitted tool definitions and instructions, to compare a live server's with."""

    def __init__(self, recording: Recording, redact: Redact | None) -> None:
        self._recording = recording
        self._redact = redact
        self._admitted: dict[str, list[JsonObject]] = {}
        for tool in (*recording.listing.tools.values(), *recording.later_tools):
            first = {key: value for key, value in tool.items() if key != DUPLICATES}
            self._admitted.setdefault(tool["name"], []).extend([first, *tool.get(DUPLICATES, ())])

    def admitted(self, name: str) -> JsonObject | None:
        return self._admitted[name][0] if name in self._admitted else None

    def is_unchanged(self, tool: JsonObject) -> bool:
        name = tool["name"]
        try:
            stored = plain(tool, self._redact)
        except TooDeepError:
            return False
        forms = stored, self._denoised(Listing({name: stored}, "handshake")).tools[name]
        return any(not plain_differences(one, form) for one in self._admitted.get(name, ()) for form in forms)

    def instructions(self, given: Json) -> Json:
        """The given ones if they are as admitted, and else those that were."""
        recording = self._recording
        if isinstance(given, str):
            listing = replace(recording.listing, tools={}, instructions=plain(given, self._redact))
            known = recording.listing.instructions, *recording.later_instructions
            if self._denoised(listing).instructions in known:
                return given
        return recording.listing.instructions if given else given

    def _denoised(self, listing: Listing) -> Listing:
        return denoised(listing, self._recording.listing, self._recording.listing_masks)
