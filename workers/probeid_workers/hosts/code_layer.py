"""Finds the folders around a server's own code, where it may write, and notes what it keeps there."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from probeid import limits
from probeid.bank.model import Recording
from probeid.model.launch import Target
from probeid_sandbox.discovery.code_files import INTERPRETER
from probeid_sandbox.discovery.host_files import NODE_SUFFIXES, is_broad, is_code, is_system
from probeid_sandbox.interface import CODE, Layer
from probeid_workers.install import Prepared, prepare
from probeid_workers.install.inventory import read_object
from probeid_workers.install.own_code import own_files


@dataclass(frozen=True)
class _Folders:
    """On the host: the folder of the code that starts, and the package or project that holds it."""

    start: Path
    root: Path


def code_layer(target: Target, prepared: Prepared) -> Layer | None:
    found = _find(target, prepared) if target.watch.writable_code else None
    if found is None:
        return None
    places = {os.path.realpath(folder): place for place, folder in prepared.binds.items()}
    start, root = (str(_moved(path, places)) for path in (found.start, found.root))
    return Layer(start, root, frozenset(target.watch.state_files))


def with_state_files(recording: Recording, target: Target) -> Recording:
    """Names the files that the server made beside its code. Real use makes them too, and that is no drift."""
    seen = [*recording.startups, *(step.expected for entry in recording.entries for step in entry.steps)]
    written = {PurePosixPath(path) for one in seen for path in one.files if path.startswith(f"{CODE}/")}
    target = replace(target, packages=recording.listing.packages)
    if not written or (found := _find(target, prepare(target))) is None:
        return recording
    made, changed = set(recording.watch.state_files), set()
    for path in (one.relative_to(CODE) for one in written):
        steps = (*reversed(path.parents), path)
        new = (one for one in steps if f"{CODE}/{one}" in made or not os.path.lexists(found.root / one))
        if outermost := next(new, None):
            made.add(f"{CODE}/{outermost}")
        else:
            changed.add(str(path))
    note = (
        f"It changes {', '.join(sorted(changed)[:3])} beside its code. If your own use changes that too, "
        "its answers may drift: move your copy aside, and admit it again."
    )
    watch = replace(recording.watch, state_files=tuple(sorted(made)[: limits.CHANGED_FILES]))
    return replace(recording, watch=watch, notes=(*recording.notes, *[note] * bool(changed)))


def _find(target: Target, prepared: Prepared) -> _Folders | None:
    if prepared.image:
        return None
    own = list(own_files(target).values())
    words = (_moved(Path(word), prepared.binds) for word in prepared.command if word.startswith("/"))
    named = [Path(os.path.realpath(word)) for word in words if is_code(word)]
    if own:
        first = next((file for file in named if file in own), None)
        start = first.parent if first else Path(os.path.commonpath([file.parent for file in own]))
        is_node = any(file.suffix in NODE_SUFFIXES for file in own) or "node_modules" in start.parts
        return _Folders(start, _node_root(start) if is_node else _python_root(start))
    # A wrapper script, or a compiled program.
    others = [file for file in named if not is_system(file) and not INTERPRETER.fullmatch(file.name)]
    return _Folders(others[0].parent, others[0].parent) if others and not target.launch.untrusted else None


def _node_root(start: Path) -> Path:
    for folder in (start, *start.parents):
        if folder.name == "node_modules" or is_broad(folder):
            break
        manifest = folder / "package.json"
        if manifest.is_file() and read_object(manifest).keys() - {"type"}:
            return folder
    return start


def _python_root(start: Path) -> Path:
    """Code that climbs from `src/package` to its project climbs as far from `site-packages/package`."""
    site = next((up for up in (start, *start.parents) if up.match("*-packages")), None)
    top = site or next(up for up in (start, *start.parents) if not (up / "__init__.py").is_file())
    return top.parent if site or (top != start and top.name == "src") else top


def _moved(path: Path, places: dict[str, str]) -> Path:
    old = next(filter(path.is_relative_to, places), None)
    return Path(places[old]) / path.relative_to(old) if old else path
