"""Reads the code of both versions, and says what changed in it. Nothing is run."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from probeid import limits
from probeid.code.changes.difference import Change, changes_between
from probeid.code.coverage.source import UnmeasurableError
from probeid.code.inventory import Inventory, compare_code, compare_install_code
from probeid.errors import CodeGoneError
from probeid.model.comparison import ChangedCode, ChangedPackage, Version
from probeid.model.launch import Target
from probeid_sandbox.discovery.host_files import is_broad
from probeid_workers.admission.code_watch import CodeWatch
from probeid_workers.comparison.dependencies import changed_packages, install_scripts
from probeid_workers.comparison.other_files import changed_files, names_folder
from probeid_workers.install.digests.take import Code, find_code
from probeid_workers.install.own_code import own_files

_UNLISTED_FOLDER = re.compile(r"\.git|node_modules|__pycache__|\.?venv")


@dataclass
class ChangedServer:
    """What differs between two versions' code, and how each is watched, where it can be."""

    changes: list[Change] = field(default_factory=list)
    packages: list[ChangedPackage] = field(default_factory=list)
    watches: dict[Version, CodeWatch] = field(default_factory=dict)
    unmeasured: str = ""


def check_admitted(old: Target, admitted: Inventory) -> None:
    """Else an update that was made in place would be compared with itself."""
    code = find_code(old)
    report = compare_code(admitted, code.inventory if code else None)
    if report.state != "same":
        raise CodeGoneError(
            f"The admitted version of {old.name} is no longer there to compare with. {report.summary} "
            "Tell `probeid compare` where it is, with --from git:REVISION or --from 'COMMAND'."
        )


def read_changes(old: Target, new: Target) -> ChangedServer:
    before, after = find_code(old), find_code(new)
    if before is None or after is None:
        return ChangedServer(unmeasured="its files could not be found or read")
    found = ChangedServer(packages=list(changed_packages(before, after)))
    mounted = before.inventory.mounted
    names = [name for name, digest in after.inventory.mounted.items() if mounted.get(name, digest) != digest]
    try:
        found.watches = {"old": CodeWatch(old), "new": CodeWatch(new)}
    except UnmeasurableError as error:
        own = [(one.inventory.files, one.inventory.image) for one in (before, after)]
        found.unmeasured = "" if own[0] == own[1] and not names else str(error)
        return found
    sources = [found.watches[version].collector.sources for version in ("old", "new")]
    found.changes, bundled = _apart_from_bundled(changes_between(*sources), found.watches)
    found.packages += bundled
    source = "\n".join(one.text for one in sources[1].values())
    old_files, new_files = _other_files(old, before, source), _other_files(new, after, source)
    found.changes += [
        Change(ChangedCode(name, text=text[: limits.CHANGE_CHARACTERS], capabilities=("install script",)))
        for name, text in _new_install_code(before.inventory, after.inventory, old_files, new_files)
    ]
    names += changed_files(old_files, new_files, source)
    found.changes += [
        Change(ChangedCode(name, text="(a file whose use cannot be followed)")) for name in names
    ]
    return found


def _new_install_code(
    before: Inventory, after: Inventory, old_files: Mapping[str, Path], new_files: Mapping[str, Path]
) -> Iterator[tuple[str, str]]:
    """Where each piece is, and what. An inventory has them all, but for a local project's own scripts."""
    local = ((name, path) for name, path in new_files.items() if "node_modules" not in path.parts)
    for script in sorted(install_scripts(local) - install_scripts(old_files.items())):
        yield "package.json", script
    commands = {(step.package, step.trigger): step.command for step in after.install_code or ()}
    for one in compare_install_code(before, after):
        changed = {difference.path[:2] for difference in one.differences}
        yield "(install)", ": ".join([one.summary, *(text for at, text in commands.items() if at in changed)])


def _apart_from_bundled(
    changes: list[Change], watches: Mapping[Version, CodeWatch]
) -> tuple[list[Change], list[ChangedPackage]]:
    """The server's own changes, placed by its source map, and the dependencies that changed in its bundle.

    An update could pass its own code off as a dependency's, so the old version must have bundled that too.
    """
    collector = watches["old"].collector
    own: list[Change] = []
    by_package = defaultdict(list)
    origins = {}
    for change in changes:
        if change.place and not change.place.lines:
            origins[change] = (
                watches[change.shown.version].collector.script(change.path).origin(change.place.offset)
            )
    scripts = (collector.script(path) for path in collector.sources if not path.endswith(".py"))
    is_bundled = any(origin and origin.is_dependency for origin in origins.values())
    known = (
        {_package(one.module) for script in scripts for one in script.origins if one.is_dependency}
        if is_bundled
        else ()
    )
    for change in changes:
        origin = origins.get(change)
        if origin and origin.is_dependency and _package(origin.module) in known:
            by_package[_package(origin.module)].append(change.shown)
        elif origin and origin.line:
            own.append(change.shown_as(file=origin.module, line=origin.line, last_line=origin.line))
        else:
            own.append(change)
    packages = [
        ChangedPackage(
            name,
            len({one.file for one in shown}),
            tuple(sorted({each for one in shown if one.version == "new" for each in one.capabilities})),
        )
        for name, shown in by_package.items()
    ]
    return own, packages


def _package(module: str) -> str:
    parts = module.rpartition("node_modules/")[2].split("/")
    return "/".join(parts[: 1 + parts[0].startswith("@")]) or "(the bundler's own code)"


def _other_files(target: Target, code: Code, text: str) -> dict[str, Path]:
    """The files of its package that are not read as source: data, binaries and vendored code."""
    source = set(own_files(target).values())
    files = dict(code.files)
    for name, path in code.files.items():
        root, top = path.parents[len(Path(name).parts) - 1], Path(name).parts[0]
        folder = root if (root / "package.json").is_file() else root / top
        if path in source and (folder == root or (folder / "__init__.py").is_file()) and not is_broad(folder):
            inner = islice(_walk(folder, target.stores, text), limits.OWN_FOLDER_ENTRIES)
            files |= {str(one.relative_to(root)): one for one in inner}
            break
    return {name: path for name, path in files.items() if path not in source}


def _walk(top: Path, hidden: tuple[str, ...], source: str) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        folders[:] = [
            one
            for one in folders
            if not _UNLISTED_FOLDER.fullmatch(one)
            and f"{folder}/{one}" not in hidden
            and (not one.startswith(".") or names_folder(one, source))
        ]
        yield from (
            path for name in names if (path := Path(folder, name)).is_file() and not path.is_symlink()
        )
