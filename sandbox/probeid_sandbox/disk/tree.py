"""File operations on a tree that a hostile process may be changing at the same moment.

Every step goes through a folder's descriptor and refuses symlinks, so nothing outside is ever reached.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from probeid_sandbox.interface import File

_SAFE = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_CLOEXEC


@dataclass(frozen=True)
class Node:
    """A file system object with all that is needed to put it back."""

    file: File
    mode: int
    modified_ns: int
    stamp: tuple[int, ...] = field(default=(), compare=False)  # Differs once the object is touched.


def stamp_of(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@contextmanager
def opened(parent: int, name: str, flags: int = os.O_RDONLY) -> Iterator[int]:
    """Opens one name, even if its owner has taken away the permission."""
    status = None
    try:
        fd = os.open(name, flags | _SAFE, 0o600, dir_fd=parent)
    except PermissionError:
        status = os.stat(name, dir_fd=parent, follow_symlinks=False)
        try:
            os.chmod(name, 0o700, dir_fd=parent, follow_symlinks=False)
        except (NotImplementedError, ValueError) as error:
            raise PermissionError(name) from error
        fd = os.open(name, flags | _SAFE, dir_fd=parent)
    try:
        if status and stat.S_ISREG(status.st_mode):
            os.fchmod(fd, stat.S_IMODE(status.st_mode))
        yield fd
    finally:
        os.close(fd)


@contextmanager
def folder(root: int, path: str) -> Iterator[int]:
    """Opens the folder at `path` below `root`, and makes sure that its owner may work in it."""
    current = os.dup(root)
    try:
        for name in filter(None, path.split("/")):
            with opened(current, name, os.O_RDONLY | os.O_DIRECTORY) as child:
                os.dup2(child, current, inheritable=False)
            if not (mode := os.fstat(current).st_mode) & stat.S_IXUSR:
                os.fchmod(current, stat.S_IMODE(mode) | stat.S_IXUSR)
        yield current
    finally:
        os.close(current)


def read(parent: int, name: str, status: os.stat_result, most_bytes: int) -> Node:
    if stat.S_ISDIR(status.st_mode):
        file = File("folder")
    elif stat.S_ISLNK(status.st_mode):
        file = File("link", os.fsencode(os.readlink(name, dir_fd=parent)))
    elif stat.S_ISREG(status.st_mode):
        with opened(parent, name) as fd:
            data = os.pread(fd, min(status.st_size, most_bytes), 0)
        oversize = status.st_size if status.st_size > most_bytes else 0
        file = File("file", data, bool(status.st_mode & stat.S_IXUSR), oversize)
    else:
        file = File("other")
    return Node(file, stat.S_IMODE(status.st_mode), status.st_mtime_ns, stamp_of(status))


def write(parent: int, name: str, node: Node, owner: int | None) -> None:
    """Creates or rewrites one object. A file keeps its inode, so a process that holds it open sees this."""
    _allow_writing(parent)
    if node.file.kind == "link":
        remove(parent, name)
        os.symlink(os.fsdecode(node.file.data), name, dir_fd=parent)
        os.utime(name, ns=(node.modified_ns,) * 2, dir_fd=parent, follow_symlinks=False)
    elif node.file.kind == "folder":
        with suppress(FileExistsError):
            os.mkdir(name, dir_fd=parent)
    elif node.file.kind == "file":
        with suppress(FileNotFoundError):
            if os.stat(name, dir_fd=parent, follow_symlinks=False).st_nlink > 1:
                os.unlink(name, dir_fd=parent)  # Or its other names would be rewritten with it.
        with opened(parent, name, os.O_WRONLY | os.O_CREAT) as fd:
            written = 0
            while written < len(node.file.data):
                written += os.pwrite(fd, memoryview(node.file.data)[written:], written)
            os.ftruncate(fd, node.file.oversize or written)
            set_attributes(fd, node, owner)


def set_attributes(fd: int, node: Node, owner: int | None) -> None:
    if owner is not None:
        os.fchown(fd, owner, owner)
    os.fchmod(fd, node.mode & 0o1777)
    os.utime(fd, ns=(node.modified_ns,) * 2)


def remove(parent: int, name: str) -> None:
    """Removes a name and all below it. Subfolders are first moved up, so depth costs no stack."""
    _allow_writing(parent)
    try:
        status = os.stat(name, dir_fd=parent, follow_symlinks=False)
    except FileNotFoundError:
        return
    if not stat.S_ISDIR(status.st_mode):
        os.unlink(name, dir_fd=parent)
        return
    with folder(parent, name) as top:
        _allow_writing(top)
        pending = _unlink_files(top)
        while pending:
            child = pending.pop()
            with folder(top, child) as inner:
                _allow_writing(inner)
                for subfolder in _unlink_files(inner):
                    with folder(inner, subfolder) as moved:
                        _allow_writing(moved)
                    pending.append(os.urandom(12).hex())
                    os.rename(subfolder, pending[-1], src_dir_fd=inner, dst_dir_fd=top)
            os.rmdir(child, dir_fd=top)
    os.rmdir(name, dir_fd=parent)


def _unlink_files(fd: int) -> list[str]:
    """Empties a folder of all but its subfolders, and returns their names."""
    subfolders = []
    for entry in list(os.scandir(fd)):
        if entry.is_dir(follow_symlinks=False):
            subfolders.append(entry.name)
        else:
            os.unlink(entry.name, dir_fd=fd)
    return subfolders


def _allow_writing(fd: int) -> None:
    if not (mode := os.fstat(fd).st_mode) & stat.S_IWUSR:
        os.fchmod(fd, stat.S_IMODE(mode) | stat.S_IRWXU)
