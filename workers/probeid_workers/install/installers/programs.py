"""Chooses what to run for a registry's entry whose package has no executable of its own name."""

from collections.abc import Collection


def likely_server(programs: Collection[str]) -> str | None:
    """The only one, or the only one whose name holds "mcp"."""
    likely = [name for name in programs if len(programs) == 1 or "mcp" in name.lower()]
    return likely[0] if len(likely) == 1 else None
