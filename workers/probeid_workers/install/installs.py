"""Resolves a request once in a job, and installs a set of packages once on a machine."""

import re
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from probeid.errors import InstallError
from probeid.model.launch import Target
from probeid_sandbox.own_folders import cache_folder
from probeid_workers.install import cache, pruning
from probeid_workers.install.installers.installer import Installer
from probeid_workers.install.inventory import TooMuchCodeError
from probeid_workers.install.own_failures import cache_error

_PIN_NAME = re.compile(r"(@[\w.~-]+/)?\w[\w.~-]*")
_PIN_VERSIONS = re.compile(r"git\+(ssh|https)://\S+|((npm:[@\w./~-]+@)?\d[\w.!+-]*(, |$))+")


@dataclass(frozen=True)
class Install:
    """A finished install, and the versions in it."""

    folder: Path
    packages: dict[str, str]


_lock = threading.Lock()
_installs: dict[str, Future[Install]] = {}


def forget_resolutions() -> None:
    """A long-lived process calls this between jobs, never within one, whose sandboxes must all be alike."""
    with _lock:
        _installs.clear()


def ensure_installed(installer: Installer, target: Target) -> Install:
    request_key = cache.key_of(installer.identity, target.launch.allow_scripts)
    key = cache.key_of(request_key, target.packages, str(cache_folder()))
    mine: Future[Install] = Future()
    with _lock:
        shared = _installs.setdefault(key, mine)
    if shared is mine:
        try:
            mine.set_result(_install(installer, request_key, target))
        except BaseException as error:
            with _lock:  # Those who wait now share the failure; a later call tries again.
                _installs.pop(key, None)
            mine.set_exception(error)
    install = shared.result()
    if pruning.is_kept(install.folder):
        return install
    return _install(installer, request_key, replace(target, packages=install.packages))


def _install(installer: Installer, request_key: str, target: Target) -> Install:
    pins, allow_scripts = target.packages, target.launch.allow_scripts
    for name, versions in pins.items():
        if not _PIN_NAME.fullmatch(name) or not _PIN_VERSIONS.fullmatch(versions):
            raise InstallError(f"{name!r} cannot be pinned to {versions!r}: that is not an exact version.")
    try:
        if pins and (folder := cache.recall(cache.key_of(request_key, pins))):
            return Install(folder, dict(pins))
        with cache.build_folder(request_key, target) as build:
            resolution = installer.resolve(build, pins)
            _check_pins(pins, resolution.packages)
            # A tree that scripts have touched is trusted only by the request that allowed them.
            folder = cache.install_folder(cache.key_of(resolution.content, allow_scripts and request_key))
            if not pruning.is_kept(folder):
                installer.install(build)
                build.publish(folder)
        cache.remember(cache.key_of(request_key, resolution.packages), folder)
    except TooMuchCodeError:
        raise InstallError(
            "Its install scripts are too large to be read, so they were not allowed."
        ) from None
    except OSError as error:
        raise cache_error(error.strerror) from error
    return Install(folder, resolution.packages)


def _check_pins(pins: Mapping[str, str], resolved: Mapping[str, str]) -> None:
    for name in sorted(pins.keys() & resolved.keys()):
        if not set(resolved[name].split(", ")) <= set(pins[name].split(", ")):
            raise InstallError(f"{name} is pinned to {pins[name]} but resolved to {resolved[name]}.")
