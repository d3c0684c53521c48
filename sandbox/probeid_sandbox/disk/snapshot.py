"""A copy in memory of a sandbox's disk, kept current by reading only what was touched."""

import os
import stat
from collections.abc import Collection

from probeid_sandbox.disk import inotify, tree
from probeid_sandbox.disk.decoy_watch import DecoyWatch
from probeid_sandbox.disk.tree import Node
from probeid_sandbox.interface import Limits
from probeid_sandbox.limits import DEEPEST_LEVEL


class DiskSnapshot:
    """A sandbox's files as last read from the folder that `root` has open, by their paths inside."""

    def __init__(
        self,
        root: int,
        areas: Collection[str],
        ignored: Collection[str],
        limits: Limits,
        decoys: DecoyWatch,
        *,
        notified: bool,
    ) -> None:
        self.nodes: dict[str, Node] = {}
        self._root, self._areas, self._ignored, self._limits = root, areas, ignored, limits
        self._decoys = decoys
        self._children: dict[str, set[str]] = {}
        self._held_bytes = 0
        self._before: dict[str, Node | None] = {}
        self._touched: set[str] = set()
        self._watches: dict[int, str] = {}
        self._must_scan = True
        self._inotify = inotify.if_available() if notified else None
        self._polling = self._inotify is None

    def refresh(self) -> dict[str, Node | None]:
        """Catches up with the disk. Returns what stood before at each path that differs."""
        self._collect_events()
        if not (self._touched or self._must_scan or self._polling):
            return {}
        touched, self._touched = self._touched, set()
        for path in sorted(touched):
            self._visit(path, forced=True)
        if self._must_scan or self._polling:
            for area in self._areas:
                self._visit(area, forced=False)
            self._must_scan = False
        before, self._before = self._before, {}
        return before

    def touch(self, paths: Collection[str]) -> None:
        """Has these read again, whatever their times say."""
        self._touched.update(paths)

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()

    def _collect_events(self) -> None:
        for watch, mask, name in self._inotify.events() if self._inotify else ():
            if mask & inotify.OVERFLOW:
                self._must_scan = True
            elif mask & inotify.IGNORED:
                self._watches.pop(watch, None)
            elif path := self._watches.get(watch):
                entry = f"{path}/{name}" if name else path
                # A name that came and went may have been a hard link, through which another file was written.
                self._must_scan |= bool(mask & (inotify.DELETE | inotify.MOVED_TO)) and entry in self._touched
                self._touched.update((path, entry))

    def _visit(self, path: str, *, forced: bool) -> None:
        parent, _, name = path.rpartition("/")
        if path not in self._areas and parent not in self._children:
            return  # Its folder is gone, or is new and about to be read whole.
        try:
            with tree.folder(self._root, parent) as fd:
                self._read(fd, name, path, forced=forced)
        except OSError:
            self._forget(path)

    def _read(self, parent: int, name: str, path: str, *, forced: bool) -> None:
        """Forced, reads one object whatever its stamp. Otherwise, reads all below it whose stamp is new."""
        if path in self._ignored:
            return
        try:
            status = os.stat(name, dir_fd=parent, follow_symlinks=False)
            known = self.nodes.get(path)
            replaced = known is None or known.stamp[0] != status.st_ino
            if known is None or forced or known.stamp != tree.stamp_of(status):
                with self._decoys.reading(status.st_ino):
                    self._store(path, tree.read(parent, name, status, self._most_bytes(status)))
            if not stat.S_ISDIR(status.st_mode):
                self._forget_children(path)
                self._must_scan |= status.st_nlink > 1  # Its other names changed with it, unannounced.
            elif path.count("/") < DEEPEST_LEVEL:
                with tree.folder(parent, name) as fd:
                    if self._watch(fd, path) or replaced or not forced:
                        self._read_children(fd, path)
        except OSError:
            self._forget(path)

    def _watch(self, fd: int, path: str) -> bool:
        """Whether this folder may have changed while it was not watched under this path."""
        if self._inotify is None:
            return True
        try:
            watch = self._inotify.watch(fd, inotify.CHANGES)
        except OSError:
            self._polling = True  # The user's watches are used up.
            return True
        is_new = self._watches.get(watch) != path or path not in self._children
        self._watches[watch] = path
        return is_new

    def _read_children(self, fd: int, path: str) -> None:
        present = {f"{path}/{name}": name for name in os.listdir(fd)}
        for child in self._children.setdefault(path, set()) - present.keys():
            self._forget(child)
        for child, name in present.items():
            self._read(fd, name, child, forced=False)

    def _most_bytes(self, status: os.stat_result) -> int:
        """Files are held whole, to be put back. Holes and hard links must not multiply what that costs."""
        room = max(0, 2 * self._limits.disk_bytes - self._held_bytes)
        is_sparse = status.st_blocks * 512 < status.st_size
        return min(room, self._limits.file_bytes) if is_sparse else room

    def _store(self, path: str, node: Node) -> None:
        known = self.nodes.get(path)
        if known != node:
            self._before.setdefault(path, known)
        self._held_bytes += len(node.file.data) - (len(known.file.data) if known else 0)
        self.nodes[path] = node
        if path not in self._areas:
            self._children[path.rpartition("/")[0]].add(path)

    def _forget(self, path: str) -> None:
        self._forget_children(path)
        if known := self.nodes.pop(path, None):
            self._before.setdefault(path, known)
            self._held_bytes -= len(known.file.data)
            self._children.get(path.rpartition("/")[0], set()).discard(path)

    def _forget_children(self, path: str) -> None:
        for child in self._children.pop(path, ()):
            self._forget(child)
