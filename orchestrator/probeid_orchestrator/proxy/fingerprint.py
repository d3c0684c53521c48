"""Tells, without reading them, whether the files of a server's code have changed."""

import hashlib
import os
import stat
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from probeid import limits
from probeid.model.launch import Target
from probeid_sandbox.discovery.command_files import CommandFiles
from probeid_sandbox.interface import SandboxError
from probeid_workers.install import prepare
from probeid_workers.install.digests.content import image_id

# What a server or its user writes beside the code in the ordinary course of things.
_NOT_CODE = (".git", ".probeid", ".log")
_BYTECODE_FOLDER = f"{os.sep}__pycache__{os.sep}"


class Fingerprint(NamedTuple):
    """Digests of a server's files. Python loads its bytecode, but also writes it, so that is kept apart."""

    code: str
    bytecode: str = ""


def code_fingerprint(target: Target, ours: Collection[Path]) -> Fingerprint | None:
    """None if it cannot be told. `ours` are the files and folders that ProbeID itself writes."""
    if target.launch.url:
        return Fingerprint("remote")
    prepared = prepare(target)
    if prepared.image:
        image = image_id(prepared.backend or "docker", prepared.image)
        return None if image is None else Fingerprint(image)
    try:
        needs = CommandFiles(prepared.command, prepared.env, {}, binds=prepared.binds)
    except (SandboxError, OSError):
        return None
    roots = {*map(str, needs.installed | needs.projects), *prepared.mounts, *prepared.binds.values()}
    skipped = {str(path.resolve()) for path in ours} | set(target.launch.data_paths)
    stamps = list(islice(_stamps(sorted(roots), skipped), limits.FINGERPRINT_FILES))
    if len(stamps) == limits.FINGERPRINT_FILES:
        return None
    code = [stamp for stamp in stamps if _BYTECODE_FOLDER not in stamp[0]]
    bytecode = [stamp for stamp in stamps if _BYTECODE_FOLDER in stamp[0]]
    return Fingerprint(_digest((sorted(needs.links.items()), code)), _digest(bytecode))


def _digest(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()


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
