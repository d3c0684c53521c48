"""Writes the files that a user asks for: whole, or leaving the earlier one as it was."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO
from uuid import uuid4

from probeid.errors import CouldNotRunError


@contextmanager
def opened(path: Path | None) -> Iterator[TextIO]:
    """None stands for stdout."""
    if path is None:
        yield sys.stdout
        return
    pending = path.with_name(f".{uuid4().hex}.tmp") if _can_be_replaced(path) else None
    try:
        with (pending or path).open("w", encoding="utf-8", newline="") as file:
            if pending and path.exists():
                shutil.copymode(path, pending)
            yield file
        if pending:
            pending.replace(path)
    except OSError as error:
        raise CouldNotRunError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if pending:
            pending.unlink(missing_ok=True)


def _can_be_replaced(path: Path) -> bool:
    """A link such as /dev/stdout, a pipe, or a file in a folder that is not ours, is written in place."""
    is_plain = not os.path.lexists(path) or (path.is_file() and not path.is_symlink())
    return is_plain and os.access(path.parent, os.W_OK)
