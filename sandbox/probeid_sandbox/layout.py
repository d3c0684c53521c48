"""Plans a sandbox's file system: which host paths are shown, and which stay hidden."""

# ruff: noqa: PTH110, PTH112, PTH113 - pathlib raises on a forbidden or overlong path, and os.path does not.

import os
import shlex
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from probeid_sandbox import private
from probeid_sandbox.disk.disk import AREAS
from probeid_sandbox.environment import PROGRAMS
from probeid_sandbox.host_files import MODULE_SUFFIXES, SYSTEM, is_broad, is_system
from probeid_sandbox.interface import DATA, File, SandboxError
from probeid_sandbox.needs import Needs

_SYSTEM_SETTINGS = (
    "/etc/alternatives",
    "/etc/fonts",
    "/etc/ld.so.cache",
    "/etc/mime.types",
    "/etc/protocols",
    "/etc/services",
)


@dataclass
class Layout:
    """Each mapping is by the path inside the sandbox."""

    shown: set[Path] = field(default_factory=set)  # Read-only, at the same path as on the host.
    binds: dict[Path, Path] = field(default_factory=dict)  # Read-only, from another path.
    links: dict[Path, str] = field(default_factory=dict)
    made: dict[Path, File] = field(default_factory=dict)  # Read-only files of our own.
    aliases: dict[Path, str] = field(default_factory=dict)  # Folders of the disk, shown a second time.
    file_aliases: set[Path] = field(default_factory=set)  # Those aliases that are single files.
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

    def floors(self) -> set[Path]:
        """The folders above a mount in a writable area. Unless read-only, they could be written unseen."""
        return self.mount_points() - {
            *self.shown,
            *self.binds,
            *self.made,
            *self.links,
            *self.aliases,
            self.writable,
        }

    def mount_points(self) -> set[Path]:
        """The entries of writable folders at or below which something else is put."""
        paths = [*self.shown, *self.binds, *self.links, *self.made, *self.aliases]
        paths += filter(None, [self.writable])
        return {
            Path(area) / path.relative_to(area).parts[0]
            for path in paths
            for area in AREAS
            if str(path).startswith(f"{area}/")
        }


def plan(
    needs: Needs,
    mounts: Sequence[str],
    binds: Mapping[str, str],
    aliases: Mapping[str, str],
    disk: Mapping[str, File],
    *,
    dropping: bool,
) -> Layout:
    """`dropping` says that the command runs as another user, whom private folders would shut out."""
    asked = {needs.follow(existing(mount)) for mount in mounts}
    own = private.own_places()
    if refused := sorted(path for path in asked if private.is_own(path, own)):
        raise SandboxError(f"Cannot mount {str(refused[0])!r}: no server may read ProbeID's banks or keys.")
    system = {needs.follow(path) for path in (*SYSTEM, *map(Path, _SYSTEM_SETTINGS))}
    projects = {path for path in needs.projects if not is_system(path) and not is_broad(path)}
    # A server's own symlinks decide what is found, so they must not lead to anything private.
    projects = {
        path for path in projects if not (private.is_own(path, own) or private.holds_credentials(path))
    }
    installed = {
        path for path in needs.installed if not (private.is_own(path, own) or private.holds_credentials(path))
    }
    left_out, code = _searched(projects, {path for path in asked if not is_system(path)})
    hidden = ({*map(Path, aliases), *own, *left_out}) - asked
    wanted = {path for path in (*system, *asked, *projects, *installed) if os.path.exists(path)}

    layout = Layout()
    holders = {parent for path in hidden for parent in path.parents} | set(map(Path, AREAS))
    holders |= {parent for area in AREAS for parent in Path(area).parents}
    if dropping:
        closed = {up for path in wanted for up in (path, *path.parents) if is_closed(up)}
        holders |= {up for path in closed for up in (path, *path.parents)}
        # Closed code deeper down is copied, a whole folder at a time to spare mounts.
        deeper = {up for path in code for up in (path, *path.parents)} - holders
        holders |= {up for path in _outermost(set(filter(is_closed, deeper))) for up in path.parents}
    for path in wanted:
        if path not in hidden:
            _show(layout, path, hidden, holders)
    layout.shown = _outermost(layout.shown)
    layout.links = {
        path: target
        for path, target in {**needs.links, **layout.links}.items()
        if layout.shown.isdisjoint(path.parents) and path not in hidden and str(path) not in AREAS
    }
    for name, program in needs.programs.items():
        _add_program(layout, name, program)
    layout.add_binds(binds)
    add_aliases(layout, aliases, disk)
    return layout


