"""Code that only its owner may read, for a command that runs as another user."""

import shutil
from pathlib import Path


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
