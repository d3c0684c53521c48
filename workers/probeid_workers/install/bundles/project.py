"""The Python project in a bundle that `uv run` starts. Building it would run its code, so it is only read."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from probeid.errors import InstallError
from probeid.launchers.packages import normalized, requirement
from probeid_workers.install.bundles.archive import Archive

_ENTRY_POINT = re.compile(r"\s*([\w.]+)\s*:\s*((\w+)[\w.]*)\s*")


class _Table(Struct, rename="kebab"):
    name: str = ""
    version: str = "0"
    requires_python: str = ""
    dependencies: list[str] = []
    optional_dependencies: dict[str, list[str]] = {}
    scripts: dict[str, str] = {}


class _Files(Struct):
    project: _Table = msgspec.field(default_factory=_Table)  # Of pyproject.toml.
    package: list[dict[str, object]] = []  # Of uv.lock.


@dataclass(frozen=True)
class Project:
    """What a `pyproject.toml` and its lock file declare."""

    table: _Table
    locked: tuple[str, ...]

    def write_metadata(self, environment: Path) -> None:
        """What installing it would add: its programs, and the version that a server often looks up."""
        for name, target in self.table.scripts.items():
            if re.fullmatch(r"\w[\w.-]*", name) and (found := _ENTRY_POINT.fullmatch(target)):
                text = f"#!python\nimport sys\nfrom {found[1]} import {found[3]}\nsys.exit({found[2]}())\n"
                (environment / "bin" / name).unlink(missing_ok=True)  # It may be a link out of the install.
                (environment / "bin" / name).write_text(text)
        name, version = re.sub(r"\W+", "_", self.table.name), re.sub(r"[^\w.+]", "", self.table.version)
        for site in environment.glob("lib/*/site-packages") if name else ():
            record = site / f"{name}-{version}.dist-info"
            if site.resolve().is_relative_to(environment.resolve()) and not any(site.glob(f"{name}-*")):
                record.mkdir()
                (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")


def read_project(archive: Archive, folder: str) -> Project:
    """`folder` is its place in the bundle."""
    table, lock = (_read(archive, str(Path(folder, name))) for name in ("pyproject.toml", "uv.lock"))
    versions: dict[str, list[object]] = {}
    for one in lock.package:
        if isinstance(source := one.get("source"), dict) and "registry" in source:
            versions.setdefault(normalized(str(one.get("name"))), []).append(one.get("version"))
    # Several versions of one package are for several versions of Python, and the resolver picks again.
    locked = (requirement(f"{name}=={found[0]}") for name, found in versions.items() if len(found) == 1)
    return Project(table.project, tuple(map(str, locked)))


def _read(archive: Archive, name: str) -> _Files:
    try:
        text = archive.read(name).decode("utf-8-sig") if name in archive.members else ""
        return msgspec.convert(tomllib.loads(text), _Files)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InstallError(f"The bundle's {name} is malformed: {error}.") from None
