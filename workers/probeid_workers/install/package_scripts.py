"""`npm start` is stored as its script's command, with a stamp that says where that came from."""

import json
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from probeid.errors import UsageError
from probeid.model.launch import Launch
from probeid.model.values import JsonObject
from probeid_workers.install.cache import key_of
from probeid_workers.install.inventory import read_object, script_of

STAMP = "PROBEID_SCRIPTS"


def stamp(scripts: Sequence[tuple[Path, str]]) -> str:
    """For each `package.json` and name that led to the command. A script's text may hold a credential."""
    return json.dumps([[str(file), name, _digest(read_object(file), name)] for file, name in scripts])


def unstamped(launch: Launch) -> Launch:
    """The launch with the variables that npm gives a script. Raises if a script now says something else."""
    if STAMP not in launch.env:
        return launch
    env, given = dict(launch.env), {}
    try:
        scripts = [(Path(file), str(name), digest) for file, name, digest in json.loads(env.pop(STAMP))]
    except (ValueError, TypeError, RecursionError):
        raise UsageError(f"The variable {STAMP} is ProbeID's own: remove it from the launch.") from None
    for file, name, digest in scripts:
        # A worker has agreed to show the mounts, and nothing else.
        manifest = read_object(file) if str(file) in launch.mounts else {}
        if _digest(manifest, name) != digest:
            raise UsageError(f"The script `{name}` in {file} has changed: give the launch again, after `--`.")
        given = {f"npm_package_{key}": str(manifest[key]) for key in ("name", "version") if key in manifest}
        given["npm_lifecycle_event"] = name
    return replace(launch, env=given | env)


def _digest(manifest: JsonObject, name: str) -> str:
    return key_of(script_of(manifest, name), script_of(manifest, f"pre{name}"))[:16]
