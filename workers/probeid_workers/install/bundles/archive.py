"""A bundle's zip file: kept in the cache under its digest, and unpacked within limits."""

import hashlib
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from probeid import limits
from probeid.errors import CouldNotRunError, InstallError, UsageError
from probeid.launchers import BundleRequest
from probeid.secrets.placeholders import PLACEHOLDER
from probeid_sandbox.own_folders import cache_folder


class Archive:
    """A bundle in the cache. Its members are all plain files, with names that stay inside it."""

    def __init__(self, file: Path) -> None:
        self.sha256 = file.stem
        self.file = file
        with self._opened() as archive:
            members = archive.infolist()
        if len(members) > limits.BUNDLE_FILES:
            raise InstallError(f"The bundle holds more than {limits.BUNDLE_FILES} files.")
        if sum(one.file_size for one in members) > limits.BUNDLE_UNPACKED_BYTES:  # No more is ever read.
            raise InstallError(
                f"The bundle unpacks to over {limits.BUNDLE_UNPACKED_BYTES // limits.MIB} MiB."
            )
        self.members = {_name(one): one for one in members if not one.filename.endswith(("/", "\\"))}
        self.folders = {str(folder) for name in self.members for folder in PurePosixPath(name).parents}
        if clashes := self.folders & self.members.keys():
            raise InstallError(f"The bundle holds {min(clashes)!r} both as a file and as a folder.")

    def read(self, name: str, size: int = limits.BUNDLE_TEXT_BYTES) -> bytes:
        """The start of a member."""
        if name not in self.members:
            raise InstallError(f"The bundle has no {name}.")
        with self._opened() as archive, archive.open(self.members[name]) as member:
            return member.read(size)

    def unpack(self, folder: Path) -> None:
        """A link becomes a file, as in the reference client. A zip from Windows marks no program as one."""
        folder.mkdir()
        with self._opened() as archive:
            for name, member in self.members.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as source, (folder / name).open("xb") as copy:
                    shutil.copyfileobj(source, copy)
                (folder / name).chmod(0o755)

    @contextmanager
    def _opened(self) -> Iterator[zipfile.ZipFile]:
        try:
            with zipfile.ZipFile(self.file) as archive:
                yield archive
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
            raise InstallError(f"The bundle is not a zip file that can be read: {error}.") from None


def _name(member: zipfile.ZipInfo) -> str:
    path = PurePosixPath(member.filename.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise InstallError(f"The bundle holds {member.filename!r}, which would lie outside its folder.")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # Others unpack unbounded.
        raise InstallError(
            f"The bundle's {member.filename!r} is compressed in a way that clients cannot read."
        )
    return str(path)


def fetch(request: BundleRequest, *, untrusted: bool) -> Archive:
    """A file is copied too, so that it cannot change between its digest and its unpacking."""
    if PLACEHOLDER.search(request.source):
        raise UsageError("A bundle's address cannot hold a credential: download it, and launch the file.")
    if untrusted and request.sha256 is None:
        raise UsageError("A registry's entry cannot name a file of this machine as its bundle.")
    folder = cache_folder() / "bundles"
    if request.sha256 and (kept := folder / f"{request.sha256}.mcpb").is_file():
        return Archive(kept)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder, prefix=".") as aside:
            digest = _copy(request, Path(aside, "bundle"), untrusted)
            if request.sha256 not in (None, digest):
                raise InstallError(
                    f"The bundle's SHA-256 is {digest}, and not the one that the launch gives."
                )
            return Archive(Path(aside, "bundle").replace(folder / f"{digest}.mcpb"))
    except OSError as error:
        raise CouldNotRunError(f"Could not copy the bundle to {folder} ({error}).") from None


def _copy(request: BundleRequest, to: Path, untrusted: bool) -> str:
    digest = hashlib.sha256()
    with to.open("wb") as copy:

        def write(chunk: bytes) -> None:
            if copy.tell() + len(chunk) > limits.BUNDLE_BYTES:
                raise InstallError(f"The bundle is larger than {limits.BUNDLE_BYTES // limits.MIB} MiB.")
            digest.update(chunk)
            copy.write(chunk)

        if request.sha256:
            from probeid_workers.install.bundles.download import download  # Its HTTP stack is slow to import.

            download(request.source, write, public_only=untrusted)
        elif not Path(request.source).is_file():
            raise UsageError(f"The bundle {request.source} does not exist, or is not a file.")
        else:
            with Path(request.source).open("rb") as source:
                while chunk := source.read(limits.MIB):
                    write(chunk)
    return digest.hexdigest()
