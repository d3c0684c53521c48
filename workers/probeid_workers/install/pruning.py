"""Keeps the cache within its size. What was used least recently goes first, and nothing that is in use.

Each install, download folder and bundle has a lock file beside it. Its users hold that, and its time says
when they last did.
"""

import fcntl
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from probeid import limits
from probeid.errors import UsageError
from probeid_sandbox.own_folders import cache_folder

_KINDS = ("installs", "builds", "bundles")
_REMOVED = ".removed-"
# The cache may be a folder that holds other people's files too.
_OWN_NAME = re.compile(rf"({re.escape(_REMOVED)})?([0-9a-f]{{32}}|[0-9a-f]{{64}}\.mcpb)")
_BLOCK_BYTES = 512  # The unit of `st_blocks`.


def size_limit() -> float:
    """In bytes."""
    stated = os.environ.get("PROBEID_CACHE_GIB") or limits.CACHE_GIB
    with suppress(ValueError):
        if float(stated) >= 0:
            return float(stated) * 1024 * limits.MIB
    raise UsageError(f"PROBEID_CACHE_GIB is {stated!r}: give the cache's size in GiB, such as 20.")


@contextmanager
def in_use(item: Path | None, *, alone: bool = False) -> Iterator[None]:
    """Keeps it from being pruned now, and for a while after."""
    if item is None or not (alone or os.access(item.parent, os.W_OK)):  # Nobody prunes a read-only cache.
        yield
        return
    with _locked(item, fcntl.LOCK_EX if alone else fcntl.LOCK_SH) as lock:
        try:
            yield
        finally:
            os.utime(lock)


def is_kept(item: Path) -> bool:
    """Whether it is there. If so, it stays long enough for the caller to read it or to take it in use."""
    if not item.exists():
        return False
    with in_use(item):
        return item.exists()


def forget_size(item: Path) -> None:
    item.with_suffix(".size").unlink(missing_ok=True)


def prune() -> None:
    """Also makes room where the disk is nearly full."""
    limit, cache = size_limit(), cache_folder()
    # An install neither fails for this, nor waits while another process prunes.
    with suppress(OSError), _locked(cache / "pruning", fcntl.LOCK_EX | fcntl.LOCK_NB):
        paths = [path for kind in _KINDS for path in _own_items(cache / kind)]
        for path in paths:
            if path.name.startswith(_REMOVED):  # By a process that was killed meanwhile.
                _delete(path)
        sizes = {path: _size(path) for path in paths if not path.name.startswith(".")}
        excess = max(sum(sizes.values()) - limit, limits.CACHE_FREE_BYTES - shutil.disk_usage(cache).free)
        if excess <= 0:
            return
        for item in sorted(sizes, key=_last_use):
            if excess > 0 and _remove(item):
                excess -= sizes[item]
        for link in _own_items(cache / "pins"):
            if not link.exists():
                link.unlink(missing_ok=True)


def _own_items(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if _OWN_NAME.fullmatch(path.name)]


def _remove(item: Path) -> bool:
    aside, lock = item.with_name(f"{_REMOVED}{item.name}"), item.with_suffix(".lock")
    try:
        with _locked(item, fcntl.LOCK_EX | fcntl.LOCK_NB):
            if _last_use(item) > time.time() - limits.CACHE_RECENT_SECONDS:
                return False
            item.rename(aside)  # So one that exists is whole.
            forget_size(item)
            lock.unlink()
    except OSError:
        return False
    _delete(aside)
    return True


def _delete(path: Path) -> None:
    if path.is_file():
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)


def _last_use(item: Path) -> float:
    """One that an earlier release made has no lock file, and is given one of its own age."""
    lock, made = item.with_suffix(".lock"), item.stat().st_mtime
    with suppress(OSError):
        lock.touch(exist_ok=False)
        os.utime(lock, (made, made))
    return lock.stat().st_mtime if lock.exists() else made


def _size(item: Path) -> int:
    """A file that uv has linked into an install counts twice, which errs towards a smaller cache."""
    note = item.with_suffix(".size")
    with suppress(OSError, ValueError):
        return int(note.read_text())
    blocks = item.lstat().st_blocks
    for folder, folders, files in os.walk(item):
        for name in (*folders, *files):
            with suppress(OSError):  # An install may be running there.
                blocks += os.lstat(f"{folder}/{name}").st_blocks
    with suppress(OSError):
        note.write_text(str(blocks * _BLOCK_BYTES))
    return blocks * _BLOCK_BYTES


@contextmanager
def _locked(item: Path, mode: int) -> Iterator[int]:
    while True:
        with item.with_suffix(".lock").open("ab") as lock:
            fcntl.flock(lock, mode)
            if os.fstat(lock.fileno()).st_nlink:  # Else it was pruned while we waited.
                yield lock.fileno()
                return
