"""Replaces the folders around a server's own code by a copy on the sandbox's disk, which it may write.

A copy, unlike an overlay mount, works in every back end and is watched and restored like the other files.
It holds nothing that the layout did not show already. What is not copied stays mounted, read-only.
"""

import os
import re
import stat
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from heapq import heappop, heappush
from pathlib import Path

from probeid_sandbox.disk.disk import AREAS
from probeid_sandbox.disk.tree import Node
from probeid_sandbox.environment import FILE_TIME_NS
from probeid_sandbox.interface import DATA, File, Layer, Limits
from probeid_sandbox.layout.closed import is_closed
from probeid_sandbox.layout.model import Layout
from probeid_sandbox.limits import LAYER_BYTES, LAYER_ENTRIES, LAYER_PACKAGES, LEAST_FILE_BYTES

_FOLDER = Node(File("folder"), 0o755, FILE_TIME_NS)
_CLOSED_FILE = Node(File("file"), 0, FILE_TIME_NS)  # Empty, since the command owns it and could open it up.
_CLOSED_FOLDER = Node(File("folder"), 0o100, FILE_TIME_NS)
_OF_THE_SANDBOX = tuple(map(Path, (*AREAS, "/etc", "/opt", "/usr")))
_DEPENDENCIES = re.compile(r"node_modules|(site|dist)-packages|\.git")
_SELDOM_WRITTEN = re.compile(r"/(\.|__pycache__)")
_SITES = ("site-packages", "dist-packages")
_INSTALLED = ".installed"  # In the copy of such a folder: the original, with the other packages.


def add_layer(layout: Layout, layer: Layer | None, *, dropping: bool) -> dict[str, Node]:
    """Returns what belongs on the disk. Folders nearest the code come first, as far as the limits allow.

    All else that the layout puts in those folders must be in it by now. `dropping` is as for `plan`.
    """
    if layer is None:
        return {}
    copy, start = _Copy(layout, layer, dropping), Path(layer.start)
    for folder in (start, *start.parents):
        if not (folder.is_relative_to(layer.root) and copy.may_replace(folder) and copy.add(folder)):
            break
    while copy.subfolders:
        copy.add(heappop(copy.subfolders)[-1])
    return copy.finish()


def with_room_for(nodes: dict[str, Node], limits: Limits) -> Limits:
    """The copy does not count against what the command may write."""
    size = sum(len(node.file.data) + LEAST_FILE_BYTES for node in nodes.values())
    return replace(limits, disk_bytes=limits.disk_bytes + size)


