"""Reads the coverage hooks' reports as branches, and sums branches up.

A report is lines of JSON, each an array that begins with its kind and a file's path:

    ["line", path, number, previous]                    Python ran this line, after that one.
    ["imported", path, number]                          It had imported so far before the hook was loaded.
    ["start" | "blocks", path, [[function, ranges]]]    What Node ran as it started, or since its last report.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import PurePosixPath

import msgspec

from probeid import limits
from probeid.code.coverage import javascript, python
from probeid.code.coverage.source import Branch, Line, MeasuredFile, Source, UnmeasurableError
from probeid.model.coverage import CodeCoverage, CodePart

_TOOLING = re.compile(r"(scripts|docs?|benchmarks?)/.*|(.*/)?(\..*|.*\.config\.\w+|setup\.py|__main__\.py)")
_CACHED_REPORT_BYTES = 32 * limits.MIB


class _Report(msgspec.Struct, array_like=True):
    kind: str
    path: str
    detail: int | list[tuple[str, list[javascript.Range]]]
    previous: int = 0


_DECODER = msgspec.json.Decoder(_Report)


class Collector:
    """Reads reports on the server's own files, which are given by their paths in the sandbox."""

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self.sources = sources
        self.imported: dict[str, int] = {}
        self._scripts: dict[str, javascript.Script] = {}
        self._known: dict[bytes, tuple[Branch, ...]] = {}  # Most calls report the same lines again.
        self._known_bytes = 0

    def read(self, report: bytes) -> set[Branch]:
        """A line that is damaged, or still being written, is left."""
        return {branch for line in report.split(b"\n")[:-1] for branch in self._branches(line)}

    def _branches(self, line: bytes) -> tuple[Branch, ...]:
        if (branches := self._known.get(line)) is None:
            try:
                branches = tuple(self._parse(_DECODER.decode(line)))
            except msgspec.DecodeError:
                branches = ()
            if self._known_bytes < _CACHED_REPORT_BYTES:
                self._known[line] = branches
                self._known_bytes += len(line)
        return branches

    def _parse(self, report: _Report) -> Iterator[Branch]:
        path, detail = report.path, report.detail
        if path not in self.sources:
            return
        if not isinstance(detail, int):
            for start, end, count in self.script(path).add(detail, is_start=report.kind == "start"):
                yield Branch(path, start, end, min(count, 2))
        elif report.kind == "imported":
            self.imported[path] = detail
        else:
            yield Branch(path, detail, detail, report.previous)

    def script(self, path: str) -> javascript.Script:
        if path not in self._scripts:
            self._scripts[path] = javascript.Script(self.sources[path])
        return self._scripts[path]

    def is_compiled(self, path: str) -> bool:
        """Whether Node ran another text than the file's, so that its offsets say nothing."""
        return path in self._scripts and self._scripts[path].is_compiled

    def summary(self, branches: Iterable[Branch]) -> CodeCoverage:
        by_file = defaultdict(list)
        for branch in branches:
            by_file[branch.path].append(branch)
        loaded = {*by_file, *self.imported, *(path for path, one in self._scripts.items() if one.length)}
        if not loaded:
            raise UnmeasurableError("the server did not report running any of its own files")
        files = [self._measure(path, by_file[path]) for path in sorted({*loaded, *self._unloaded(loaded)})]
        lines = [line for file in files for line in file.lines]
        if not lines:
            raise UnmeasurableError("its bundle has no code besides start-up and dependencies")
        run = sum(line.has_run for line in lines)
        parts = sorted(_parts_not_run(lines), key=lambda part: -part.size)
        return CodeCoverage(
            share=run / len(lines),
            run=run,
            total=len(lines),
            unit="statements" if any(line.column for line in lines) else "lines",
            not_run=tuple(parts[: limits.PARTS_NOT_RUN]),
            after_start=any(file.is_bundle for file in files),
            with_dependencies=any(file.with_dependencies for file in files),
        )

    def _unloaded(self, loaded: set[str]) -> Iterator[str]:
        """Those that lie among the loaded files or are named by one. Others are tooling, or another build."""
        folders = {PurePosixPath(path).parent for path in loaded}
        stems = {PurePosixPath(path).with_suffix("") for path in loaded}
        text = "\n".join(self.sources[path].text for path in loaded)
        for path in self.sources.keys() - loaded:
            file = PurePosixPath(path)
            if file.with_suffix("") in stems:  # As index.cjs beside index.js.
                continue
            is_near = path.endswith(".py") or not folders.isdisjoint(file.parents)
            if not _TOOLING.fullmatch(self.sources[path].name) and (
                is_near or f"/{file.parent.name}/{file.name}" in text
            ):
                yield path

    def _measure(self, path: str, branches: list[Branch]) -> MeasuredFile:
        if path.endswith(".py") or any(branch.is_line for branch in branches):
            lines = {branch.start for branch in branches}
            return python.measure(self.sources[path], lines, self.imported.get(path, 0))
        return javascript.measure(self.script(path), [(branch.start, branch.end) for branch in branches])


def _parts_not_run(lines: list[Line]) -> Iterator[CodePart]:
    """Neighbours in one function make a part, and so does a whole file of which nothing ran."""
    entered = {line.file for line in lines if line.has_run}

    def part_of(line: Line) -> tuple[bool, str, str]:
        return line.has_run, line.file, line.function if line.file in entered or line.column else ""

    for (has_run, file, function), group in groupby(lines, part_of):
        if not has_run:
            part = sorted(group, key=lambda line: line.number)
            first, last = part[0], part[-1]
            yield CodePart(_shown(file), first.number, last.number, len(part), _shown(function), first.column)


def _shown(name: str) -> str:
    return "".join(one if one.isprintable() else "?" for one in name[-limits.SHOWN_NAME_CHARACTERS :])
