"""Reads a recording without building its steps, of which a short draw uses few."""

from collections.abc import Iterator

from msgspec import Raw
from msgspec.structs import asdict, force_setattr

from probeid.bank import codec
from probeid.bank.model import Entry, Recording, Step
from probeid.bank.shared_texts import SharedTexts


class _RawEntry(Entry, frozen=True):
    steps: Raw  # type: ignore[assignment]


class RawRecording(Recording, frozen=True):
    """A recording whose steps are still JSON."""

    entries: tuple[_RawEntry, ...]

    def lazily(self, texts: SharedTexts) -> Recording:
        """It takes over these entries. It can be checked against, but not written or compared."""
        for entry in self.entries:
            force_setattr(entry, "steps", _Steps(entry.steps, texts))
        return Recording(**asdict(self))


class _Steps:
    """Stands in for a tuple of steps, and decodes it on first use."""

    __slots__ = ("_raw", "_steps", "_texts")

    def __init__(self, raw: Raw, texts: SharedTexts) -> None:
        self._raw = raw
        self._texts = texts
        self._steps: tuple[Step, ...] = ()

    def _decode(self) -> tuple[Step, ...]:
        self._steps = codec.decode(memoryview(self._raw), tuple[Step, ...])
        self._texts.restore(self._steps)
        return self._steps

    def __len__(self) -> int:
        return len(self._steps or self._decode())

    def __iter__(self) -> Iterator[Step]:
        return iter(self._steps or self._decode())

    def __getitem__(self, at: int | slice) -> Step | tuple[Step, ...]:
        return (self._steps or self._decode())[at]
