"""Reads a recording without building its steps, of which a short draw uses few."""

from collections.abc import Iterator
from functools import cached_property
from typing import cast

from msgspec import Raw
from msgspec.structs import asdict, astuple, replace

from probeid.bank import codec
from probeid.bank.model import Entry, Recording, Step


class _RawEntry(Entry, frozen=True):
    steps: Raw  # type: ignore[assignment]


class RawRecording(Recording, frozen=True):
    """A recording whose steps are still JSON."""

    entries: tuple[_RawEntry, ...]

    def lazily(self) -> Recording:
        """It can be checked against, but not written or compared with another."""
        entries = (
            Entry(cast(tuple[Step, ...], _Steps(raw.steps)), *astuple(raw)[1:]) for raw in self.entries
        )
        return replace(Recording(**asdict(self)), entries=tuple(entries))


class _Steps:
    """Stands in for a tuple of steps, and decodes it on first use."""

    def __init__(self, raw: Raw) -> None:
        self._raw = raw

    @cached_property
    def _steps(self) -> tuple[Step, ...]:
        return codec.decode(bytes(self._raw), tuple[Step, ...])

    def __len__(self) -> int:
        return len(self._steps)

    def __iter__(self) -> Iterator[Step]:
        return iter(self._steps)

    def __getitem__(self, at: int | slice) -> Step | tuple[Step, ...]:
        return self._steps[at]