def add_host_network(layout: Layout) -> None:
    """The host's name service and certificate authorities."""
    for name in ("/etc/resolv.conf", "/etc/hosts", "/etc/ssl/cert.pem"):
        if os.path.isfile(name):
            layout.add_files({name: Path(name).read_bytes()})
    folders = ("/etc/ssl/certs", "/etc/pki/tls/certs", "/etc/pki/ca-trust", "/etc/ca-certificates")
    layout.shown.update(Path(name) for name in folders if os.path.isdir(name))


def existing(mount: str) -> Path:
    if not os.path.exists(mount):
        raise SandboxError(f"Cannot mount {mount!r}: it does not exist.")
    return Path(mount).absolute()


def is_closed(path: Path) -> bool:
    """Whether users other than its owner cannot read it."""
    needed = 0o005 if path.is_dir() else 0o004
    return path.stat().st_mode & needed != needed


def copy_for_all(source: Path, target: Path) -> None:
    """Copies code that only root may read."""
    if source.is_symlink():
        target.symlink_to(source.readlink())
    elif source.is_dir():
        target.mkdir()
        target.chmod(0o755)
        for entry in source.iterdir():
            copy_for_all(entry, target / entry.name)
    elif source.is_file():
        shutil.copy2(source, target)
        target.chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)


def add_aliases(
    layout: Layout, aliases: Mapping[str, str], disk: Mapping[str, File], *, with_folders: bool = True
) -> None:
    """A file comes with its folder where it can, so that a journal or a temporary copy fits beside it."""
    others = (*layout.shown, *layout.binds, *layout.links, *layout.made, *map(Path, AREAS), Path("/proc"))
    for alias, source in aliases.items():
        path, origin = Path(alias), Path(source)
        if not path.is_absolute() or not origin.is_relative_to(DATA) or ".." in (*path.parts, *origin.parts):
            raise SandboxError(f"Cannot show {source!r} at {alias!r}: give a path in {DATA} and a full path.")
        if path == origin:
            continue
        if not is_folder(source, disk):
            siblings = [Path(other) for other in aliases if other != alias]
            is_shared = any(other.is_relative_to(path.parent) for other in (*others, *siblings))
            if is_shared or path.name != origin.name or not with_folders:
                layout.links[path] = source
                continue
            path, origin = path.parent, origin.parent
        elif any(other.is_relative_to(path) for other in map(Path, AREAS)):
            raise SandboxError(f"Cannot replace {alias!r} by the fixture: name a folder inside it.")
        layout.aliases[path] = str(origin)


def is_folder(path: str, disk: Mapping[str, File]) -> bool:
    if path in disk:
        return disk[path].kind == "folder"
    return path == DATA or any(other.startswith(f"{path}/") for other in disk)


def _show(layout: Layout, path: Path, hidden: Collection[Path], holders: Collection[Path]) -> None:
    """Shows a path whole, or entry by entry if it is among the `holders` of something to leave out."""
    if path.is_symlink():
        layout.links[path] = str(path.readlink())
    elif path in holders and path.is_dir():
        for entry in path.iterdir():
            if entry not in hidden and str(entry) not in ("/proc", "/dev", "/sys"):
                _show(layout, entry, hidden, holders)
    elif path.is_file() or path.is_dir():
        layout.shown.add(path)


def _add_program(layout: Layout, name: str, program: Path) -> None:
    if (program.parent.parent / "pyvenv.cfg").is_file():  # Through a symlink, Python would miss its venv.
        script = f'#!/bin/sh\nexec {shlex.quote(str(program))} "$@"\n'
        layout.made[Path(PROGRAMS, name)] = File("file", os.fsencode(script), executable=True)
    else:
        layout.links[Path(PROGRAMS, name)] = str(program)


def _searched(projects: set[Path], mounts: set[Path]) -> tuple[set[Path], set[Path]]:
    """The private paths in these folders, and the files of code."""
    left_out, code = set(), set()
    for folder in _outermost(projects) | _outermost(mounts):
        for entry, is_private in private.search(folder, is_project=folder in projects):
            if is_private:
                left_out.add(Path(entry.path))
            elif entry.name.endswith(MODULE_SUFFIXES) and entry.is_file(follow_symlinks=False):
                code.add(Path(entry.path))
    return left_out, code


def _outermost(paths: set[Path]) -> set[Path]:
    return {path for path in paths if paths.isdisjoint(path.parents)}
