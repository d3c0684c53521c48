"""Replaces a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path, pending_name: str | None = None) -> Iterator[Path]:
    """Gives a free name beside `path`. What is made there takes its place, unless the block raises."""
    pending = path.with_name(pending_name or f".{os.urandom(16).hex()}.tmp")
    pending.unlink(missing_ok=True)
    try:
        yield pending
        pending.replace(path)
    finally:
        pending.unlink(missing_ok=True)


def write_new(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Follows no link, and returns once the data is on the disk."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
