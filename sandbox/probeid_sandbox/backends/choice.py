"""Which back ends this machine can use, and the choice among them."""

import shutil
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from probeid_sandbox.backends.containers.images import is_in_virtual_machine
from probeid_sandbox.interface import Sandbox, SandboxError, Spec

ENGINES = ("podman", "docker")
_ISOLATING = ("bwrap", *ENGINES)  # Best first.
BACKENDS = (*_ISOLATING, "none")


def open_sandbox(spec: Spec, backend: str | None = None) -> Sandbox:
    """Opens a sandbox on `backend`, or on the best one that isolates. Never falls back to `none`."""
    if backend is not None:
        if backend not in BACKENDS:
            raise SandboxError(f"Unknown sandbox {backend!r}: choose from {', '.join(BACKENDS)}.")
        return _open(spec, backend)
    reasons = []
    for name in ENGINES if spec.image or spec.runtime_image else _ISOLATING:
        try:
            return _open(spec, name)
        except _UnusableError as error:
            reasons.append(str(error))
    raise SandboxError(f"No sandbox is available. {' '.join(reasons)}")


def best_backend() -> str:
    reasons = []
    for name in _ISOLATING:
        if (reason := obstacle_to(name)) is None:
            return name
        reasons.append(reason)
    raise SandboxError(f"No sandbox is available. {' '.join(reasons)}")


def available() -> dict[str, str | None]:
    """Like `obstacle` for each back end, but an engine must also run a command."""
    return {name: obstacle_to(name) or _engine_failure(name) for name in BACKENDS}


def _engine_failure(backend: str) -> str | None:
    """Off Linux a trial would have to pull an image."""
    from probeid_sandbox.backends.oneshot import trial_run

    return trial_run(backend) if backend in ENGINES and not is_in_virtual_machine() else None


class _UnusableError(SandboxError):
    """The fault lies with the back end, not with the command."""


def _open(spec: Spec, backend: str) -> Sandbox:
    """bubblewrap is examined only if it fails: a trial run would slow every first start."""
    if backend == "bwrap" and shutil.which("bwrap"):
        try:
            return _opener(backend)(spec)
        except SandboxError:
            if obstacle_to(backend) is None:
                raise
    if reason := obstacle_to(backend):
        raise _UnusableError(reason)
    return _opener(backend)(spec)


def _opener(backend: str) -> Callable[[Spec], Sandbox]:
    if backend == "bwrap":
        from probeid_sandbox.backends.bubblewrap.sandbox import BubblewrapSandbox

        return BubblewrapSandbox
    if backend == "none":
        from probeid_sandbox.backends.unisolated import UnisolatedSandbox

        return UnisolatedSandbox
    from probeid_sandbox.backends.containers.engine import engine_named
    from probeid_sandbox.backends.containers.sandbox import ContainerSandbox

    return lambda spec: ContainerSandbox(spec, engine_named(backend))


@cache
def obstacle_to(backend: str) -> str | None:
    """None if the back end is there to be used, or else why not and what fixes it."""
    if backend == "none":
        return None
    if backend == "bwrap":
        return _bubblewrap_obstacle()
    from probeid_sandbox.backends.containers.engine import engine_named

    try:
        engine_named(backend)
    except SandboxError as error:
        return str(error)
    return None


def _bubblewrap_obstacle() -> str | None:
    if not sys.platform.startswith("linux"):
        return "bubblewrap runs only on Linux."
    if not (bwrap := shutil.which("bwrap")):
        return "bubblewrap is not installed: run `sudo apt install bubblewrap` (or dnf, pacman, apk)."
    from probeid_sandbox.backends.bubblewrap.advice import explain_failure
    from probeid_sandbox.backends.oneshot import trial_run

    failure = trial_run("bwrap")
    return failure and explain_failure(failure, Path(bwrap).resolve())
