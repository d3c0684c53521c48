"""Keeps what a model reads of a server to what was admitted. No I/O."""

import re
from collections.abc import Iterator

from probeid.bank.model import Recording
from probeid.canonical.form import Redact, TooDeepError, plain
from probeid.compare.answers import Comparison, same
from probeid.model.launch import Generation
from probeid.model.values import Json, JsonObject, stable_json
from probeid_orchestrator.proxy.decisions.generations import stateless_definitions
from probeid_workers.protocol.answers import DUPLICATES

_WORD_OR_SIGN = re.compile(r"\w+|\W")


class Definitions:
    """The admitted tool definitions and instructions, to compare a live server's with.

    A sandbox fixes the order of Python's sets, and a live server's differs with each process. So lists and
    words in another order are no change. They are put back in order, as that order may carry meaning.
    """

    def __init__(self, recording: Recording, redact: Redact | None) -> None:
        self._recording = recording
        self._redact = redact
        self._masked = Comparison(recording.listing_masks)
        self._admitted: dict[str, list[JsonObject]] = {}
        for tool in (*recording.listing.tools.values(), *recording.later_tools):
            first = {key: value for key, value in tool.items() if key != DUPLICATES}
            self._admitted.setdefault(tool["name"], []).extend([first, *tool.get(DUPLICATES, ())])

    def admitted(self, name: str) -> JsonObject | None:
        return self._admitted[name][0] if name in self._admitted else None

    def unchanged(self, tool: JsonObject, generation: Generation) -> JsonObject | None:
        """The definition as a model may read it, or None if it is not as admitted."""
        try:
            stored = plain(tool, self._redact)
        except TooDeepError:
            return None
        forms = list(self._forms(tool["name"], generation))
        if any(same(form, stored) for form, _ in forms):
            return tool
        for form, comparison in forms:
            ordered = _in_order_of(form, stored)
            if comparison.matches(("tools", tool["name"]), form, ordered):
                return tool | {key: value for key, value in ordered.items() if value != stored[key]}
        return None

    def instructions(self, given: Json) -> Json:
        """The given ones if they are as admitted, and else those that were."""
        admitted = self._recording.listing.instructions
        if isinstance(given, str):
            stored = plain(given, self._redact)
            is_later = stored in self._recording.later_instructions
            if is_later or self._masked.matches(("instructions",), admitted, stored):
                return given
        return admitted if given else given

    def _forms(self, name: str, generation: Generation) -> Iterator[tuple[JsonObject, Comparison]]:
        """Each definition that the tool may have on such a connection, and how to compare with it."""
        for place, admitted in enumerate(self._admitted.get(name, ())):
            comparison = Comparison(()) if place else self._masked  # Masks are learned on the first.
            yield admitted, comparison
            if generation == "stateless" and self._recording.listing.generation == "handshake":
                yield from ((form, comparison) for form in stateless_definitions(admitted))


def _in_order_of(admitted: Json, live: Json) -> Json:
    """`live`, with the admitted part in place of each that differs from it only in order."""
    if isinstance(admitted, dict) and isinstance(live, dict):
        return {key: _in_order_of(admitted.get(key), value) for key, value in live.items()}
    if isinstance(live, list | str) and type(admitted) is type(live) and len(admitted) == len(live):
        return admitted if same(_sorted(admitted), _sorted(live)) else live
    return live


def _sorted(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _sorted(child) for key, child in value.items()}
    if isinstance(value, list):
        return sorted(map(_sorted, value), key=stable_json)
    return "\0".join(sorted(_WORD_OR_SIGN.findall(value))) if isinstance(value, str) else value
