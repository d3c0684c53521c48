"""Turns a launch into what a sandbox starts."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from probeid.canonical.folders import SERVER_PLACE
from probeid.errors import UsageError
from probeid.launchers import ContainerRequest, NpmRequest, PythonRequest, parse
from probeid.launchers.words import without_cmd
from probeid.model.launch import Target
from probeid_sandbox.layout.data_paths import place_data, redirected
from probeid_workers.install.installers.in_image import runtime_image, within
from probeid_workers.install.installers.installer import Installer
from probeid_workers.install.installers.npm import NpmInstaller
from probeid_workers.install.installers.python import PythonInstaller
from probeid_workers.install.installs import ensure_installed, forget_resolutions
from probeid_workers.install.inventory import packages_around
from probeid_workers.install.package_scripts import unstamped
from probeid_workers.install.prepared import Prepared

__all__ = ["Prepared", "forget_resolutions", "prepare"]

# Servers echo their own paths, so every install appears at the same one.
INSTALL_PLACE = Path(SERVER_PLACE)


def prepare(target: Target) -> Prepared:
    """Installs what the launch needs. Cheap after the first call, and safe from many threads."""
    launch = unstamped(target.launch)
    target = structs.replace(target, launch=launch)
    match parse(launch.command):
        case NpmRequest() as request:
            image = runtime_image("node", target.sandbox)
            prepared = _installed(within(image, NpmInstaller(request, launch, image)), target)
        case PythonRequest() as request:
            image = runtime_image("python", target.sandbox, request.python)
            python = image.program if image else None
            prepared = _installed(within(image, PythonInstaller(request, launch, python)), target)
        case ContainerRequest() as request:
            prepared = _contained(request, target)
        case _:
            command = without_cmd(launch.command)
            packages = packages_around(command) if command else {}
            prepared = Prepared(command, dict(launch.env), launch.mounts, packages=packages)
    prepared = replace(prepared, backend=target.sandbox or prepared.backend)
    return _on_the_fixture(prepared, launch.data_paths) if launch.data_paths else prepared


def _on_the_fixture(prepared: Prepared, data_paths: Mapping[str, str]) -> Prepared:
    code, in_image = [], bool(prepared.image)
    if not in_image:
        program = Path(shutil.which(prepared.command[0]) or prepared.command[0])
        code = [program, program.resolve(), *map(Path, (*prepared.mounts, *prepared.binds))]
    aliases, moved = place_data(data_paths, code, can_mount=prepared.backend != "none", in_image=in_image)
    arguments = (redirected(word, moved, code) for word in prepared.command[1:])
    env = {name: redirected(value, moved, code) for name, value in prepared.env.items()}
    return replace(prepared, command=(*prepared.command[:1], *arguments), env=env, aliases=aliases)


def _installed(installer: Installer, target: Target) -> Prepared:
    launch = target.launch
    mountable = target.sandbox != "none"
    install = ensure_installed(installer, target)
    entry = installer.entry(install.folder, INSTALL_PLACE if mountable else install.folder)
    path = ":".join(filter(None, (entry.env["PATH"], launch.env.get("PATH"))))
    return replace(
        entry,
        env={**entry.env, **launch.env, "PATH": path},
        mounts=(*entry.mounts, *launch.mounts),
        binds={str(INSTALL_PLACE): str(install.folder)} if mountable else {},
        packages=dict(install.packages),
    )


def _contained(request: ContainerRequest, target: Target) -> Prepared:
    if target.sandbox in ("bwrap", "none"):
        raise UsageError(f"An image needs a container engine: drop --sandbox {target.sandbox}.")
    if request.env_files:
        raise UsageError("A stored launch cannot read an --env-file: give its variables with -e.")
    launch = target.launch
    chosen = shutil.which(request.engine) and not launch.untrusted  # A registry's entry names no engine.
    return Prepared(
        request.arguments,
        {**launch.env, **{name: value for name, value in request.env.items() if value is not None}},
        launch.mounts,
        image=request.image,
        entrypoint=request.entrypoint,
        workdir=request.workdir,
        backend=request.engine if chosen else None,
    )
