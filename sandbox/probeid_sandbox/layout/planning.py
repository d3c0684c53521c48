"""Decides which host paths are shown, and which stay hidden."""

# ruff: noqa: PTH110, PTH112, PTH113 - pathlib raises on a forbidden or overlong path, and os.path does not.

import os
import shlex
from collections.abc import Collection, Mapping
from pathlib import Path

from probeid_sandbox.discovery import private
from probeid_sandbox.discovery.command_files import CommandFiles
from probeid_sandbox.discovery.host_files import MODULE_SUFFIXES, SYSTEM, is_broad, is_system, is_venv
from probeid_sandbox.disk.disk import AREAS
from probeid_sandbox.environment import PROGRAMS
from probeid_sandbox.interface import File, LaunchError, Spec
from probeid_sandbox.layout.aliases import add_aliases
from probeid_sandbox.layout.closed import closed_code, is_closed, stays_closed
from probeid_sandbox.layout.model import Layout, existing

_SYSTEM_SETTINGS = (
    "/etc/alternatives",
    "/etc/fonts",
    "/etc/ld.so.cache",
    "/etc/mime.types",
    "/etc/protocols",
    "/etc/services",
)


def plan(required: CommandFiles, spec: Spec, disk: Mapping[str, File], *, dropping: bool) -> Layout:
    """`dropping` says that the command runs as another user, whom private folders would shut out."""
    asked = {required.follow(existing(mount)) for mount in spec.mounts}
    own = _own_places(spec, asked)
    system = {required.follow(path) for path in (*SYSTEM, *map(Path, _SYSTEM_SETTINGS))}

    def is_public(path: Path) -> bool:
        """A server's own symlinks decide what is found, so they must not lead to anything private."""
        return not (private.is_own(path, own) or private.holds_credentials(path))

    projects = {
        path for path in filter(is_public, required.projects) if not is_system(path) and not is_broad(path)
    }
    installed = set(filter(is_public, required.installed))
    left_out, code = _private_and_code(projects, {path for path in asked if not is_system(path)})
    hidden = ({*map(Path, spec.aliases), *own, *left_out}) - asked
    wanted = {path for path in (*system, *asked, *projects, *installed) if os.path.exists(path)}

    layout = Layout()
    holders = {parent for path in hidden for parent in path.parents} | set(map(Path, AREAS))
    holders |= {parent for area in AREAS for parent in Path(area).parents}
    opened = None
    if dropping:
        closed = {up for path in wanted for up in (path, *path.parents) if is_closed(up)}
        holders |= {up for path in closed for up in (path, *path.parents)}
        opened = (closed & wanted) | closed_code(wanted, code)
        # Closed code deeper down is copied, a whole folder at a time to spare mounts.
        deeper = set(filter(is_closed, opened)) - holders
        holders |= {up for path in _outermost(deeper) for up in path.parents}
    for path in wanted:
        if path not in hidden:
            _show(layout, path, hidden, holders, None if spec.opens_parts else opened)
    layout.shown = _outermost(layout.shown)
    layout.links = {
        path: target
        for path, target in {**required.links, **layout.links}.items()
        if layout.shown.isdisjoint(path.parents) and path not in hidden and str(path) not in AREAS
    }
    for name, program in required.programs.items():
        _add_program(layout, name, program)
    layout.add_binds(spec.binds)
    add_aliases(layout, spec.aliases, disk)
    return layout


def plan_for_image(spec: Spec, *, dropping: bool) -> Layout:
    """The mounts alone, each at the path that was given, and without what `plan` hides."""
    mounts = {(path := existing(mount)): path.resolve() for mount in spec.mounts}
    asked = set(mounts.values())
    own = _own_places(spec, asked)
    left_out, _ = _private_and_code(set(), {path for path in asked if not is_system(path)})
    hidden = (own | left_out) - asked
    holders = {parent for path in hidden for parent in path.parents}
    binds = {}
    for place, real in mounts.items():
        parts = Layout()
        _show(parts, real, hidden, holders, None)
        sources = {path: path for path in parts.shown}
        for link in parts.links:  # We can make none in an image, so what it leads to is mounted.
            target = Path(os.path.realpath(link))
            if os.path.exists(target) and not parts.shown.isdisjoint((target, *target.parents)):
                sources[link] = target
        for path, source in sources.items():
            # Mounted by itself, a closed entry would be opened up.
            way = (up for up in (source, *source.parents) if up.is_relative_to(real))
            if not dropping or is_closed(real) or not any(map(is_closed, way)):
                binds[place / path.relative_to(real)] = source
    layout = Layout()
    layout.add_binds({str(place): str(binds[place]) for place in _outermost(set(binds))} | {**spec.binds})
    return layout


def add_host_network(layout: Layout) -> None:
    """The host's name service and certificate authorities."""
    for name in ("/etc/resolv.conf", "/etc/hosts", "/etc/ssl/cert.pem"):
        if os.path.isfile(name):
            layout.add_files({name: Path(name).read_bytes()})
    folders = ("/etc/ssl/certs", "/etc/pki/tls/certs", "/etc/pki/ca-trust", "/etc/ca-certificates")
    layout.shown.update(Path(name) for name in folders if os.path.isdir(name))


def _own_places(spec: Spec, asked: set[Path]) -> set[Path]:
    """Refuses a mount that lies in one."""
    own = private.own_places(spec.stores)
    if refused := sorted(path for path in asked if private.is_own(path, own)):
        raise LaunchError(f"Cannot mount {str(refused[0])!r}: no server may read ProbeID's banks or keys.")
    return own


def _show(
    layout: Layout, path: Path, hidden: Collection[Path], holders: Collection[Path], opened: set[Path] | None
) -> None:
    """Shows a path whole, or entry by entry if it is among the `holders` of something to leave out.

    With `opened`, the command is another user, and closed entries outside those paths are left out too.
    """
    if path.is_symlink():
        layout.links[path] = str(path.readlink())
    elif not (path.is_file() or path.is_dir()) or (opened is not None and stays_closed(path, opened)):
        return
    elif path in holders and path.is_dir():
        for entry in path.iterdir():
            if entry not in hidden and str(entry) not in ("/proc", "/dev", "/sys"):
                _show(layout, entry, hidden, holders, opened)
    else:
        layout.shown.add(path)


def _add_program(layout: Layout, name: str, program: Path) -> None:
    if is_venv(program.parent.parent):  # Through a symlink, Python would miss its venv.
        script = f'#!/bin/sh\nexec {shlex.quote(str(program))} "$@"\n'
        layout.made[Path(PROGRAMS, name)] = File("file", os.fsencode(script), executable=True)
    else:
        layout.links[Path(PROGRAMS, name)] = str(program)


def _private_and_code(projects: set[Path], mounts: set[Path]) -> tuple[set[Path], set[Path]]:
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
