"""Turns a launch into what a sandbox starts."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial
from itertools import permutations, product
from pathlib import Path

from msgspec import structs

from probeid.canonical.folders import SERVER_PLACE
from probeid.errors import InstallError, UsageError
from probeid.launchers import BundleRequest, ContainerRequest, NpmRequest, PythonRequest, parse
from probeid.launchers.words import without_cmd
from probeid.model.launch import Target
from probeid_sandbox.interface import SandboxError
from probeid_sandbox.layout.data_paths import place_data, redirected
from probeid_workers.install import installs
from probeid_workers.install.bundles.start import install_bundle, opened
from probeid_workers.install.installers.in_image import forget_images, runtime_image, within
from probeid_workers.install.installers.installer import Installer
from probeid_workers.install.installers.npm import NpmInstaller
from probeid_workers.install.installs import Install, ensure_installed
from probeid_workers.install.inventory import packages_around
from probeid_workers.install.package_scripts import unstamped
from probeid_workers.install.prepared import Prepared
from probeid_workers.install.python_choice import forget_choices, install_on_fitting_python

__all__ = ["Prepared", "forget_resolutions", "prepare"]

# Servers echo their own paths, so every install appears at the same one.
INSTALL_PLACE = Path(SERVER_PLACE)


def forget_resolutions() -> None:
    """A long-lived process calls this between jobs, never within one, whose sandboxes must all be alike."""
    installs.forget_resolutions()
    forget_choices()
    forget_images()
    opened.cache_clear()
    _pull.cache_clear()


def prepare(target: Target) -> Prepared:
    """Installs what the launch needs. Cheap after the first call, and safe from many threads."""
    launch = unstamped(target.launch)
    target = structs.replace(target, launch=launch)
    match parse(launch.command):
        case NpmRequest() as request:
            image = runtime_image("node", target.sandbox)
            installer = within(image, NpmInstaller(request, launch, image))
            prepared = _installed(installer, ensure_installed(installer, target), target)
        case PythonRequest() as request:
            prepared = _installed(*install_on_fitting_python(request, target), target)
        case BundleRequest() as request:
            prepared = _placed(*install_bundle(request, target, _place(target)), target)
        case ContainerRequest() as request:
            prepared = _contained(request, target)
        case _:
            command = without_cmd(launch.command)
            packages = packages_around(command) if command else {}
            prepared = Prepared(command, dict(launch.env), launch.mounts, packages=packages)
    prepared = replace(prepared, backend=target.sandbox or prepared.backend)
    return _on_the_fixture(prepared, launch.data_paths, target.moved_data) if launch.data_paths else prepared


def _on_the_fixture(
    prepared: Prepared, data_paths: Mapping[str, str], admitted: Mapping[str, str]
) -> Prepared:
    code, in_image = [], bool(prepared.image)
    if not in_image:
        program = Path(shutil.which(prepared.command[0]) or prepared.command[0])
        code = [program, program.resolve(), *map(Path, (*prepared.mounts, *prepared.binds))]
    place = partial(place_data, code=code, can_mount=prepared.backend != "none", in_image=in_image)
    aliases, moved = place(data_paths)
    # The user's own path keeps its alias, which hides the real data in a project's folder.
    admitted = {path: old for path, old in admitted.items() if path not in moved and not in_image}
    old_aliases, old_moved = place({old: data_paths[path] for path, old in admitted.items()})
    if not any(
        Path(one).is_relative_to(other)
        for pair in product(aliases, old_aliases)
        for one, other in permutations(pair)
    ):
        aliases |= old_aliases
        moved |= {path: old_moved.get(old, old) for path, old in admitted.items()}
    arguments = (redirected(word, moved, code) for word in prepared.command[1:])
    env = {name: redirected(value, moved, code) for name, value in prepared.env.items()}
    return replace(prepared, command=(*prepared.command[:1], *arguments), env=env, aliases=aliases)


def _place(target: Target) -> Path | None:
    return None if target.sandbox == "none" else INSTALL_PLACE


def _installed(installer: Installer, install: Install, target: Target) -> Prepared:
    return _placed(installer.entry(install.folder, _place(target) or install.folder), install, target)


def _placed(entry: Prepared, install: Install, target: Target) -> Prepared:
    launch = target.launch
    path = ":".join(filter(None, (entry.env["PATH"], launch.env.get("PATH"))))
    return replace(
        entry,
        env={**entry.env, **launch.env, "PATH": path},
        mounts=(*entry.mounts, *launch.mounts),
        binds={str(INSTALL_PLACE): str(install.folder)} if _place(target) else {},
        packages=dict(install.packages),
        install=install.folder,
    )


@lru_cache
def _pull(engine: str, image: str, platform: str) -> None:
    """The sandbox then finds the image here, and does not ask for this machine's own platform."""
    from probeid_sandbox.backends.containers.engine import engine_named

    try:
        engine_named(engine).settings_of(image, platform)
    except SandboxError as error:
        raise InstallError(str(error)) from None


def _contained(request: ContainerRequest, target: Target) -> Prepared:
    if target.sandbox in ("bwrap", "none"):
        raise UsageError(f"An image needs a container engine: drop --sandbox {target.sandbox}.")
    if request.env_files:
        raise UsageError("A stored launch cannot read an --env-file: give its variables with -e.")
    launch = target.launch
    chosen = shutil.which(request.engine) and not launch.untrusted  # A registry's entry names no engine.
    if request.platform and (engine := target.sandbox or (chosen and request.engine)):
        _pull(engine, request.image, request.platform)
    return Prepared(
        request.arguments,
        {**launch.env, **{name: value for name, value in request.env.items() if value is not None}},
        launch.mounts,
        image=request.image,
        entrypoint=request.entrypoint,
        workdir=request.workdir,
        backend=request.engine if chosen else None,
    )
