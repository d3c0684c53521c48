"""Changes to a folder that happen whole or not at all, one writer at a time."""

import errno
import fcntl
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from probeid import limits
from probeid.errors import CouldNotRunError
from probeid_sandbox.atomic import replacing, write_new

PENDING = ".pending.tmp"  # One name will do under the lock, and what a killed writer left gets replaced.
_POLL_SECONDS = 0.01


def read_file(path: Path, limit: int) -> bytes:
    """At most `limit` + 1 bytes, so the caller can tell a file that is too long. Never waits on a FIFO."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "Not a regular file", str(path))
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            return file.read(min(status.st_size, limit) + 1)
    finally:
        os.close(descriptor)


class Transaction:
    """Remembers the files and folders it adds, to take them away if a later step fails."""

    def __init__(self, folder_mode: int) -> None:
        self._folder_mode = folder_mode
        self._added: list[Path] = []

    def make_folder(self, folder: Path) -> None:
        for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
            with suppress(FileExistsError):
                missing.mkdir(self._folder_mode)
                self._added.append(missing)

    def write(self, path: Path, data: bytes, mode: int = 0o666) -> None:
        """Replacing a file cannot be undone, so do that last."""
        self.make_folder(path.parent)
        with replacing(path, PENDING) as pending:
            write_new(pending, data, mode)
            if not os.path.lexists(path):
                self._added.append(path)
        _sync_folder(path.parent)

    def commit(self, path: Path, data: bytes, mode: int = 0o666) -> None:
        """The last write. Once it is in place, not even Ctrl-C takes back the writes before it."""
        try:
            self.write(path, data, mode)
        except BaseException:
            with suppress(OSError):
                if read_file(path, len(data)) == data:
                    self._added.clear()
            raise
        self._added.clear()

    def undo(self) -> None:
        while self._added:
            path = self._added.pop()
            with suppress(OSError):  # Among others, a folder that another writer has since put to use.
                path.rmdir() if path.is_dir() else path.unlink()


@contextmanager
def transaction(folder: Path, folder_mode: int = 0o777) -> Iterator[Transaction]:
    """Locks the folder itself: there is no lock file to leave behind, and a kill releases it."""
    change = Transaction(folder_mode)
    lock = None
    try:
        lock = _lock(folder, change)
        yield change
    except OSError as error:
        change.undo()
        raise CouldNotRunError(f"cannot write to {folder}: {error.strerror or error}") from error
    except BaseException:
        change.undo()
        raise
    finally:
        if lock is not None:
            os.close(lock)


def _lock(folder: Path, change: Transaction) -> int:
    deadline = time.monotonic() + limits.STORE_LOCK_SECONDS
    while time.monotonic() < deadline:
        # A writer that fails removes the folder it made, perhaps just as we open or lock it.
        try:
            change.make_folder(folder)
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:
            if any(path.is_symlink() and not path.exists() for path in (folder, *folder.parents)):
                raise
        else:
            if _try_lock(descriptor, folder):
                return descriptor
        time.sleep(_POLL_SECONDS)
    raise CouldNotRunError(f"another ProbeID is still writing to {folder}: try again when it has finished")


def _try_lock(descriptor: int, folder: Path) -> bool:
    """Closes the descriptor unless it now holds the lock."""
    held = False
    try:
        with suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = os.path.samestat(os.fstat(descriptor), folder.stat())
    finally:
        if not held:
            os.close(descriptor)
    return held


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Some file systems cannot, and the file is in place already.
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
