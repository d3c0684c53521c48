"""What the npm and Python installers share: isolation, and the user's network settings."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from probeid import limits
from probeid.errors import CouldNotRunError, InstallError, UsageError
from probeid.secrets.credentials import embedded_credentials, is_credential
from probeid.secrets.placeholders import PLACEHOLDER, Redactor
from probeid_sandbox.backends.choice import ENGINES, best_backend, obstacle_to
from probeid_sandbox.backends.containers.images import is_in_virtual_machine
from probeid_sandbox.interface import Limits, SandboxError
from probeid_workers.install.cache import BuildFolder
from probeid_workers.install.own_failures import raise_if_own
from probeid_workers.install.prepared import Prepared

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
OUTSIDE_REGISTRY = "a dependency comes from outside the registry: from a URL, git or a file"

_PROXY = re.compile(r"(https?|all|no)_proxy", re.IGNORECASE)
_CERTIFICATES = re.compile(r"SSL_CERT_(FILE|DIR)|SSL_CLIENT_CERT|NODE_EXTRA_CA_CERTS|(?i:npm_config_cafile)")
_LIMITS = Limits(
    memory_bytes=limits.INSTALL_MEMORY_BYTES,
    disk_bytes=limits.INSTALL_DISK_BYTES,
    processes=limits.INSTALL_PROCESSES,
    cpu_seconds=int(limits.INSTALL_SECONDS),
    file_bytes=0,
    changed_files=0,
    request_bytes=0,
)


@dataclass(frozen=True)
class Resolution:
    """The exact packages that a request comes to."""

    packages: dict[str, str]
    content: str  # Versions and checksums: equal content makes an equal install.


class Installer(Protocol):
    """Resolves and installs one package runner's request."""

    @property
    def identity(self) -> Sequence[object]:
        """All that decides what the request resolves to."""

    def resolve(self, build: BuildFolder, pins: Mapping[str, str]) -> Resolution: ...

    def install(self, build: BuildFolder) -> None:
        """Fills `build.tree` with what `resolve` has just found."""

    def entry(self, install: Path, place: Path) -> Prepared:
        """How to start the server, given that `install` appears at `place`."""


def inherited(pattern: re.Pattern[str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if pattern.fullmatch(name)}


def launch_settings(env: Mapping[str, str], pattern: re.Pattern[str], *options: str) -> dict[str, str]:
    """The launch's own choice of registry. Nothing else of its environment reaches an install."""
    settings = {name: value for name, value in env.items() if pattern.fullmatch(name)}
    if any(map(PLACEHOLDER.search, (*settings.values(), *options))):
        raise UsageError("Move the registry's credentials from the launch to your npm or uv settings.")
    return settings


def run_step(
    build: BuildFolder, command: Sequence[str], env: Mapping[str, str], mounts: Iterable[str]
) -> str | None:
    """Runs one isolated step, with network. Returns its output if it failed."""
    env = {
        "PATH": SYSTEM_PATH,
        "HOME": str(build.job),
        "TMPDIR": str(build.job),
        **inherited(_PROXY),
        **inherited(_CERTIFICATES),
        **env,
    }
    obstacle = obstacle_to("bwrap")
    # Without an image it runs the host's own npm and uv, which a container can do only on Linux.
    if build.image or not obstacle or (not is_in_virtual_machine() and not all(map(obstacle_to, ENGINES))):
        code, output = _run_isolated(build, command, env, mounts)
    elif build.unisolated:
        code, output = _run_unisolated(build, command, env)
    else:
        raise CouldNotRunError(
            f"An install is isolated by bubblewrap. {obstacle} Or launch the server's image."
        )
    said = None if code == 0 else without_credentials(output, env) or f"exit code {code}"
    raise_if_own(said, build.folder)
    return said


def _run_isolated(
    build: BuildFolder, command: Sequence[str], env: Mapping[str, str], mounts: Iterable[str]
) -> tuple[int, str]:
    from probeid_sandbox.backends.oneshot import run_isolated

    certificates = [
        path for name in env if _CERTIFICATES.fullmatch(name) for path in env[name].split(os.pathsep)
    ]
    shown = [path for path in (*mounts, *certificates) if path and Path(path).exists()]
    image = build.image
    try:
        return run_isolated(
            command,
            env=env,
            writable=build.folder,
            mounts=[path for path in shown if not (image and image.holds(path))],
            binds=image.binds if image else None,
            image=image.id if image else None,
            seconds=limits.INSTALL_SECONDS,
            limits=_LIMITS,
            backend=image.engine if image else best_backend(),
            stores=build.stores,
        )
    except SandboxError as error:
        raise CouldNotRunError(str(error)) from error


def _run_unisolated(build: BuildFolder, command: Sequence[str], env: Mapping[str, str]) -> tuple[int, str]:
    try:
        done = subprocess.run(
            command,
            cwd=build.folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=limits.INSTALL_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return 1, f"Stopped after {limits.INSTALL_SECONDS:g} seconds."
    return done.returncode, done.stdout[-limits.STDERR_TAIL_BYTES :].decode(errors="replace")


def failure(packages: Iterable[object], cause: str, output: str) -> InstallError:
    names = ", ".join(map(str, packages))
    return InstallError(f"Could not install {names}: {cause.rstrip('.')}.", output)


def without_credentials(output: str, env: Mapping[str, str]) -> str:
    secrets = {name: value for name, value in env.items() if is_credential(name, value)}
    for start, end, _ in reversed(embedded_credentials(output)):
        output = f"{output[:start]}***{output[end:]}"
    return Redactor(secrets).text(output).strip()
