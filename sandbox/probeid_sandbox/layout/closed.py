"""Code that only its owner may read, for a command that runs as another user."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path


def is_closed(path: Path) -> bool:
    """Whether users other than its owner cannot read it."""
    needed = 0o005 if path.is_dir() else 0o004
    return path.stat().st_mode & needed != needed


def stays_closed(path: Path, opened: Collection[Path]) -> bool:
    """Mounted by itself, a closed path is copied for all to read. Only those within `opened` may be."""
    return not any(up in opened for up in (path, *path.parents)) and is_closed(path)


def closed_code(tops: set[Path], code: set[Path]) -> set[Path]:
    """What must be opened for these files of code to load, within the folders at `tops`.

    Where a folder of code or all its files are closed, modes tell no secret from the data that it needs.
    """
    ways = {up for file in code for up in (file, *file.parents)}
    manifests = (folder / "package.json" for folder in ways - code)  # Node reads these to load a module.
    ways |= {file for file in manifests if os.path.isfile(file) and not file.is_symlink()}  # noqa: PTH113
    closed = {path for path in ways if is_closed(path) and not tops.isdisjoint((path, *path.parents))}
    folders = {file.parent for file in closed & code}
    return closed | {one for one in folders if all(map(is_closed, filter(os.path.isfile, one.iterdir())))}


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