class _Copy:
    def __init__(self, layout: Layout, layer: Layer, dropping: bool) -> None:
        self.subfolders: list[tuple[bool, bool, int, Path]] = []  # A heap.
        self._layout, self._layer, self._dropping = layout, layer, dropping
        self._written = {str(up) for path in map(Path, layer.written) for up in (path, *path.parents)}
        self._sources = {path: path for path in layout.shown} | layout.binds
        self._covered = {*layout.made, *layout.aliases}
        self._placed_in: dict[Path, set[Path]] = defaultdict(set)
        for path in (*self._sources, *self._covered, *layout.links):
            if path.is_relative_to(layer.root):
                for step in (path, *path.parents):
                    self._placed_in[step.parent].add(step)
        self._nodes: dict[Path, Node | None] = {}  # None is left out.
        self._mounts: dict[Path, Path] = {}
        self._entries_left, self._bytes_left = LAYER_ENTRIES, LAYER_BYTES

    def may_replace(self, folder: Path) -> bool:
        is_data = any(map(folder.is_relative_to, (Path(DATA), *self._covered)))
        is_shown = self._source_of(folder) or folder in self._placed_in
        is_needed = any(one.is_relative_to(folder) for one in _OF_THE_SANDBOX)
        return bool(is_shown) and not is_data and not is_needed

    def add(self, folder: Path) -> bool:
        """Copies one folder's files, unless it has too many."""
        if folder in self._nodes:
            return True
        source = self._source_of(folder)
        try:
            listed = {folder / entry.name: entry for entry in source.iterdir()} if source else {}
        except OSError:
            return False
        entries = sorted({*listed, *self._placed_in.get(folder, ())})
        is_site, names = folder.name in _SITES, {entry.name for entry in entries}
        is_too_large = len(entries) > (LAYER_PACKAGES if is_site else self._entries_left)
        if is_too_large or self._is_foreign(folder, names) or (source and source.resolve() != source):
            return False
        self._nodes[folder] = _FOLDER
        self._nodes |= {place: None for place in entries if self._on_disk(place) in self._layer.absent}
        if is_site:
            self._link_packages(folder, source, entries)
        else:
            self._entries_left -= len(entries)
        for place in entries:
            if place not in self._nodes and place not in self._covered:
                with suppress(OSError):  # The command could not have read it either.
                    self._add_entry(place, self._sources.get(place) or listed.get(place))
        return True

    def finish(self) -> dict[str, Node]:
        layout, root = self._layout, Path(self._layer.root)
        layout.shown -= self._nodes.keys()
        layout.binds = {
            at: path for at, path in (self._mounts | layout.binds).items() if at not in self._nodes
        }
        layout.links = {at: target for at, target in layout.links.items() if at not in self._nodes}
        layout.layer = {at: self._on_disk(at) for at, node in self._nodes.items() if node is _FOLDER}
        above = {up: _FOLDER for up in Path(self._layer.start).parents if up.is_relative_to(root)}
        nodes = above | self._nodes if self._nodes else {}
        return {self._on_disk(place): node for place, node in nodes.items() if node}

    def _add_entry(self, place: Path, source: Path | None) -> None:
        status = source.lstat() if source else None
        if place in self._layout.links:
            self._nodes[place] = _link(self._layout.links[place])
        elif source and self._stays_closed(place, source):
            if place not in self._placed_in:
                self._nodes[place] = _CLOSED_FOLDER if source.is_dir() else _CLOSED_FILE
        elif source is None or status is None or stat.S_ISDIR(status.st_mode):
            if place.parent.name not in _SITES and not _DEPENDENCIES.fullmatch(place.name):
                self._queue(place)
            self._mount(place, source)
        elif stat.S_ISLNK(status.st_mode):
            self._nodes[place] = _link(str(source.readlink()))
        elif stat.S_ISREG(status.st_mode) and status.st_size <= self._bytes_left:
            self._bytes_left -= status.st_size
            file = File("file", source.read_bytes(), executable=bool(status.st_mode & stat.S_IXUSR))
            # Python's bytecode holds only for a source of the same date.
            self._nodes[place] = Node(file, 0o755 if file.executable else 0o644, status.st_mtime_ns)
        else:
            self._mount(place, source)

    def _queue(self, folder: Path) -> None:
        """Folders that are known to be written come first, and those of tools and caches last."""
        path = self._on_disk(folder)
        rank = path not in self._written, bool(_SELDOM_WRITTEN.search(path)), len(self._nodes)
        heappush(self.subfolders, (*rank, folder))

    def _stays_closed(self, place: Path, source: Path) -> bool:
        """The command's user cannot read it, and the layout does not open it up as code."""
        if not self._dropping or source.is_symlink() or not is_closed(source):
            return False
        return not is_closed(next(self._sources[up] for up in (place, *place.parents) if up in self._sources))

    def _is_foreign(self, folder: Path, names: set[str]) -> bool:
        """Python's own library, or a venv that does not hold the server."""
        is_venv = "pyvenv.cfg" in names and not Path(self._layer.start).is_relative_to(folder)
        return is_venv or ("os.py" in names and folder.match("python3.*"))

    def _link_packages(self, site: Path, source: Path | None, entries: list[Path]) -> None:
        """A mount for each of the other packages would slow every start, so they share one."""
        self._mount(site / _INSTALLED, source)
        for place in entries:
            may_be_own = str(site) == self._layer.start and place.suffix == ".py"
            if not (may_be_own or place in self._nodes or place in self._placed_in[site]):
                self._nodes[place] = _link(f"{_INSTALLED}/{place.name}")

    def _mount(self, place: Path, source: Path | None) -> None:
        if source and place not in self._sources:
            self._mounts[place] = source

    def _source_of(self, place: Path) -> Path | None:
        top = next((up for up in (place, *place.parents) if up in self._sources), None)
        return top and self._sources[top] / place.relative_to(top)

    def _on_disk(self, place: Path) -> str:
        return self._layer.name + str(place).removeprefix(self._layer.root)


def _link(target: str) -> Node:
    return Node(File("link", os.fsencode(target)), 0o777, FILE_TIME_NS)
