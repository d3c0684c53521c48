"""Tells, without reading them, whether the files of a server's code have changed."""

import hashlib
import os
import stat
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from probeid import limits
from probeid.model.launch import Target
from probeid_sandbox.discovery.command_files import CommandFiles
from probeid_sandbox.interface import SandboxError
from probeid_workers.install import prepare
from probeid_workers.install.digests.content import image_id

# What a server or its user writes beside the code in the ordinary course of things.
_NOT_CODE = ("__pycache__", ".git", ".probeid", ".log")


def code_fingerprint(target: Target, ours: Collection[Path]) -> str | None:
    """None if it cannot be told. `ours` are the files and folders that ProbeID itself writes."""
    if target.launch.url:
        return "remote"
    prepared = prepare(target)
    if prepared.image:
        return image_id(prepared.backend or "docker", prepared.image)
    try:
        needs = CommandFiles(prepared.command, prepared.env, {}, binds=prepared.binds)
    except (SandboxError, OSError):
        return None
    roots = {*map(str, needs.installed | needs.projects), *prepared.mounts, *prepared.binds.values()}
    skipped = {str(path.resolve()) for path in ours} | set(target.launch.data_paths)
    stamps = list(islice(_stamps(sorted(roots), skipped), limits.FINGERPRINT_FILES))
    if len(stamps) == limits.FINGERPRINT_FILES:
        return None
    return hashlib.sha256(repr((sorted(needs.links.items()), stamps)).encode()).hexdigest()


def _stamps(roots: list[str], skipped: Collection[str]) -> Iterator[tuple[str, int, int, int]]:
    """A file's change time moves with every write, and no program can set it back."""
    waiting = list(map(os.path.realpath, roots))
    while waiting:
        path = waiting.pop()
        try:
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode):
                inside = sorted(entry.path for entry in os.scandir(path))
                waiting += [one for one in inside if one not in skipped and not one.endswith(_NOT_CODE)]
            else:
                yield path, status.st_ino, status.st_size, status.st_ctime_ns
        except OSError:
            continue
