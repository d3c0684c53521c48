"""Tells which decoys were opened, under whatever name."""

import os
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from probeid_sandbox.disk import inotify, tree
from probeid_sandbox.disk.decoys import DECOYS


class DecoyWatch:
    """Notices when a decoy file is opened.

    It has a queue of its own, since a flood of changes would push an opening out of a shared one.
    """

    def __init__(self, root: int, *, notified: bool) -> None:
        self._root = root
        self._by_watch: dict[int, str] = {}
        self._by_inode: dict[int, str] = {}
        self._opened: set[str] = set()
        self._inotify = inotify.if_available() if notified else None

    @property
    def works(self) -> bool:
        return self._inotify is not None

    @contextmanager
    def writing(self, paths: Collection[str]) -> Iterator[None]:
        """While we put these paths back. The decoys among them are watched from then on."""
        decoys = DECOYS.keys() & paths
        with self._ignoring(decoys):
            try:
                yield
            finally:
                for path in decoys:
                    self._watch(path)

    @contextmanager
    def reading(self, inode: int) -> Iterator[None]:
        """While we read a file, which may be a decoy."""
        path = self._by_inode.get(inode)
        with self._ignoring({path} if path else set()):
            yield

    def take(self) -> tuple[str, ...]:
        self._opened |= self._collect()
        opened, self._opened = self._opened, set()
        return tuple(sorted(opened))

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()

    @contextmanager
    def _ignoring(self, paths: set[str]) -> Iterator[None]:
        if paths:
            self._opened |= self._collect()
        try:
            yield
        finally:
            if paths:
                self._opened |= self._collect() - paths

    def _collect(self) -> set[str]:
        events = self._inotify.events() if self._inotify else ()
        return {self._by_watch[watch] for watch, mask, _ in events if mask & inotify.OPEN}

    def _watch(self, path: str) -> None:
        parent, _, name = path.rpartition("/")
        if self._inotify is None:
            return
        with suppress(FileNotFoundError, NotADirectoryError), tree.folder(self._root, parent) as holder:
            fd = os.open(name, os.O_PATH | os.O_NOFOLLOW | os.O_CLOEXEC, dir_fd=holder)
            try:
                if stat.S_ISREG((status := os.fstat(fd)).st_mode):
                    self._by_watch[self._inotify.watch(fd, inotify.OPEN)] = path
                    self._by_inode = {inode: old for inode, old in self._by_inode.items() if old != path}
                    self._by_inode[status.st_ino] = path
            finally:
                os.close(fd)
