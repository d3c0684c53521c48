"""Finds the folders around a server's own code, where it may write, and notes what it keeps there."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from probeid import limits
from probeid.bank import codec
from probeid.bank.model import Recording
from probeid.model.calls import CODE, Observation
from probeid.model.launch import Target, Watch
from probeid_sandbox.discovery.code_files import INTERPRETER
from probeid_sandbox.discovery.host_files import NODE_SUFFIXES, SCRIPT_SUFFIXES, is_broad, is_code, is_system
from probeid_sandbox.interface import Layer
from probeid_workers.install import Prepared, prepare
from probeid_workers.install.inventory import read_object
from probeid_workers.install.own_code import own_files

_SOURCE_SUFFIXES = {*SCRIPT_SUFFIXES, ".jsx", ".tsx", ".pyc", ".pth", ".so", ".node", ".wasm"}


@dataclass(frozen=True)
class _Folders:
    """On the host: the folder of the code that starts, and the package or project that holds it."""

    start: Path
    root: Path


def code_layer(target: Target, prepared: Prepared) -> Layer | None:
    found = _find(target, prepared) if target.watch.writable_code and target.sandbox != "none" else None
    if found is None:
        return None
    places = {os.path.realpath(folder): place for place, folder in prepared.binds.items()}
    start, root = (str(_moved(path, places)) for path in (found.start, found.root))
    # Real use never touches an install, so whatever lies in one was shipped.
    state_files = () if prepared.binds else target.watch.state_files
    hidden = (path for path in state_files if _is_data(_on_host(path, found)))
    return Layer(start, root, CODE, frozenset(hidden), frozenset(target.watch.written_folders))


def with_state_files(recording: Recording, target: Target) -> Recording:
    """Notes where the server wrote beside its code, and the data that its calls created in a local project.

    Real use creates that data too, which is no drift. What a start writes may be settings, so it stays.
    """
    at_start = _written(recording.startups)
    by_calls = _written(step.expected for entry in recording.entries for step in entry.steps)
    target = replace(target, packages=recording.listing.packages)
    if not (at_start or by_calls) or (found := _find(target, prepared := prepare(target))) is None:
        return recording
    watch, used = recording.watch, set() if prepared.binds else by_calls
    new = {path for path in used if not (_is_source(path) or os.path.lexists(_on_host(path, found)))}
    state_files = new.union(watch.state_files) - at_start
    folders = {path.rpartition("/")[0] for path in at_start | by_calls}.union(watch.written_folders) - {CODE}
    watch = replace(watch, state_files=_capped(state_files), written_folders=_capped(folders))
    changed = sorted(path.removeprefix(f"{CODE}/") for path in used - state_files)
    note = (
        f"It changes {', '.join(changed[:3])} beside its code. If your own use changes that too, "
        "its answers may drift: move your copy aside before you admit or verify it."
    )
    return replace(recording, watch=watch, notes=(*recording.notes, *[note] * bool(changed)))


def _written(seen: Iterable[Observation]) -> set[str]:
    return {path for one in seen for path in one.files if path.startswith(f"{CODE}/")}


def _capped(paths: set[str]) -> tuple[str, ...]:
    return tuple(sorted(paths)[: limits.CHANGED_FILES])


def _on_host(path: str, found: _Folders) -> Path:
    return found.root / path.removeprefix(f"{CODE}/")


def _is_source(path: str) -> bool:
    return PurePosixPath(path).suffix in _SOURCE_SUFFIXES


def _is_data(file: Path) -> bool:
    """A plain file: no folder, symlink, source or program that was shipped under the name of one."""
    is_plain = os.path.isfile(file) and file.resolve() == file  # noqa: PTH113 - pathlib raises if forbidden.
    return is_plain and not _is_source(file.name) and not is_code(file)


def _find(target: Target, prepared: Prepared) -> _Folders | None:
    if prepared.image:
        return None
    words = (_moved(Path(word), prepared.binds) for word in prepared.command if word.startswith("/"))
    named = tuple(Path(os.path.realpath(word)) for word in words if is_code(word))
    others = [file for file in named if not is_system(file) and not INTERPRETER.fullmatch(file.name)]
    if prepared.install or others:
        key = replace(target, upstream=None, watch=Watch(), generation=None)  # These change as it runs.
        written = tuple((status.st_ctime_ns, status.st_size) for status in map(Path.stat, others))
        found = _remembered_start(codec.encode(key), named, (prepared.install, written))
    else:  # As for `python -m`: no one file would show that the module has moved.
        found = _own_start(target, named)
    if found:
        start, is_node = found
        return _Folders(start, _node_root(start) if is_node else _python_root(start))
    # A wrapper script, or a compiled program.
    return _Folders(others[0].parent, others[0].parent) if others and not target.launch.untrusted else None


def _own_start(target: Target, named: tuple[Path, ...]) -> tuple[Path, bool] | None:
    """The folder of the source that starts, and whether that runs on Node."""
    if not (own := list(own_files(target).values())):
        return None
    first = next((file for file in named if file in own), None)
    start = first.parent if first else Path(os.path.commonpath([file.parent for file in own]))
    return start, any(file.suffix in NODE_SUFFIXES for file in own) or "node_modules" in start.parts


@lru_cache
def _remembered_start(target: bytes, named: tuple[Path, ...], _version: object) -> tuple[Path, bool] | None:
    """Each sandbox asks, and the search is slow. It is made anew for another install or an edited script."""
    return _own_start(codec.decode(target, Target), named)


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
