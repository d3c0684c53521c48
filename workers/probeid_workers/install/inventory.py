"""Which packages a tree holds, from its metadata alone. Nothing in it is run."""

import json
import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from probeid.launchers.packages import normalized
from probeid.limits import MESSAGE_BYTES
from probeid.model.values import JsonObject
from probeid_sandbox.discovery.host_files import is_venv


class TooMuchCodeError(Exception):
    """The code is beyond the limits of an inventory."""


def packages_around(command: Sequence[str]) -> dict[str, str]:
    """The packages of the virtual environment or `node_modules` that a plain command sits in."""
    program = shutil.which(command[0]) or command[0]
    for path in (Path(word) for word in (*command[1:2], program) if word.startswith("/")):
        try:
            if "node_modules" in path.parts:
                modules = Path(*path.parts[: path.parts.index("node_modules") + 1])
                return npm_versions(read_object(modules / ".package-lock.json"))
            if is_venv(path.parent.parent):
                found = path.parent.parent.glob("lib/*/site-packages/*-*.dist-info")
                pairs = (folder.stem.rpartition("-") for folder in sorted(found))
                return {normalized(name): version for name, _, version in pairs}
        except OSError:
            continue
    return {}


def read_object(path: Path) -> JsonObject:
    """Empty where the file is missing or is not what npm writes."""
    try:
        readable = path.is_file() and path.stat().st_size <= MESSAGE_BYTES
        value = json.loads(path.read_bytes()) if readable else None
    except (OSError, ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def locked_packages(lock: JsonObject) -> dict[str, JsonObject]:
    entries = lock.get("packages")
    return {
        path: entry
        for path, entry in (entries.items() if isinstance(entries, dict) else ())
        if "node_modules/" in path and isinstance(entry, dict) and "version" in entry
    }


def npm_versions(lock: JsonObject) -> dict[str, str]:
    """Several copies of one package read `1.2.0, 2.0.1`, oldest first."""
    versions = defaultdict(set)
    for path, entry in locked_packages(lock).items():
        if entry.get("inBundle"):  # Part of another package's archive, so fixed by that one's version.
            continue
        name, version = path.rpartition("node_modules/")[2], str(entry["version"])
        if str(entry.get("resolved")).startswith("git"):
            version = entry["resolved"]
        elif entry.get("name", name) != name:
            version = f"npm:{entry['name']}@{version}"
        versions[name].add(version)
    return {name: ", ".join(sorted(versions[name], key=_release_order)) for name in sorted(versions)}


def leaves_registry(lock: JsonObject) -> bool:
    """Whether a package was taken from git, or from a file or folder."""
    entries = lock.get("packages")
    return any(
        entry.get("link") or not str(entry.get("resolved", "http")).startswith("http")
        for entry in (entries.values() if isinstance(entries, dict) else ())
        if isinstance(entry, dict)
    )


def own_executable(manifest: JsonObject) -> str | None:
    """The one that `npx PACKAGE` runs: the only one, or the one named like the package."""
    name, programs = str(manifest.get("name", "")).rpartition("/")[2], manifest.get("bin")
    if not isinstance(programs, dict):
        return name if programs else None
    if len(set(map(str, programs.values()))) == 1:
        return str(next(iter(programs))).rpartition("/")[2]
    return name if name in programs else None


def script_of(manifest: JsonObject, name: str) -> str:
    scripts = manifest.get("scripts")
    script = scripts.get(name) if isinstance(scripts, dict) else None
    return script if isinstance(script, str) else ""


def _release_order(version: str) -> tuple[list[int], str]:
    return [int(number) for number in re.findall(r"\d{1,16}", version)[:3]], version
