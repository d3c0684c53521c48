"""Finds the folders of the host that a launch runs code from, and gives each its fixed place."""

import os
from collections.abc import Collection, Iterator, Mapping
from itertools import product
from pathlib import Path

from probeid.canonical.folders import RUNTIME_PLACE, SERVER_PLACE, FixedFolders
from probeid_sandbox.discovery.command_files import CommandFiles
from probeid_sandbox.discovery.host_files import is_broad, is_system, is_venv
from probeid_sandbox.interface import Spec


def code_folders(spec: Spec, moved_data: Mapping[str, str]) -> FixedFolders:
    """Only the outermost count: the user named those, and a server could hide text in the name of another."""
    code = CommandFiles.of(spec)
    started = [Path(os.path.realpath(word)) for word in code.command if word.startswith("/")]
    places = dict(map(_installed, filter(_can_move, code.installed)))
    places |= {path: _project(path, started) for path in filter(_can_move, code.projects)}
    real = {folder: places[folder] for folder in sorted(places, key=lambda one: (-len(one.parts), one))}
    # Python quotes the path that it was given, links and all.
    targets = {link: Path(os.path.realpath(link)) for link in code.links if not is_system(link)}
    linked = {
        link / folder.relative_to(target): place
        for link, target in targets.items()
        for folder, place in real.items()
        if folder.is_relative_to(target)
    }
    found = real | {folder: place for folder, place in linked.items() if folder not in real}
    outermost = {folder: place for folder, place in found.items() if found.keys().isdisjoint(folder.parents)}
    outermost |= {old: place for old, place in _earlier_folders(outermost, moved_data) if old not in found}
    fixed = {
        str(path): place + str(path).removeprefix(str(folder))
        for folder, place in outermost.items()
        for path in _telling_paths(folder)
    }
    # The user's data stays where it is when the code moves.
    data = [*spec.aliases, *(mount for mount in spec.mounts if _is_beside_code(Path(mount), found))]
    return FixedFolders(fixed | {path: path for path in data})


def _earlier_folders(places: Mapping[Path, str], moved_data: Mapping[str, str]) -> Iterator[tuple[Path, str]]:
    """Data is shown at its admitted path, so `..` leads from there to where the project was."""
    for (folder, place), (path, old) in product(places.items(), moved_data.items()):
        within = path.removeprefix(str(folder))
        if within != path and within.startswith("/") and old.endswith(within):
            yield Path(old.removesuffix(within)), place


def _can_move(path: Path) -> bool:
    return (path.name == "node_modules" or not is_system(path)) and not is_broad(path)


def _installed(path: Path) -> tuple[Path, str]:
    """Laid out as an `npx` or `uvx` install is, so that either can be verified against the other."""
    if is_venv(path.parent) and not is_broad(path.parent):
        return path.parent, SERVER_PLACE
    is_own = path.name == "node_modules" or is_venv(path.parent) or path.is_file()
    return path, f"{SERVER_PLACE if is_own else RUNTIME_PLACE}/{path.name}"


def _project(path: Path, started: Collection[Path]) -> str:
    return SERVER_PLACE if any(path in file.parents for file in started) else f"{SERVER_PLACE}/{path.name}"


def _telling_paths(folder: Path) -> list[Path]:
    """A name as short as /app also begins the paths of URLs, so only what it holds is taken for it."""
    return sorted(folder.iterdir()) if len(folder.parts) <= 2 and folder.is_dir() else [folder]


def _is_beside_code(mount: Path, code: Collection[Path]) -> bool:
    return not any(path.is_relative_to(mount) for path in code)
