"""Writes the files that a user asks for: whole, or leaving the earlier one as it was."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TextIO

from probeid.errors import CouldNotRunError
from probeid_sandbox.atomic import replacing


@contextmanager
def opened(path: Path | None) -> Iterator[TextIO]:
    """None stands for stdout."""
    if path is None:
        yield sys.stdout
        return
    try:
        with (
            replacing(path) if _can_be_replaced(path) else nullcontext(path) as written,
            written.open("w", encoding="utf-8", newline="") as file,
        ):
            if written != path and path.exists():
                shutil.copymode(path, written)
            yield file
    except OSError as error:
        raise CouldNotRunError(f"cannot write {path}: {error.strerror}") from None


def _can_be_replaced(path: Path) -> bool:
    """A link such as /dev/stdout, a pipe, or a file in a folder that is not ours, is written in place."""
    is_plain = not os.path.lexists(path) or (path.is_file() and not path.is_symlink())
    return is_plain and os.access(path.parent, os.W_OK)
