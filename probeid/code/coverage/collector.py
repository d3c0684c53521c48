"""Merges the reports of any number of processes, and sums them up.

A report is lines of JSON, each an array that begins with its kind and a file's path:

    ["line", path, number]                              Python ran this line.
    ["imported", path, number]                          It had imported so far before the hook was loaded.
    ["start" | "blocks", path, [[function, ranges]]]    What Node ran as it started, or since its last report.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import PurePosixPath

import msgspec

from probeid import limits
from probeid.code.coverage import javascript, python
from probeid.code.coverage.source import Line, MeasuredFile, Source, UnmeasurableError
from probeid.model.coverage import CodeCoverage, CodePart

_TOOLING = re.compile(r"(scripts|docs?|benchmarks?)/.*|(.*/)?(\..*|.*\.config\.\w+|setup\.py|__main__\.py)")
_REPORT = msgspec.json.Decoder(tuple[str, str, int | list[tuple[str, list[javascript.Range]]]])


class Collector:
    """What has run of the server's own files, which are given by their paths in the sandbox."""

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self._sources = sources
        self._lines: defaultdict[str, set[int]] = defaultdict(set)
        self._imported: dict[str, int] = {}
        self._scripts: defaultdict[str, javascript.Script] = defaultdict(javascript.Script)

    def add(self, report: bytes) -> bool:
        """Whether it may hold code that had not run. A last line that is still being written is left."""
        is_new = False
        for kind, path, detail in map(_REPORT.decode, report.split(b"\n")[:-1]):
            if path not in self._sources:
                continue
            if not isinstance(detail, int):
                is_new |= self._scripts[path].add(detail, is_start=kind == "start")
            elif kind == "imported":
                self._imported[path] = detail
            else:
                is_new |= detail not in self._lines[path]
                self._lines[path].add(detail)
        return is_new

    def summary(self, *, at_least: bool) -> CodeCoverage:
        loaded = {*self._lines, *self._imported, *self._scripts}
        if not loaded:
            raise UnmeasurableError("the server did not report running any of its own files")
        files = [self._measure(path) for path in sorted({*loaded, *self._unloaded(loaded)})]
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
            at_least=at_least,
            after_start=any(file.is_bundle for file in files),
            with_dependencies=any(file.with_dependencies for file in files),
        )

    def _unloaded(self, loaded: set[str]) -> Iterator[str]:
        """Those that lie among the loaded files or are named by one. Others are tooling, or another build."""
        folders = {PurePosixPath(path).parent for path in loaded}
        text = "\n".join(self._sources[path].text for path in loaded)
        for path in self._sources.keys() - loaded:
            file = PurePosixPath(path)
            is_near = path.endswith(".py") or not folders.isdisjoint(file.parents)
            if not _TOOLING.fullmatch(self._sources[path].name) and (
                is_near or f"/{file.parent.name}/{file.name}" in text
            ):
                yield path

    def _measure(self, path: str) -> MeasuredFile:
        source = self._sources[path]
        if path.endswith(".py") or path in self._lines:
            return python.measure(source, self._lines.get(path, set()), self._imported.get(path, 0))
        return javascript.measure(source, self._scripts.get(path) or javascript.Script())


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
