"""What is put where in a sandbox's file system."""

# ruff: noqa: PTH110 - pathlib raises on a forbidden or overlong path, and os.path does not.

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from probeid_sandbox.disk.disk import AREAS
from probeid_sandbox.interface import File, LaunchError


@dataclass
class Layout:
    """A sandbox's file system, with each mapping keyed by the path inside."""

    shown: set[Path] = field(default_factory=set)  # Read-only, at the same path as on the host.
    binds: dict[Path, Path] = field(default_factory=dict)  # Read-only, from another path.
    links: dict[Path, str] = field(default_factory=dict)
    made: dict[Path, File] = field(default_factory=dict)  # Read-only files of our own.
    aliases: dict[Path, str] = field(default_factory=dict)  # Folders of the disk, shown a second time.
    file_aliases: set[Path] = field(default_factory=set)  # Those aliases that are single files.
    layer: dict[Path, str] = field(default_factory=dict)  # Folders of code that were copied to the disk.
    writable: Path | None = None  # A host folder that the command may write in.

    def add_files(self, files: Mapping[str, bytes]) -> None:
        self.made.update({Path(path): File("file", data) for path, data in files.items()})

    def add_binds(self, binds: Mapping[str, str]) -> None:
        self.binds.update({Path(place): existing(source).resolve() for place, source in binds.items()})
        self.shown = {path for path in self.shown if not any(map(path.is_relative_to, self.binds))}
        self.links = {p: to for p, to in self.links.items() if not any(map(p.is_relative_to, self.binds))}

    def take_links_in_areas(self) -> dict[str, File]:
        """Removes the symlinks that lie directly in a writable folder. They belong on the disk."""
        paths = [path for path in self.links if str(path.parent) in AREAS]
        return {str(path): File("link", os.fsencode(self.links.pop(path))) for path in paths}

    def mount_linked_aliases(self, disk: Mapping[str, File]) -> None:
        """For an image, in which we can make no symlink."""
        for path, target in list(self.links.items()):
            if target in disk and disk[target].kind == "file":
                self.aliases[path] = self.links.pop(path)
                self.file_aliases.add(path)

    def lost_aliases(self, kind_of: Callable[[str], str | None]) -> list[Path]:
        """An earlier process may have left a symlink in an alias's place. A mount would follow it outside."""
        kinds = {path: "file" if path in self.file_aliases else "folder" for path in self.aliases}
        return [path for path, source in self.aliases.items() if kind_of(source) != kinds[path]]

    def mount_parents(self) -> set[Path]:
        """The folders above a mount in a writable area. Unless read-only, they could be written unseen."""
        return self.mount_points().keys() - self._placed()

    def mount_points(self) -> dict[Path, str]:
        """The entries of writable folders at or below which something else is put, with their disk paths."""
        writable = {area: area for area in AREAS} | {str(at): path for at, path in self.layer.items()}
        points = {}
        for path in map(str, self._placed()):
            while path:
                entry, (path, _, name) = path, path.rpartition("/")
                if path in writable and (entry not in writable or path in AREAS):
                    points[Path(entry)] = f"{writable[path]}/{name}"
        return points

    def disk_mounts(self) -> dict[Path, str]:
        """Where folders of the disk are mounted, but for aliases.

        Each folder of the layer that leads to a mount is one itself. Otherwise the command could rename it,
        and leave a symlink that the next start's mounts would follow.
        """
        holders = {parent for point in self.mount_points() for parent in point.parents}
        layer = {at: path for at, path in self.layer.items() if at in holders or at.parent not in self.layer}
        return {Path(area): area for area in AREAS} | layer

    def _placed(self) -> set[Path]:
        return {
            *self.shown,
            *self.binds,
            *self.links,
            *self.made,
            *self.aliases,
            *self.layer,
            *filter(None, [self.writable]),
        }


def existing(mount: str) -> Path:
    if not os.path.exists(mount):
        raise LaunchError(f"Cannot mount {mount!r}: it does not exist.")
    return Path(mount).absolute()
