"""Shows parts of the fixture at the paths of the user's data."""

from collections.abc import Mapping
from pathlib import Path

from probeid_sandbox.disk.disk import AREAS
from probeid_sandbox.interface import DATA, File, LaunchError
from probeid_sandbox.layout.model import Layout


def add_aliases(
    layout: Layout, aliases: Mapping[str, str], disk: Mapping[str, File], *, with_folders: bool = True
) -> None:
    """A file comes with its folder where it can, so that a journal or a temporary copy fits beside it."""
    others = (*layout.shown, *layout.binds, *layout.links, *layout.made, *map(Path, AREAS), Path("/proc"))
    for alias, source in aliases.items():
        path, origin = Path(alias), Path(source)
        if not path.is_absolute() or not origin.is_relative_to(DATA) or ".." in (*path.parts, *origin.parts):
            raise LaunchError(f"Cannot show {source!r} at {alias!r}: give a path in {DATA} and a full path.")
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
            raise LaunchError(f"Cannot replace {alias!r} by the fixture: name a folder inside it.")
        layout.aliases[path] = str(origin)


def is_folder(path: str, disk: Mapping[str, File]) -> bool:
    if path in disk:
        return disk[path].kind == "folder"
    return path == DATA or any(other.startswith(f"{path}/") for other in disk)
