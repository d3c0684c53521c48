"""Limits a disk that the kernel does not limit, by measuring it again and again."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from probeid_sandbox.disk import tree
from probeid_sandbox.interface import Limits, SandboxError
from probeid_sandbox.limits import DEEPEST_LEVEL, LEAST_FILE_BYTES

_PAUSE_SECONDS = 0.25
_PAUSE_PER_SECOND_MEASURED = 4


@contextmanager
def watch_quota(root: int, limits: Limits, on_excess: Callable[[], None]) -> Iterator[None]:
    stopped = threading.Event()

    def watch() -> None:
        pause = _PAUSE_SECONDS
        while not stopped.wait(pause):
            begun = time.monotonic()
            with tree.opened(root, ".") as fd:
                is_over = _room_after(fd, limits.disk_bytes, DEEPEST_LEVEL) < 0
            pause = max(_PAUSE_SECONDS, _PAUSE_PER_SECOND_MEASURED * (time.monotonic() - begun))
            if is_over:
                with suppress(SandboxError, OSError):  # It is tried again.
                    on_excess()

    thread = threading.Thread(target=watch, name="quota", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def _room_after(folder: int, room: int, levels: int) -> int:
    """A tree too deep to measure counts as too large."""
    if not levels:
        return -1
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):  # It went while we looked.
                room -= max(LEAST_FILE_BYTES, entry.stat(follow_symlinks=False).st_blocks * 512)
                if entry.is_dir(follow_symlinks=False):
                    with tree.folder(folder, entry.name) as inner:
                        room = _room_after(inner, room, levels - 1)
            if room < 0:
                break
    return room
