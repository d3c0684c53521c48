"""A sandbox's writable folders: what changed in them, and the way back."""

import errno
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from probeid_sandbox.disk import tree
from probeid_sandbox.disk.decoy_watch import DecoyWatch
from probeid_sandbox.disk.decoys import DECOYS
from probeid_sandbox.disk.snapshot import DiskSnapshot
from probeid_sandbox.disk.tree import Node
from probeid_sandbox.environment import FILE_TIME_NS, HOME
from probeid_sandbox.interface import DATA, File, LaunchError, Limits

AREAS = (DATA, HOME, "/tmp", "/dev/shm")
MORE_CHANGES = "/(more changes)"  # Stands, with their number, for the changes past the limit.
_RESTORE_PASSES = 3


class Disk:
    """Writes the fixture into the empty folder that `root` has open, and tracks and undoes changes to it.

    `layer` is the copy of a server's code. `ignored` are mount points, which are left alone.
    """

    def __init__(
        self,
        root: int,
        files: Mapping[str, File],
        limits: Limits,
        *,
        layer: Mapping[str, Node] | None = None,
        owner: int | None = None,
        ignored: Collection[str] = (),
        notified: bool = True,
    ) -> None:
        self._root, self._limits, self._owner = root, limits, owner
        self._fixture = self._checkpoint = _nodes({**DECOYS, **files}, ignored) | dict(layer or {})
        self._unreported: dict[str, Node | None] = {}  # What stood there when changes were last taken.
        self._dirty: set[str] = set()  # Paths that may differ from the checkpoint.
        for parent in ("home", "dev"):
            os.mkdir(parent, dir_fd=root)
            os.chmod(parent, 0o755, dir_fd=root)
        self._decoys = DecoyWatch(root, notified=notified)
        self._code = (min(layer),) if layer else ()  # The layer's top folder.
        areas = (*AREAS, *self._code)
        self._snapshot = DiskSnapshot(root, areas, ignored, limits, self._decoys, notified=notified)
        try:
            with self._decoys.writing(self._fixture):
                self._put_back(self._fixture.keys())
        except OSError as error:
            self.close()
            advice = "use a smaller one" if error.errno == errno.ENOSPC else "check its paths"
            raise LaunchError(f"The fixture cannot be written ({error.strerror}): {advice}.") from error
        self._absorb_writes(())  # The snapshot begins by reading everything.

    @property
    def sees_reads(self) -> bool:
        return self._decoys.works

    def kind_of(self, path: str) -> str | None:
        """What lies at a path that is reached through no symlink."""
        self._refresh()
        node = self._snapshot.nodes.get(path)
        return node.file.kind if node else None

    def take_changes(self) -> tuple[dict[str, File | None], tuple[str, ...]]:
        """The files that changed, and the decoys that were opened, since this was last asked."""
        self._refresh()
        changes: dict[str, File | None] = {}
        for path, before in sorted(self._unreported.items()):
            now = self._snapshot.nodes.get(path)
            if path.startswith(self._code) and now:
                changes |= self._beside_code(path, before, now)
            elif (now and now.file) != (before and before.file):
                changes[path] = self._capped(now.file) if now else None
        self._unreported.clear()
        if (excess := len(changes) - self._limits.changed_files) > 0:
            changes = dict(list(changes.items())[:-excess])
            changes[MORE_CHANGES] = File("other", str(excess).encode())
        return changes, self._decoys.take()

    def remove(self, path: str) -> None:
        parent, _, name = path.rpartition("/")
        with suppress(OSError), tree.folder(self._root, parent) as fd:
            os.unlink(name, dir_fd=fd)

    def checkpoint(self) -> None:
        self._refresh()
        self._checkpoint = dict(self._snapshot.nodes)
        self._dirty.clear()

    def restore(self) -> None:
        self._refresh()
        for _ in range(_RESTORE_PASSES):
            wrong = {
                path for path in self._dirty if self._snapshot.nodes.get(path) != self._checkpoint.get(path)
            }
            self._dirty = wrong
            if not wrong:
                break
            # The command may be writing still. What stays wrong is tried again.
            with suppress(OSError), self._decoys.writing(wrong):
                self._put_back(wrong)
            self._absorb_writes(wrong)
        self._unreported.clear()

    def wipe(self) -> None:
        self._dirty |= self._checkpoint.keys() | self._fixture.keys()
        self._checkpoint = self._fixture
        self.restore()
        self._decoys.take()

    def close(self) -> None:
        self._decoys.close()
        self._snapshot.close()

    def _refresh(self) -> None:
        for path, before in self._snapshot.refresh().items():
            self._unreported.setdefault(path, before)
            self._dirty.add(path)

    def _absorb_writes(self, written: Collection[str]) -> None:
        """Takes in our own writes, which are not the command's effects."""
        self._snapshot.touch(written)
        self._refresh()
        self._unreported.clear()

    def _put_back(self, paths: Collection[str]) -> None:
        ordered = sorted(paths)
        for path in ordered:  # Removals come first: the disk may be full.
            wanted, found = self._checkpoint.get(path), self._snapshot.nodes.get(path)
            parent, _, name = path.rpartition("/")
            if found and not (wanted and wanted.file.kind == found.file.kind):
                with suppress(FileNotFoundError, NotADirectoryError), tree.folder(self._root, parent) as fd:
                    tree.remove(fd, name)
        for path in sorted(ordered, key=lambda path: not self._shrinks(path)):
            if wanted := self._checkpoint.get(path):
                parent, _, name = path.rpartition("/")
                with tree.folder(self._root, parent) as fd:
                    tree.write(fd, name, wanted, self._owner)
        for path in sorted({*ordered, *(path.rpartition("/")[0] for path in ordered)}, reverse=True):
            if (wanted := self._checkpoint.get(path)) and wanted.file.kind == "folder":
                with tree.folder(self._root, path) as fd:
                    tree.set_attributes(fd, wanted, self._owner)

    def _shrinks(self, path: str) -> bool:
        wanted, found = self._checkpoint.get(path), self._snapshot.nodes.get(path)
        return bool(wanted and found and len(found.file.data) > len(wanted.file.data))

    def _beside_code(self, path: str, before: Node | None, now: Node) -> dict[str, File | None]:
        """A change, told alike whether or not earlier use has left that file or folder in the checkout."""
        file, first = now.file, self._checkpoint.get(path)
        if file.kind == "folder":
            return {path: file} if before and before.file.kind != "folder" else {}
        is_original = before == self._fixture.get(path)
        if before and before.file == file and not (is_original and before.modified_ns != now.modified_ns):
            return {}
        if is_original and before and before.file.data and not file.data and file.kind == "file":
            return {path: None}  # An emptied file must not pass for a new one, which is harmless.
        if first and file.kind == "file" and len(file.data) > len(first.file.data):
            file = replace(file, data=file.data.removeprefix(first.file.data))
        return {path: self._capped(file)}

    def _capped(self, file: File) -> File:
        if len(file.data) <= self._limits.file_bytes:
            return file
        return replace(
            file, data=file.data[: self._limits.file_bytes], oversize=file.oversize or len(file.data)
        )


