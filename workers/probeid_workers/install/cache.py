"""Where installs are kept. An install is built aside and renamed into place, so one that exists is whole."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from probeid.errors import InstallError
from probeid.model.launch import Target
from probeid.model.values import Json, stable_json
from probeid_sandbox.atomic import replacing
from probeid_sandbox.own_folders import cache_folder
from probeid_workers.install import pruning
from probeid_workers.install.runtime_image import RuntimeImage


def key_of(*parts: Json) -> str:
    return hashlib.sha256(stable_json(parts).encode()).hexdigest()[:32]


def install_folder(key: str) -> Path:
    return cache_folder() / "installs" / key


def recall(pins_key: str) -> Path | None:
    """The install that last met these exact pins, found without asking a registry."""
    folder = (cache_folder() / "pins" / pins_key).resolve()
    return folder if folder.is_dir() and pruning.is_kept(folder) else None


def remember(pins_key: str, install: Path) -> None:
    link = cache_folder() / "pins" / pins_key
    link.parent.mkdir(exist_ok=True)
    with replacing(link) as pending:
        pending.symlink_to(Path("..", "installs", install.name))


@dataclass(frozen=True)
class BuildFolder:
    """The only folder that an installer may write. No two requests share one, so none can poison another."""

    folder: Path
    unisolated: bool  # The server will run with no sandbox, so its install may too where there is none.
    stores: tuple[str, ...]  # Hidden from the installer.
    image: RuntimeImage | None = None  # Where its steps run, if not on the host's programs.

    @property
    def downloads(self) -> Path:
        """Outlasts the install, which makes the next resolution quick."""
        return self.folder / "downloads"

    @property
    def job(self) -> Path:
        return self.folder / "job"

    @property
    def tree(self) -> Path:
        """What becomes the install."""
        return self.job / "server"

    def publish(self, install: Path) -> None:
        inside(self.folder, self.tree)
        install.parent.mkdir(exist_ok=True)
        with pruning.in_use(install):
            try:
                self.tree.rename(install)
            except OSError:
                if not install.is_dir():  # Otherwise another request came to the same packages first.
                    raise


@contextmanager
def build_folder(key: str, target: Target) -> Iterator[BuildFolder]:
    build = BuildFolder(cache_folder() / "builds" / key, target.sandbox == "none", target.stores)
    build.folder.parent.mkdir(parents=True, exist_ok=True)
    build.folder.parent.chmod(0o700)  # A job holds a copy of the user's registry credentials.
    pruning.size_limit()  # A wrong setting is named before time goes into an install.
    try:
        with pruning.in_use(build.folder, alone=True):
            _remove(build.job)
            build.tree.mkdir(parents=True)
            try:
                yield build
            finally:
                _remove(build.job)
                pruning.forget_size(build.folder)
    finally:
        pruning.prune()  # After a failure too, which may have been for want of room.


def inside(folder: Path, path: Path) -> Path:
    """`path`, unless a package has made it a link that leads out of `folder`."""
    if not path.resolve().is_relative_to(folder):
        raise InstallError(f"A package made {path.name} a link that leaves its install.")
    return path


def _remove(path: Path) -> None:
    if path.is_symlink() or path.is_file():
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)
