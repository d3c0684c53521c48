"""Installs a bundle, and gives the runtime that its manifest asks for."""

import os
import re
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

from msgspec import structs

from probeid.errors import InstallError
from probeid.launchers import BundleRequest, NpmRequest, PythonRequest, parse
from probeid.launchers.packages import requirement
from probeid.launchers.settings import BUNDLE_SETTINGS
from probeid.launchers.uv_run import UvRun, parse_uv_run
from probeid.launchers.words import program_name
from probeid.model.launch import Target
from probeid_workers.install.bundles.archive import Archive, fetch
from probeid_workers.install.bundles.installer import BundleInstaller
from probeid_workers.install.bundles.manifest import (
    Manifest,
    read_manifest,
    risky_lines,
    setting_values,
    start_of,
)
from probeid_workers.install.bundles.project import read_project
from probeid_workers.install.installers.installer import Installer
from probeid_workers.install.installers.interpreters import python_for
from probeid_workers.install.installers.npm import NpmInstaller, node_and_npm
from probeid_workers.install.installs import Install, ensure_installed
from probeid_workers.install.prepared import BUNDLE_FOLDER, Prepared
from probeid_workers.install.pruning import is_kept
from probeid_workers.install.python_choice import install_on_fitting_python

_FOLDER = "/\0"  # Stands for the bundle's folder until that is known. No word of a launch can hold it.
_COMPILED_FOR = re.compile(r"\.cpython-3(\d+)-[\w-]*linux")
_BOUND = re.compile(r"(?:[<>]=?|[=!~]=)\s*\d[\d.]*\d|[<>]=?\s*\d")


@cache
def opened(request: BundleRequest, *, untrusted: bool) -> tuple[Archive, Manifest]:
    """The same for a whole job, though the file may change."""
    archive = fetch(request, untrusted=untrusted)
    return archive, read_manifest(archive.read("manifest.json"))


def install_bundle(request: BundleRequest, target: Target, place: Path | None) -> tuple[Prepared, Install]:
    """How to start it, given that the install appears at `place`, or else where it is."""
    if not is_kept(opened(request, untrusted=target.launch.untrusted)[0].file):
        opened.cache_clear()
    archive, manifest = opened(request, untrusted=target.launch.untrusted)
    signed = target.launch.env.get(BUNDLE_SETTINGS, "").split("\n")
    if not request.sha256 and not set(risky_lines(manifest)) <= set(signed):
        raise InstallError(
            "The bundle's manifest.json has a new setting that loads code or weakens TLS: "
            "give the bundle after `--` to have it read afresh."
        )
    platform = sys.platform if target.sandbox == "none" else "linux"
    settings = setting_values(manifest, request.settings, is_isolated=target.isolated)
    words, env = start_of(manifest, platform, _FOLDER, settings)
    if not words or not words[0]:
        raise InstallError("The bundle's manifest.json names no command and no entry point.")
    # Whoever chose the bundle did not choose what its manifest asks of an install.
    target = structs.replace(target, launch=structs.replace(target.launch, untrusted=True))
    bundle = _Bundle(archive, manifest, target, platform)
    paths = (name for name in env if name.endswith("PATH") and name != "PATH")
    env |= {name: ":".join(map(bundle.anchored, re.split("[:;]", env[name]))) for name in paths}
    env.pop("PATH", None)
    installer, install, runtime = bundle.install(words)
    entry = installer.entry(install.folder, place or install.folder)
    env = entry.env | env
    if modules := runtime.env.get("PYTHONPATH"):
        env["PYTHONPATH"] = ":".join(filter(None, (env.get("PYTHONPATH"), modules)))
    if runtime.mounts:
        env["PATH"] = env["PATH"].replace(":", f":{Path(runtime.command[0]).parent}:", 1)
    folder = str((place or install.folder) / BUNDLE_FOLDER)
    prepared = replace(
        entry,
        command=tuple(word.replace(_FOLDER, folder) for word in (*entry.command, *runtime.command)),
        env={name: value.replace(_FOLDER, folder) for name, value in env.items()},
        mounts=(*entry.mounts, *runtime.mounts),
        untrusted=True,
    )
    return prepared, install