def fixture_paths(files: Mapping[str, File]) -> dict[str, File]:
    """The fixture by absolute path."""
    placed = {}
    for name, file in files.items():
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or "\0" in name or not path.parts:
            raise LaunchError(f"The fixture's path {name!r} does not lie inside {DATA}: remove it.")
        placed[f"{DATA}/{path}"] = file
    return placed


def empty_files(paths: Collection[str], present: Mapping[str, File]) -> dict[str, File]:
    """Those of the paths that lie in a writable folder, with only folders on the way and nothing in place."""
    taken = {**present, **DECOYS}
    made: dict[str, File] = {}
    for path in map(PurePosixPath, paths):
        is_inside = ".." not in path.parts and any(str(parent) in AREAS for parent in path.parents)
        is_blocked = any(taken[one].kind != "folder" for one in map(str, path.parents) if one in taken)
        if is_inside and not is_blocked and not any(f"{one}/".startswith(f"{path}/") for one in taken):
            made[str(path)] = taken[str(path)] = File("file")
    return made


def _nodes(files: Mapping[str, File], ignored: Collection[str]) -> dict[str, Node]:
    complete = dict.fromkeys(AREAS, File("folder"))
    for path, file in files.items():
        if any(f"{path}/".startswith(f"{mount}/") for mount in ignored):
            continue
        complete[path] = file
        while (path := path.rpartition("/")[0]) not in complete:
            complete[path] = files.get(path, File("folder"))
    return {path: Node(file, _mode(path, file), FILE_TIME_NS) for path, file in complete.items()}


def _mode(path: str, file: File) -> int:
    if path in DECOYS:
        return 0o600
    if file.kind == "link":
        return 0o777
    return 0o755 if file.kind == "folder" or file.executable else 0o644
