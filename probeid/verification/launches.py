"""How a candidate's launch differs from the signed one, and which of the differences refuse it."""

import re
import shlex
from collections.abc import Callable, Collection, Iterator
from pathlib import PurePosixPath

from msgspec.structs import replace

from probeid.launchers.settings import Setting, drops_tls, risky_settings, script_of
from probeid.model.difference import Change, Difference
from probeid.model.launch import Launch
from probeid.model.report import Evidence


def launch_differences(admitted: Launch, found: Launch) -> list[str]:
    """Variables and headers are only named: what is plain in one launch may be a secret of the other."""
    before, now = (launch.url or shlex.join(launch.command) for launch in (admitted, found))
    differences = [f"it is `{now}`, and was `{before}`"] if before != now else []
    old, new = _parts(admitted), _parts(found)
    for noun in old:
        changes = {
            "adds": new[noun].keys() - old[noun].keys(),
            "changes": {name for name in old[noun].keys() & new[noun] if old[noun][name] != new[noun][name]},
            "drops": old[noun].keys() - new[noun].keys(),
        }
        differences += [
            f"it {verb} the {noun}{'s' * (len(names) > 1)} {', '.join(sorted(names))}"
            for verb, names in changes.items()
            if names
        ]
    return differences


def launch_evidence(
    admitted: Launch, found: Launch, own_folders: Collection[str], redact: Callable[[str], str]
) -> Evidence | None:
    """`own_folders` hold the module that `python -m` starts, so they are the server and not other code."""
    if drops_tls(admitted.url, found.url):
        changed = Difference(("url",), "changed", redact(admitted.url or ""), redact(found.url or ""))
        return Evidence(kind="launch", summary="launch changed: its URL drops TLS", differences=(changed,))
    moves = list(project_moves(admitted, found))
    signed = {
        (one.variable, f"{one.meaning}/".replace(old, new)[:-1])
        for one in risky_settings(admitted.command, admitted.env)
        for old, new in (("", ""), *moves)
    }
    signed |= {("PYTHONPATH", folder.rstrip("/")) for folder in own_folders}
    added = [
        one for one in risky_settings(found.command, found.env) if (one.variable, one.meaning) not in signed
    ]
    added += [
        Setting(name, value, "weakens TLS")
        for name, value in found.env.items()
        if drops_tls(admitted.env.get(name), value)
    ]
    if not added:
        return None
    differences = [
        Difference(("command",), "added", None, redact(one.value)) for one in added if not one.variable
    ]
    for name in dict.fromkeys(one.variable for one in added if one.variable):
        before = redact(admitted.env[name]) if name in admitted.env else None
        change: Change = "added" if before is None else "changed"
        differences.append(Difference(("env", name), change, before, redact(found.env[name])))
    effects = dict.fromkeys(f"{one.variable or one.value.partition('=')[0]} {one.effect}" for one in added)
    return Evidence(
        kind="launch", summary=redact(f"launch changed: {', '.join(effects)}"), differences=tuple(differences)
    )


def moved_data(admitted: Launch, found: Launch) -> dict[str, str]:
    """For each data path that has another in its place in the admitted launch, that one.

    The fixture stands in for both, so a server can be shown it where its bank's entries expect it.
    """
    before, now = _data_in_order(admitted), _data_in_order(found)
    if [admitted.data_paths[path] for path in before] != [found.data_paths[path] for path in now]:
        return {}
    return {path: old for path, old in zip(now, before, strict=True) if path not in before and old not in now}


def with_data_as_in(found: Launch, admitted: Launch) -> Launch:
    """The admitted launch with the other's data paths, if that makes their commands the same."""
    paths = {old: path for path, old in moved_data(admitted, found).items()}
    moved = re.compile("|".join(map(re.escape, sorted(paths, key=len, reverse=True))) or "(?!)")
    command = tuple(moved.sub(lambda old: paths[old[0]], word) for word in admitted.command)
    data_paths = {paths.get(path, path): kind for path, kind in admitted.data_paths.items()}
    return replace(admitted, command=command, data_paths=data_paths) if command == found.command else admitted


def _data_in_order(launch: Launch) -> list[str]:
    words = " ".join((*launch.command, *(launch.env[name] for name in sorted(launch.env))))
    named = {path: re.search(rf"{re.escape(path)}(?![\w/.-])", words) for path in launch.data_paths}
    return [path for _, path in sorted((found.start(), path) for path, found in named.items() if found)]


def _parts(launch: Launch) -> dict[str, dict[str, str]]:
    switches = {"--network": launch.network, "--allow-scripts": launch.allow_scripts, "--oauth": launch.oauth}
    permissions = [flag for flag, is_on in switches.items() if is_on]
    permissions += [f"--allow-tool={tool}" for tool in launch.allowed_tools]
    return {
        "variable": launch.env,
        "header": launch.headers,
        "mount": dict.fromkeys(launch.mounts, ""),
        "data path": dict(launch.data_paths),
        "permission": dict.fromkeys(permissions, ""),
    }


def project_moves(admitted: Launch, found: Launch) -> Iterator[tuple[str, str]]:
    """Where the project was and is, going by its script. A checkout in another place adds nothing."""
    old, new = (PurePosixPath(script_of(one.command)).parent for one in (admitted, found))
    while old != new and old.name and new.name:
        yield f"{old}/", f"{new}/"
        if old.name != new.name:
            return
        old, new = old.parent, new.parent
