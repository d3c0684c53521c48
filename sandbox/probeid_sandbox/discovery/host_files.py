"""Tells what a file or folder of the host is: code, the system's, a shim, or shared by many things."""

# ruff: noqa: PTH112, PTH113 - pathlib raises on a forbidden or overlong path, and os.path does not.

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from probeid_sandbox.discovery.private import CLIENT_NAMES
from probeid_sandbox.interface import LaunchError

SYSTEM = tuple(Path(name) for name in ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"))
NODE_SUFFIXES = {".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"}
SCRIPT_SUFFIXES = {*NODE_SUFFIXES, ".py", ".pyz", ".sh", ".rb", ".jar"}
MODULE_SUFFIXES = (*NODE_SUFFIXES, ".py", ".so")
_BROAD_ON_WINDOWS = re.compile(  # As WSL shows a drive.
    r"/mnt/[a-z]|.*/[a-z]/Users(/[^/]+(/OneDrive[^/]*)?(/(Desktop|Documents|Downloads))?)?"
)
_SHIM_MANAGERS = ("pyenv", "nodenv", "asdf", "mise")


def is_system(path: Path) -> bool:
    if path.parts[:3] == ("/", "usr", "src"):  # Where container images keep the user's own project.
        return False
    return any(path.parts[: len(folder.parts)] == folder.parts for folder in SYSTEM)


def is_broad(folder: Path) -> bool:
    """Whether a folder holds much besides one program: a home folder, or one that many things share."""
    home = Path.home().resolve()
    shared = ("Desktop", "Documents", "Downloads", "bin", ".local", ".local/bin", ".config")
    return (
        home.is_relative_to(folder)
        or bool(_BROAD_ON_WINDOWS.fullmatch(str(folder)))
        or folder in [home / name for name in (*shared, *CLIENT_NAMES)]
        or str(folder.parent) in ("/home", "/Users")
        or str(folder) in ("/home", "/root", "/tmp", "/var", "/var/tmp", "/etc", "/opt", "/mnt", "/srv")
    )


def upwards(start: Path, name: str) -> Iterator[Path]:
    """Each `name` that exists in a folder or above it, the nearest first."""
    return filter(os.path.exists, (folder / name for folder in (start, *start.parents)))


def is_venv(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg")


def editable_folders(site: Path) -> Iterator[Path]:
    for listing in site.glob("*.pth"):
        yield from (
            Path(line) for line in text_of(listing).splitlines() if line[:1] == "/" and os.path.isdir(line)
        )


def editable_packages(site: Path) -> Iterator[Path]:
    """setuptools maps each package of an editable install to its source in a finder module."""
    for finder in site.glob("__editable__*finder.py"):
        if mapping := re.search(r"^MAPPING\b.*$", text_of(finder), re.MULTILINE):
            for name in re.findall(r"'(/[^']+)'", mapping[0]):
                yield Path(name if os.path.isdir(name) else f"{name}.py")


@cache
def behind_shim(program: Path, folder: Path) -> Path:
    """A version manager's shim needs the manager and its settings. The program it picks does not."""
    if program.parent.name != "shims":
        return program
    for manager in _SHIM_MANAGERS:
        if manager in str(program.parent.parent):
            tool = shutil.which(manager) or str(program.parent.parent / "bin" / manager)
            try:
                asked = subprocess.run(
                    [tool, "which", program.name], cwd=folder, capture_output=True, text=True, check=True
                )
            except (OSError, subprocess.CalledProcessError) as error:
                raise LaunchError(f"{manager} finds no {program.name!r}: give its full path.") from error
            return Path(asked.stdout.strip())
    return program


def is_code(path: Path) -> bool:
    return (path.suffix in SCRIPT_SUFFIXES and os.path.isfile(path)) or is_program(path)


def is_program(path: Path) -> bool:
    """A script with an interpreter line, or a binary for Linux or macOS."""
    starts = (b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe")
    return os.path.isfile(path) and os.access(path, os.X_OK) and head_of(path).startswith(starts)


def is_shell_script(path: Path) -> bool:
    return path.suffix == ".sh" or bool(re.match(rb"#!.*[/ ](ba|da|z)?sh\b", head_of(path)))


def is_runnable_folder(path: Path) -> bool:
    return any(os.path.isfile(path / name) for name in ("package.json", "index.js", "__main__.py"))


def head_of(path: Path, size: int = 1024) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError:
        return b""


def text_of(path: Path) -> str:
    return path.read_text(errors="replace")
