"""Where installs are kept. An install is built aside and renamed into place, so one that exists is whole."""

import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from probeid.errors import InstallError
from probeid.model.values import Json, stable_json


def cache_folder() -> Path:
    return Path(os.environ.get("PROBEID_CACHE") or platformdirs.user_cache_dir("probeid")).resolve()


def key_of(*parts: Json) -> str:
    return hashlib.sha256(stable_json(parts).encode()).hexdigest()[:32]


def install_folder(key: str) -> Path:
    return cache_folder() / "installs" / key


def recall(pins_key: str) -> Path | None:
    """The install that last met these exact pins, found without asking a registry."""
    folder = (cache_folder() / "pins" / pins_key).resolve()
    return folder if folder.is_dir() else None


def remember(pins_key: str, install: Path) -> None:
    link = cache_folder() / "pins" / pins_key
    link.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=link.parent) as aside:
        Path(aside, "link").symlink_to(Path("..", "installs", install.name))
        Path(aside, "link").replace(link)


@dataclass(frozen=True)
class BuildFolder:
    """The only folder that an installer may write. No two requests share one, so none can poison another."""

    folder: Path
    unisolated: bool  # The server will run with no sandbox, so its install may too where there is none.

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
        try:
            self.tree.rename(install)
        except OSError:
            if not install.is_dir():  # Otherwise another request came to the same packages first.
                raise


@contextmanager
def build_folder(key: str, unisolated: bool) -> Iterator[BuildFolder]:
    shop = BuildFolder(cache_folder() / "workshops" / key, unisolated)
    shop.folder.parent.mkdir(parents=True, exist_ok=True)
    shop.folder.parent.chmod(0o700)  # A job holds a copy of the user's registry credentials.
    with shop.folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _remove(shop.job)
        shop.tree.mkdir(parents=True)
        try:
            yield shop
        finally:
            _remove(shop.job)


def inside(folder: Path, path: Path) -> Path:
    """`path`, unless a package has made it a link that leads out of `folder`."""
    if not path.resolve().is_relative_to(folder):
        raise InstallError(f"A package made {path.name} a link that leaves its install.")
    return path


def _remove(path: Path) -> None:
    if path.is_symlink() or path.is_file():
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)
