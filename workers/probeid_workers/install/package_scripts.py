"""`npm start` or a wrapper script is stored as its command, with a stamp that says where that came from."""

import json
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from probeid.errors import UsageError
from probeid.limits import MESSAGE_BYTES
from probeid.model.launch import Launch
from probeid_sandbox.discovery.host_files import head_of
from probeid_workers.install.cache import key_of
from probeid_workers.install.inventory import read_object, script_of

STAMP = "PROBEID_SCRIPTS"
WRAPPER = ""  # In place of a script's name, where the whole file is the script.


def stamp(scripts: Sequence[tuple[Path, str]]) -> str:
    """For each `package.json` and name that led to the command. A script's text may hold a credential."""
    return json.dumps([[str(file), name, _digest(file, name)] for file, name in scripts])


def wrapper_files(launch: Launch) -> list[Path]:
    """They are read on the host, and not shown to the server: they may hold others' credentials."""
    return [file for file, name, _ in _stamped(launch) if name == WRAPPER]


def _stamped(launch: Launch) -> list[tuple[Path, str, str]]:
    try:
        return [
            (Path(file), str(name), digest) for file, name, digest in json.loads(launch.env.get(STAMP, "[]"))
        ]
    except (ValueError, TypeError, RecursionError):
        raise UsageError(f"The variable {STAMP} is ProbeID's own: remove it from the launch.") from None


def unstamped(launch: Launch) -> Launch:
    """The launch with the variables that npm gives a script. Raises if a script now says something else."""
    if STAMP not in launch.env:
        return launch
    env, given = {name: value for name, value in launch.env.items() if name != STAMP}, {}
    for file, name, digest in _stamped(launch):
        # A worker has agreed to the mounts and the wrappers, and to nothing else.
        may_read = not launch.untrusted if name == WRAPPER else str(file) in launch.mounts
        if not may_read or _digest(file, name) != digest:
            script = f"`{name}` in {file}" if name else file
            raise UsageError(f"The script {script} has changed: give the launch again, after `--`.")
        if name == WRAPPER:
            continue
        manifest = read_object(file)
        given = {f"npm_package_{key}": str(manifest[key]) for key in ("name", "version") if key in manifest}
        given["npm_lifecycle_event"] = name
    return replace(launch, env=given | env)


def _digest(file: Path, name: str) -> str:
    if name == WRAPPER:
        return key_of(head_of(file, MESSAGE_BYTES).hex() if file.is_file() else None)[:16]
    manifest = read_object(file)
    return key_of(script_of(manifest, name), script_of(manifest, f"pre{name}"))[:16]
