"""Finds which files are a server's own and which are its dependencies, and takes their digests."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from probeid import limits
from probeid.code.install_code import InstallStep
from probeid.code.inventory import Inventory
from probeid.errors import ProbeIDError
from probeid.launchers import NpmRequest, parse
from probeid.model.launch import Target
from probeid_sandbox.discovery.code_files import INTERPRETER
from probeid_sandbox.discovery.command_files import CommandFiles
from probeid_sandbox.discovery.host_files import NODE_SUFFIXES, is_broad, is_code, is_venv, upwards
from probeid_sandbox.discovery.shell_words import SHELL
from probeid_sandbox.interface import SandboxError
from probeid_workers.install import Prepared, prepare
from probeid_workers.install.digests.content import digest_of, file_digest, image_id, package_digests
from probeid_workers.install.digests.trees import SITES, Package, Scanner
from probeid_workers.install.install_code import npm, python
from probeid_workers.install.install_code.steps import read_receipt
from probeid_workers.install.inventory import TooMuchCodeError
from probeid_workers.install.own_code import own_files, project_files
from probeid_workers.install.prepared import BUNDLE_FOLDER
from probeid_workers.install.script_trials import with_attempts

_BUNDLED = ("node_modules", "*/node_modules", "lib", "server/lib", "server/venv/lib/*/site-packages")
_TREES = ("node_modules", "lib/*/site-packages", *(f"{BUNDLE_FOLDER}/{name}" for name in _BUNDLED))


@dataclass(frozen=True)
class Code:
    """An inventory, and where the files in it lie."""

    inventory: Inventory
    files: dict[str, Path] = field(default_factory=dict)
    packages: dict[str, list[Package]] = field(default_factory=dict)


def take_inventory(target: Target) -> Inventory | None:
    code = find_code(target)
    if code is None:
        return None
    steps, admitted = code.inventory.install_code, target.install_digests
    if not steps or admitted is None or target.sandbox == "none":
        return code.inventory
    if not isinstance(parse(target.launch.command), NpmRequest):
        return code.inventory
    return replace(code.inventory, install_code=with_attempts(steps, admitted, target, prepare(target)))


def find_code(target: Target) -> Code | None:
    """None for a remote server, and for code that cannot be found or read, or is beyond the limits."""
    launch = target.launch
    if launch.url or (launch.untrusted and not parse(launch.command)):
        return None
    try:
        prepared = prepare(target)
        if prepared.image:
            engines = [prepared.backend] if prepared.backend else ["docker", "podman"]
            image = next(filter(None, (image_id(engine, prepared.image) for engine in engines)), None)
            return Code(Inventory(image=image)) if image else None
        own = list(own_files(target).values())
        programs, trees = _installed(prepared) if parse(launch.command) else _local(prepared, own)
        if not own and not programs:
            return None
        if own and trees.isdisjoint(own[0].parents):  # An installed package is taken whole anyway.
            own = project_files(target)
        scanner = Scanner(target.stores)
        mounts = _apart_from([*own, *programs], {Path(mount).resolve() for mount in launch.mounts}) - trees
        mounted = _inventory([], set(), {path for path in mounts if path.is_dir() or is_code(path)}, scanner)
        code = _inventory(own, programs, trees, scanner)
        install = prepared.install_folders()[2].resolve() if parse(launch.command) else None
        steps = _install_code(install, own[:1] or programs, trees)
        inventory = replace(code.inventory, mounted=mounted.inventory.packages, install_code=steps)
        return Code(inventory, code.files, code.packages)
    except (ProbeIDError, SandboxError, TooMuchCodeError, OSError, RuntimeError, ValueError):
        return None


def _install_code(
    install: Path | None, starts: Collection[Path], trees: set[Path]
) -> tuple[InstallStep, ...]:
    """`install` is the folder of an `npx` or `uvx` launch. Any other launch begins at `starts`."""
    if install is None:
        steps = [step for root in sorted(set(map(_root, starts))) for step in npm.project_steps(root)]
    else:
        steps = read_receipt(install) or npm.installed_steps(install)
    for site in sorted(tree for tree in trees if tree.name in SITES):
        steps += python.start_steps(site, is_users=install is None)
    return tuple(steps)


def _installed(prepared: Prepared) -> tuple[set[Path], set[Path]]:
    """The programs that the launch names, and the trees of packages. None lies outside the install."""
    folder, place, install = prepared.install_folders()
    install = install.resolve()
    words = [Path(word) for word in prepared.command[:2]]
    named = (word for word in words if word.parent == folder or word.is_relative_to(place / BUNDLE_FOLDER))
    programs = {(install / word.relative_to(place)).resolve() for word in named}
    trees = {tree.resolve() for name in _TREES for tree in install.glob(name)}
    return (
        {one for one in programs if one.is_relative_to(install) and one.is_file()},
        {tree for tree in trees if tree.is_relative_to(install)},
    )


def _local(prepared: Prepared, own: Collection[Path]) -> tuple[set[Path], set[Path]]:
    """The same for a plain command, going by what its sandbox would be shown."""
    needs = CommandFiles(prepared.command, prepared.env, {})
    programs = {
        path
        for path in needs.installed
        if is_code(path)
        and not (INTERPRETER.fullmatch(path.name) or SHELL.fullmatch(path.name) or path.parent.name == ".bin")
    }
    sites = set() if "-S" in prepared.command[:2] else needs.site_packages
    sites = {site for site in sites if is_venv(site.parents[2])} or sites
    sites |= {root for root in map(_root, {*programs, *list(own)[:1]}) if root.name in SITES}
    modules = {path for path in needs.installed if path.name == "node_modules"}
    # Editable installs and workspaces. What merely lies beside a script in a shared folder is neither.
    linked = {path for path in needs.projects if not is_broad(path.parent) and path.name != "tests"}
    outermost = {one for one in modules if not modules.intersection(one.parents)}
    return programs, {*map(Path.resolve, sites), *outermost, *_apart_from([*own, *programs], linked)}


def _apart_from(files: Collection[Path], paths: set[Path]) -> set[Path]:
    return paths - {*files, *(folder for file in files for folder in file.parents)}


def _inventory(own: list[Path], programs: set[Path], trees: set[Path], scanner: Scanner) -> Code:
    files = {*own, *programs}
    roots = {str(_root(file)): file for file in sorted(files)}
    copies, found = defaultdict(set), defaultdict(list)
    for tree in sorted(trees):
        packages = scanner.packages(tree)
        for package, digest in zip(packages, package_digests(tree, packages), strict=True):
            sample = roots.get(package.root)
            is_own = sample and str(sample.relative_to(package.root)) in package.files
            if is_own and len(package.files) <= limits.OWN_FILES:  # With the data that it ships.
                files.update(Path(package.root, name) for name in package.files)
            else:
                copies[package.name].add(digest)
                found[package.name].append(package)
    named, paths = defaultdict(set), {}
    for name, file in _named(files, roots):
        named[name].add(file_digest(file))
        paths[name] = file
    return Code(Inventory(_merged(named), _merged(copies)), paths, dict(found))


def _named(files: Collection[Path], roots: Collection[str]) -> Iterator[tuple[str, Path]]:
    """Each by its path from the outermost root that holds it."""
    for file in files:
        root = next(folder for folder in reversed(file.parents) if str(folder) in roots)
        yield str(file.relative_to(root)), file


def _root(file: Path) -> Path:
    """The folder of a Node package, the one that a Python package is imported from, or the file's own."""
    if file.suffix in NODE_SUFFIXES or "node_modules" in file.parts:
        for folder in file.parents:
            if folder.match("node_modules/[!@]*") or folder.match("node_modules/@*/*"):
                return folder
        manifest = next(upwards(file.parent, "package.json"), file)
        return file.parent if is_broad(manifest.parent) else manifest.parent
    site = next((folder for folder in file.parents if folder.name in SITES), None)
    return site or next(folder for folder in file.parents if not (folder / "__init__.py").is_file())


def _merged(digests: dict[str, set[str]]) -> dict[str, str]:
    """One digest for each name, which may be that of several copies, or not be valid Unicode."""
    return {
        os.fsencode(name).decode(errors="backslashreplace"): digest_of(sorted(some))
        if len(some) > 1
        else min(some)
        for name, some in sorted(digests.items())
    }
