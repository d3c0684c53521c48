"""The files that a server is given to work on, as one archive.

The same files always give the same bytes: there are no times, owners or compression, so the digest
names the content. Nothing that is packed or unpacked can lead outside the fixture.
"""

import hashlib
from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from probeid import limits
from probeid.errors import UsageError

_MAGIC = b"probeid-fixture/1\n"


class Member(Struct, frozen=True, array_like=True):
    """One file, folder or link of a fixture."""

    kind: Literal["file", "folder", "link"]
    data: bytes = b""  # A file's content, or a link's target.
    executable: bool = False


# The count is checked first: an archive of tiny members takes twenty times its size once it is decoded.
_Members = Annotated[list[tuple[str, Member]], Meta(max_length=limits.FIXTURE_MEMBERS)]


def pack(files: Mapping[str, Member]) -> bytes:
    """Paths are relative and use `/`. A member's parent folders need not be listed."""
    _check(files)
    if not files:
        return b""
    archive = _MAGIC + msgspec.msgpack.encode(sorted(files.items()))
    check_size(len(archive), len(files))
    return archive


def unpack(archive: bytes) -> dict[str, Member]:
    """The members, each folder before what it holds."""
    if not archive:
        return {}
    check_size(len(archive), 0)
    if not archive.startswith(_MAGIC):
        raise UsageError("the fixture is not an archive that this version of ProbeID reads")
    try:
        members = msgspec.msgpack.decode(archive[len(_MAGIC) :], type=_Members)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise UsageError(f"the fixture is damaged: {error}") from None
    files = dict(members)
    if [path for path, _ in members] != sorted(files):
        raise UsageError("the fixture is damaged: its paths are repeated or out of order")
    _check(files)
    return files


def digest(archive: bytes) -> str:
    return hashlib.sha256(archive).hexdigest()


def check_size(size: int, members: int) -> None:
    if size > limits.FIXTURE_BYTES:
        raise UsageError(
            f"the fixture is over {limits.FIXTURE_BYTES // limits.MIB} MiB: use a smaller sample"
        )
    if members > limits.FIXTURE_MEMBERS:
        raise UsageError(f"the fixture has over {limits.FIXTURE_MEMBERS:,} files: use a smaller sample")


def _check(files: Mapping[str, Member]) -> None:
    check_size(sum(len(member.data) for member in files.values()), len(files))
    folders, count = {""}, len(files)
    for path, member in files.items():
        check_path(path)
        parent = path
        while (parent := parent.rpartition("/")[0]) not in folders:
            if parent in files and files[parent].kind != "folder":
                raise UsageError(f"the fixture path {path!r} lies under {parent!r}, which is not a folder")
            folders.add(parent)
            count += parent not in files  # It will have to be made, listed or not.
        check_size(0, count)
        if member.kind == "link":
            _check_link(path, files)


def check_path(path: str) -> None:
    try:
        encoded = path.encode()
    except UnicodeEncodeError:
        raise UsageError(f"the fixture path {path!r} is not UTF-8: rename it") from None
    parts = encoded.split(b"/")
    if b"\0" in encoded or any(part in (b"", b".", b"..") for part in parts):
        raise UsageError(f"the fixture path {path!r} is not a plain path inside the fixture")
    if len(encoded) > limits.FIXTURE_PATH_BYTES or any(len(part) > limits.FILE_NAME_BYTES for part in parts):
        raise UsageError(f"the fixture path {path[:60]!r}... is too long: shorten it")
    if len(parts) > limits.FIXTURE_LEVELS:
        raise UsageError(f"the fixture path {path[:60]!r}... is over {limits.FIXTURE_LEVELS} folders deep")


def _check_link(link: str, files: Mapping[str, Member]) -> None:
    """Follows the link as the kernel would: `a/..` leaves the fixture if `a` is itself a link to `.`."""
    escapes = UsageError(f"the link {link!r} leads outside the fixture: replace it with a copy of its target")
    *place, name = link.split("/")
    ahead = [name]
    for _ in range(limits.FIXTURE_LINK_STEPS):
        if not ahead:
            return
        part = ahead.pop()
        if part == "..":
            if not place:
                raise escapes
            place.pop()
        elif part not in ("", "."):
            member = files.get("/".join([*place, part]))
            if member is None or member.kind != "link":
                place.append(part)
                continue
            if member.data.startswith(b"/"):
                raise escapes
            if not 0 < len(member.data) <= limits.FIXTURE_PATH_BYTES or b"\0" in member.data:
                raise UsageError(f"the fixture link {link!r} has no usable target: remove it")
            ahead.extend(reversed(member.data.decode(errors="surrogateescape").split("/")))
    raise UsageError(f"the fixture link {link!r} leads in a circle, or too far: remove it")
