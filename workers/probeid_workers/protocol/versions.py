"""The versions of MCP, and which to offer a server that has rejected one. No I/O."""

import re

from probeid.model.launch import Client, Generation
from probeid.model.values import Json, JsonObject
from probeid_workers.protocol.envelopes import METHOD_NOT_FOUND
from probeid_workers.protocol.framing import encode

HANDSHAKE_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
STATELESS_VERSION = "2026-07-28"

_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def versions_to_offer(generation: Generation | None, client: Client | None) -> list[str]:
    """One for each start of a server that exits on those before it, as an old one may on discovery."""
    if generation:
        return [STATELESS_VERSION] if generation == "stateless" else [*HANDSHAKE_VERSIONS]
    if client and client.discovers:
        return [STATELESS_VERSION, *HANDSHAKE_VERSIONS]
    return [*HANDSHAKE_VERSIONS, STATELESS_VERSION]


def versions_named(error: JsonObject) -> set[str]:
    """Servers say what they take in the message, or anywhere in the data."""
    return set(_DATE.findall(encode(error).decode()))


def other_versions(rejected: Json, error: JsonObject) -> list[str]:
    """What to offer next, after `initialize` got this error. Those that it names come first.

    A server should answer with a version of its own, but some take just one and fail on the rest.
    """
    named = versions_named(error)
    others = [one for one in HANDSHAKE_VERSIONS if one != rejected]
    if named.isdisjoint(others) and (STATELESS_VERSION in named or error.get("code") == METHOD_NOT_FOUND):
        return []
    return sorted(others, key=lambda one: one not in named)
