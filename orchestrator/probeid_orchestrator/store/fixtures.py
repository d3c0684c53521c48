"""Reads a folder of the user's into a fixture archive."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from probeid import limits
from probeid.bank.fixture import Member, check_path, check_size, pack
from probeid.errors import UsageError
from probeid_orchestrator.store.files import read_file
from probeid_sandbox.discovery.private import is_own, own_places


def read_fixture(folder: Path, stores: Iterable[str] = ()) -> bytes:
    """Links are stored, never followed. Banks and keys are left out, as servers would read them."""
    if not folder.is_dir():
        raise UsageError(f"the fixture {folder} is not a folder")
    members: dict[str, Member] = {}
    size = 0
    unread, own, real = [folder], own_places(stores), folder.resolve()
    try:
        while unread:
            for path in unread.pop().iterdir():
                name = path.relative_to(folder)
                if is_own(name, set()) or real / name in own:
                    continue
                check_path(name.as_posix())
                member = members[name.as_posix()] = _member(path, folder)
                size += len(member.data)
                check_size(size, len(members))
                if member.kind == "folder":
                    unread.append(path)
    except OSError as error:
        raise UsageError(f"cannot read the fixture at {error.filename!r}: {error.strerror}") from None
    return pack(members)


def _member(path: Path, folder: Path) -> Member:
    status = path.lstat()
    if stat.S_ISDIR(status.st_mode):
        return Member("folder")
    if stat.S_ISLNK(status.st_mode):
        target = path.readlink()
        real = Path(os.path.realpath(path))
        if target.is_absolute() and real.is_relative_to(folder.resolve()):
            # The fixture will be somewhere else, so only a relative link can still find its target.
            target = Path(os.path.relpath(real, path.parent.resolve()))
        return Member("link", os.fsencode(target))
    if stat.S_ISREG(status.st_mode):
        check_size(status.st_size, 0)
        return Member("file", read_file(path, limits.FIXTURE_BYTES), bool(status.st_mode & stat.S_IXUSR))
    raise UsageError(f"the fixture holds {str(path)!r}, which is a socket, pipe or device: remove it")
