"""The little of Linux's inotify that the disk needs."""

import ctypes
import errno
import os
import struct
import sys
import threading
from collections.abc import Iterator

MODIFY, ATTRIB, CLOSE_WRITE, OPEN = 0x2, 0x4, 0x8, 0x20
MOVED_FROM, MOVED_TO, CREATE, DELETE = 0x40, 0x80, 0x100, 0x200
OVERFLOW, IGNORED = 0x4000, 0x8000
EXCLUDE_UNLINKED = 0x4000000
CHANGES = MODIFY | ATTRIB | CLOSE_WRITE | MOVED_FROM | MOVED_TO | CREATE | DELETE | EXCLUDE_UNLINKED

_HEADER = struct.Struct("iIII")
_READ_BYTES = 1 << 16
_READS_AT_ONCE = 128  # Enough to empty a full queue, yet a command that never stops writing cannot hold us.


class Inotify:
    """One inotify queue, read without blocking."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._fd = _checked(self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))

    def watch(self, fd: int, mask: int) -> int:
        """Watches what `fd` has open. A path could be swapped for a symlink meanwhile."""
        return _checked(self._libc.inotify_add_watch(self._fd, b"/proc/self/fd/%d" % fd, mask))

    def events(self) -> Iterator[tuple[int, int, str]]:
        """The watch, mask and name of each queued event. Never waits."""
        for _ in range(_READS_AT_ONCE):
            try:
                data = os.read(self._fd, _READ_BYTES)
            except BlockingIOError:
                return
            offset = 0
            while offset < len(data):
                watch, mask, _, length = _HEADER.unpack_from(data, offset)
                offset += _HEADER.size + length
                yield watch, mask, os.fsdecode(data[offset - length : offset].rstrip(b"\0"))

    def close(self) -> None:
        """The kernel takes up to tens of milliseconds over this, which nothing needs to wait for."""
        try:
            threading.Thread(target=os.close, args=(self._fd,), name="inotify").start()
        except RuntimeError:  # Python is exiting, or is out of threads.
            os.close(self._fd)


def if_available() -> Inotify | None:
    try:
        return Inotify() if sys.platform.startswith("linux") else None
    except OSError:  # The user's instances are used up.
        return None


def _checked(result: int) -> int:
    if result < 0:
        error = ctypes.get_errno()
        if error == errno.ENOSPC:  # Which would read as a full disk.
            raise OSError(errno.EMFILE, "out of inotify watches, see `sysctl fs.inotify.max_user_watches`")
        raise OSError(error, os.strerror(error))
    return result
