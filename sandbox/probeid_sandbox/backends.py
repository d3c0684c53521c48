"""Which back ends this machine can use, and the choice among them."""

import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from probeid_sandbox.interface import Sandbox, SandboxError, Spec

BACKENDS = ("bwrap", "podman", "docker", "none")  # Best first.
_SWITCHES = (  # A kernel setting, the value that forbids user namespaces, and the way to allow them.
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "Ubuntu's AppArmor rule forbids user namespaces to programs without a profile. Give bubblewrap one: "
        "`echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' "
        "| sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap`.",
    ),
    (
        "kernel/unprivileged_userns_clone",
        "0",
        "User namespaces are off: run `sudo sysctl kernel.unprivileged_userns_clone=1`.",
    ),
    (
        "user/max_user_namespaces",
        "0",
        "User namespaces are off: run `sudo sysctl user.max_user_namespaces=15000`.",
    ),
)


def open_sandbox(spec: Spec, backend: str | None = None) -> Sandbox:
    """Opens a sandbox on `backend`, or on the best one that isolates. Never falls back to `none`."""
    if backend is not None:
        if backend not in BACKENDS:
            raise SandboxError(f"Unknown sandbox {backend!r}: choose from {', '.join(BACKENDS)}.")
        return _open(spec, backend)
    reasons = []
    for name in ("podman", "docker") if spec.image else ("bwrap", "podman", "docker"):
        try:
            return _open(spec, name)
        except _UnusableError as error:
            reasons.append(str(error))
    raise SandboxError(f"No sandbox is available. {' '.join(reasons)}")


def available() -> dict[str, str | None]:
    """For each back end, None if it works here, or else why not and what fixes it."""
    return {name: _obstacle(name) for name in BACKENDS}


class _UnusableError(SandboxError):
    """The fault lies with the back end, not with the command."""


def _open(spec: Spec, backend: str) -> Sandbox:
    """bubblewrap is simply tried, and examined only if that fails: a trial run would slow every first start."""
    if backend == "bwrap" and shutil.which("bwrap"):
        try:
            return _opener(backend)(spec)
        except SandboxError:
            if _obstacle(backend) is None:
                raise
    if obstacle := _obstacle(backend):
        raise _UnusableError(obstacle)
    return _opener(backend)(spec)


def _opener(backend: str) -> Callable[[Spec], Sandbox]:
    if backend == "bwrap":
        from probeid_sandbox.bubblewrap.sandbox import BubblewrapSandbox

        return BubblewrapSandbox
    if backend == "none":
        from probeid_sandbox.unisolated import UnisolatedSandbox

        return UnisolatedSandbox
    from probeid_sandbox.containers.sandbox import ContainerSandbox

    return lambda spec: ContainerSandbox(spec, backend)


@cache
def _obstacle(backend: str) -> str | None:
    if backend == "none":
        return None
    if backend == "bwrap":
        return _bubblewrap_obstacle()
    return f"{backend} is not supported yet."


def _bubblewrap_obstacle() -> str | None:
    if not sys.platform.startswith("linux"):
        return "bubblewrap runs only on Linux."
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed: run `sudo apt install bubblewrap` (or dnf, pacman, apk)."
    from probeid_sandbox.oneshot import trial_run

    failure = trial_run()
    return failure and explain_bubblewrap_failure(failure, Path("/proc/sys"))


def explain_bubblewrap_failure(failure: str, settings: Path) -> str:
    for name, forbidding, advice in _SWITCHES:
        with suppress(OSError):
            if (settings / name).read_text().strip() == forbidding:
                return advice
    return (
        f"{failure.removesuffix(' Run `probeid doctor`.')} In a container, allow user namespaces with "
        "`--security-opt seccomp=unconfined --security-opt systempaths=unconfined`."
    )