class _Bundle:
    def __init__(self, archive: Archive, manifest: Manifest, target: Target, platform: str) -> None:
        self._archive, self._manifest, self._target, self._platform = archive, manifest, target, platform

    def anchored(self, word: str, folder: str = "") -> str:
        """A relative path is meant from the bundle's folder, and a sandbox starts in another."""
        name = os.path.normpath(Path(folder, word))
        is_path = "/" in word or Path(word).suffix
        if word and (name in self._archive.members or name in self._archive.folders) and is_path:
            return f"{_FOLDER}/{name}"
        return word

    def install(self, words: list[str]) -> tuple[Installer, Install, Prepared]:
        """The last is what the command holds beyond the installer's own entry."""
        if run := parse_uv_run(words):
            return self._uv_project(run)
        program, arguments = words[0], tuple(map(self.anchored, words[1:]))
        own = os.path.normpath(program.removeprefix(f"{_FOLDER}/"))
        if own in self._archive.members:
            self._check_program(own)
            return self._unpacked(Prepared((f"{_FOLDER}/{own}", *arguments)))
        name = program_name(program)
        if name in ("node", "nodejs"):
            node = str(node_and_npm(os.environ.get("PATH"))[0])
            return self._unpacked(Prepared((node, *arguments), mounts=(node,)))
        if re.fullmatch(r"python[\d.]*", name):
            python = python_for(self._python_versions())
            return self._unpacked(Prepared((str(python), *arguments), mounts=(str(python.parents[1]),)))
        if name in ("sh", "bash"):
            return self._unpacked(Prepared((f"/bin/{name}", *arguments)))
        return self._package(program, arguments)

    def _unpacked(self, runtime: Prepared) -> tuple[Installer, Install, Prepared]:
        installer = BundleInstaller(self._archive, self._manifest)
        return installer, ensure_installed(installer, self._target), runtime

    def _package(self, program: str, arguments: tuple[str, ...]) -> tuple[Installer, Install, Prepared]:
        def wrap(packages: Installer) -> Installer:
            return BundleInstaller(self._archive, self._manifest, packages)

        match parse((program, *arguments)):
            case NpmRequest(install_options=()) as request:
                installer = wrap(NpmInstaller(request, self._target.launch))
                return installer, ensure_installed(installer, self._target), Prepared(())
            case PythonRequest(index_options=(), files=()) as request:
                return *install_on_fitting_python(request, self._target, wrap), Prepared(())
        raise InstallError(
            f"The bundle starts {program.removeprefix(f'{_FOLDER}/')!r}, which is not one of its files, "
            "Node, Python, or a package from the usual registry: unpack it, and launch that command yourself."
        )

    def _uv_project(self, run: UvRun) -> tuple[Installer, Install, Prepared]:
        start, home = (
            os.path.normpath(run.last(*flags).removeprefix(_FOLDER).lstrip("/"))
            for flags in (["--directory"], ["--directory", "--project"])
        )
        project = read_project(self._archive, home)
        table = project.table
        extras = table.optional_dependencies if run.has("--all-extras") else run.values("--extra")
        wanted = [*table.dependencies, *run.values("-w", "--with")]
        wanted += [one for extra in extras for one in table.optional_dependencies.get(extra, ())]
        words = [run.words[0], *(self.anchored(word, start) for word in run.words[1:])]
        request = PythonRequest(
            requirements=tuple(map(requirement, wanted)),
            program=words[0],
            arguments=tuple(words[1:]),
            constraints=project.locked,
        )

        def wrap(packages: Installer) -> Installer:
            return BundleInstaller(self._archive, self._manifest, packages, project)

        versions = table.requires_python or self._python_versions()
        installer, install = install_on_fitting_python(request, self._target, wrap, versions)
        folders = (os.path.normpath(Path(home, one)) for one in ("src", "."))
        modules = (os.path.normpath(f"{_FOLDER}/{one}") for one in folders if one in self._archive.folders)
        return installer, install, Prepared((), {"PYTHONPATH": ":".join(modules)})

    def _python_versions(self) -> str:
        """Compiled modules decide. Else the manifest does, in npm's notation or Python's."""
        minors = {found[1] for name in self._archive.members if (found := _COMPILED_FOR.search(name))}
        if len(minors) == 1:
            return f"==3.{minors.pop()}.*"
        return ",".join(_BOUND.findall(self._manifest.compatibility.runtimes.get("python", "")))

    def _check_program(self, name: str) -> None:
        if self._platform == "linux" and not self._archive.read(name, 4).startswith((b"\x7fELF", b"#!")):
            raise InstallError(f"The bundle's {name} is not a program for Linux: take its Linux bundle.")
