"""Installs in an image of Node or Python, for a host whose own programs cannot run in a container."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import cast

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from uv import find_uv_bin

from probeid import limits
from probeid.errors import CouldNotRunError, InstallError
from probeid.model.launch import SandboxName
from probeid_sandbox.atomic import replacing
from probeid_sandbox.backends.choice import ENGINES, best_backend
from probeid_sandbox.backends.containers import images
from probeid_sandbox.interface import SandboxError
from probeid_sandbox.own_folders import cache_folder
from probeid_workers.install.cache import BuildFolder, inside, key_of
from probeid_workers.install.installers.installer import (
    SYSTEM_PATH,
    Installer,
    Resolution,
    run_step,
    without_credentials,
)
from probeid_workers.install.prepared import Prepared
from probeid_workers.install.runtime_image import RuntimeImage

_REAL_PATH = 'real() { readlink -f "$(command -v "$1")"; }'
_QUESTIONS: dict[images.Language, str] = {  # Each prints the runtime's path, then what its installer needs.
    "node": "real node && real npm && npm config get registry --no-update-notifier",
    "python": "real python3 && uname -m",
}
_PYTHON_MINORS = range(8, 20)


class InImage:
    """An `Installer` whose steps run in an image, as its server then does."""

    def __init__(self, installer: Installer, image: RuntimeImage) -> None:
        self._installer, self._image = installer, image

    @property
    def identity(self) -> Sequence[object]:
        return *self._installer.identity, self._image.id

    def resolve(self, build: BuildFolder, pins: Mapping[str, str]) -> Resolution:
        found = self._installer.resolve(self._in_image(build), pins)
        return replace(found, content=f"{self._image.id}\n{found.content}")

    def install(self, build: BuildFolder) -> None:
        self._installer.install(self._in_image(build))
        # As a venv leads to its Python. The server's command then names no program of the host.
        link = inside(build.folder, build.tree) / self._image.program.name
        link.unlink(missing_ok=True)
        link.symlink_to(self._image.program)

    def entry(self, install: Path, place: Path) -> Prepared:
        entry, program = self._installer.entry(install, place), self._image.program
        first = str(place / program.name) if entry.command[0] == str(program) else entry.command[0]
        command = (first, *entry.command[1:])
        return replace(
            entry, command=command, mounts=(), runtime_image=self._image.id, backend=self._image.engine
        )

    def _in_image(self, build: BuildFolder) -> BuildFolder:
        binds = {find_uv_bin(): str(_uv_for(self._image.machine))} if self._image.machine else {}
        return replace(build, image=replace(self._image, binds=binds))


def within(image: RuntimeImage | None, installer: Installer) -> Installer:
    return InImage(installer, image) if image else installer


def runtime_image(
    language: images.Language, sandbox: SandboxName | None, python: str | None = None
) -> RuntimeImage | None:
    """None where the host's own programs serve. `python` is the version or range that a launch asks for."""
    is_chosen = sandbox in ENGINES and os.environ.get(images.VARIABLES[language])
    if sandbox in ("none", "bwrap") or not (is_chosen or images.is_in_virtual_machine()):
        return None
    try:
        return _examined(
            sandbox or cast(SandboxName, best_backend()),
            images.image_of(language, python_version(python)),
            language,
        )
    except SandboxError as error:
        raise CouldNotRunError(str(error)) from error
    except OSError as error:
        raise InstallError(
            f"Could not write in {cache_folder()} ({error.strerror}): set PROBEID_CACHE."
        ) from None


def forget_images() -> None:
    _examined.cache_clear()


def python_version(wanted: str | None) -> str:
    """The default if it is allowed, else the nearest to it."""
    if wanted is None:
        return images.PYTHON_VERSION
    if wanted[:1].isdigit():
        return wanted
    usual = int(images.PYTHON_VERSION.removeprefix("3."))
    with suppress(InvalidSpecifier):
        for minor in sorted(_PYTHON_MINORS, key=lambda minor: abs(minor - usual)):
            if any(f"3.{minor}.{patch}" in SpecifierSet(wanted) for patch in (0, 99)):
                return f"3.{minor}"
    raise InstallError(f"No image holds Python {wanted}: give --python a version such as 3.13.")


@cache
def _examined(backend: SandboxName, name: str, language: images.Language) -> RuntimeImage:
    """Where the image keeps its programs. It is asked once on a machine."""
    from probeid_sandbox.backends.containers.engine import engine_named

    advice = f"Set {images.VARIABLES[language]} to an image with sh and {language}" + " and npm" * (
        language == "node"
    )
    try:
        image = RuntimeImage(backend, engine_named(backend).id_of(name))
    except SandboxError as error:
        raise SandboxError(f"{error} {advice}.") from error
    variables = dict(
        one.partition("=")[::2] for one in engine_named(backend).settings_of(image.id).get("Env") or ()
    )
    path = variables.get("PATH", SYSTEM_PATH)
    answer = cache_folder() / "images" / key_of(image.id, language)
    if not answer.is_file():
        answer.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=answer.parent) as folder, replacing(answer) as pending:
            build = BuildFolder(Path(folder), False, (), image)
            script = f"{_REAL_PATH}; {{ {_QUESTIONS[language]}; }} > answer"
            if output := run_step(build, ("/bin/sh", "-c", script), {"HOME": "/tmp", "PATH": path}, ()):
                raise InstallError(f"Cannot install in {name}. {advice}.", output)
            pending.write_bytes(inside(build.folder, build.folder / "answer").read_bytes())
    program, *more = answer.read_text().splitlines()
    if language == "node":
        return replace(image, program=Path(program), npm=Path(more[0]), npm_registry=more[1])
    return replace(image, program=Path(program), machine=more[0])


def _uv_for(machine: str) -> Path:
    """Our own version of uv, built for Linux. It needs no library of the image."""
    wanted = f"uv=={version('uv')}"
    uv = cache_folder() / "images" / f"{wanted.replace('==', '-')}-{machine}"
    if uv.is_file():
        return uv
    with tempfile.TemporaryDirectory(dir=uv.parent) as folder:
        command = [
            find_uv_bin(),
            "--color=never",
            "pip",
            "install",
            wanted,
            "--no-build",
            "--no-deps",
            "--no-cache",
        ]
        command += [f"--target={folder}", f"--python={sys.executable}"]
        command += [f"--python-platform={machine}-unknown-linux-musl"]
        try:
            subprocess.run(
                command, cwd="/", capture_output=True, text=True, check=True, timeout=limits.INSTALL_SECONDS
            )
        except subprocess.SubprocessError as error:
            message = f"Could not fetch {wanted} for Linux from your package index. It runs the install."
            raise InstallError(
                message, without_credentials(str(getattr(error, "stderr", "")), os.environ)
            ) from None
        Path(folder, "bin", "uv").rename(uv)
    return uv
