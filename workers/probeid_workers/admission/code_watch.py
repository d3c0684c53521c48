"""Servers with the coverage hook loaded, which say what each call ran of their own code."""

import dataclasses
import json
import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from probeid import limits
from probeid.code.coverage.collector import Collector
from probeid.code.coverage.source import Branch, Source, UnmeasurableError
from probeid.code.literals.index import LiteralIndex
from probeid.model.calls import Observation
from probeid.model.launch import Target
from probeid.model.listing import Listing
from probeid_sandbox.hooks import Hook
from probeid_workers.hosts.interface import Controls
from probeid_workers.install.own_code import own_files
from probeid_workers.server import ObservedServer


class CodeWatch:
    """A server's own source, and what its processes ran of it as they started."""

    def __init__(self, target: Target) -> None:
        """Raises `UnmeasurableError` if there is no source."""
        sources = own_sources(target)
        self.collector = Collector(sources)
        self.literals = LiteralIndex(sources)
        self.at_start: set[Branch] = set()
        # Parts of Python lines, each to be reported as a step from the line -1, -2 and so on.
        self.line_parts: Sequence[tuple[str, int, int, int, int]] = ()
        self._lock = threading.Lock()

    def hook(self, branches: set[Branch]) -> Hook:
        """One that adds what it reports to `branches`."""

        def add(report: bytes) -> None:
            with self._lock:
                branches.update(self.collector.read(report))

        folders = sorted({str(PurePosixPath(path).parent) for path in self.collector.sources})
        return Hook("coverage", add, json.dumps([*folders, *self.line_parts]))


class WatchedServer(ObservedServer):
    """A server whose branches are reported. The hook may show in its answers, so none of them is stored."""

    def __init__(
        self, target: Target, fixture: bytes, secrets: Mapping[str, str], controls: Controls, watch: CodeWatch
    ) -> None:
        self._branches: set[Branch] = set()
        self._watch = watch
        hooks = (*controls.hooks, watch.hook(self._branches))
        super().__init__(target, fixture, secrets, dataclasses.replace(controls, hooks=hooks))

    def take_branches(self) -> frozenset[Branch]:
        """What has run since this was last asked, or since it started."""
        taken = frozenset(self._branches)
        self._branches.clear()
        return taken

    def _bring_up(self) -> tuple[Listing, Observation]:
        self._branches.clear()
        started = super()._bring_up()
        self._watch.at_start |= self.take_branches()
        return started


def own_sources(target: Target) -> dict[str, Source]:
    if target.launch.url:
        raise UnmeasurableError("a remote server's code cannot be seen")
    if target.sandbox == "none":
        raise UnmeasurableError("the collector needs a sandbox")
    files = own_files(target)
    if not files:
        raise UnmeasurableError("it has no Python or JavaScript source to read, as in a binary or an image")
    root = _package_root(Path(os.path.commonpath([file.parent for file in files.values()])))
    return {
        path: Source(str(file.relative_to(root)), _text(file), _text(file.with_name(f"{file.name}.map")))
        for path, file in files.items()
    }


def _package_root(folder: Path) -> Path:
    while (folder / "__init__.py").is_file() and folder != folder.parent:
        folder = folder.parent
    return next((one for one in (folder, *folder.parents[:2]) if (one / "package.json").is_file()), folder)


def _text(file: Path) -> str:
    """Line ends stay as they are, since Node reports offsets."""
    is_plain = file.is_file() and not file.is_symlink() and file.stat().st_size <= limits.OWN_FILE_BYTES
    return file.read_bytes().decode("utf-8-sig", "replace") if is_plain else ""
