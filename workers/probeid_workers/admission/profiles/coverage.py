"""The last pass of an admission: the finished entries, run once more to see what code they reach."""

import json
import os
import threading
import time
from collections import Counter, deque
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from probeid import limits
from probeid.code.coverage.collector import Collector
from probeid.code.coverage.source import Source, UnmeasurableError
from probeid.errors import StartError
from probeid.learning.recorded import RecordedEntry, Replay
from probeid.model.coverage import CodeCoverage
from probeid.model.launch import Target
from probeid_sandbox.hooks import Hook
from probeid_workers.admission.pool import ServerPool
from probeid_workers.install.own_code import own_files
from probeid_workers.server import ObservedServer


def measure_coverage(pool: ServerPool, records: Collection[RecordedEntry], spent: float) -> CodeCoverage:
    """`spent` is the seconds that the admission has taken. Raises only if the admission was stopped."""
    try:
        seconds = max(limits.COVERAGE_SHARE * spent - pool.start_seconds, limits.COVERAGE_LEAST_SECONDS)
        return _Pass(pool, records, seconds).measure()
    except Exception as error:  # The bank is sound without it.
        if pool.is_closed:
            raise
        return CodeCoverage(reason=_reason(error))


def _reason(error: Exception) -> str:
    if isinstance(error, UnmeasurableError):
        return str(error)[: limits.SHOWN_SENTENCE_CHARACTERS]
    if isinstance(error, StartError):
        return "the server does not start with the collector loaded"
    return f"the collector failed ({type(error).__name__})"


class _Pass:
    def __init__(self, pool: ServerPool, records: Collection[RecordedEntry], seconds: float) -> None:
        self._pool = pool
        self._seconds = seconds
        self._waiting = deque(_in_turns(records))
        self._is_partial = False
        self._sources = _sources(pool.target)
        if not records:
            raise UnmeasurableError("the bank has no entries")
        self._collector = Collector(self._sources)
        self._adding = threading.Lock()

    def measure(self) -> CodeCoverage:
        folders = sorted({str(PurePosixPath(path).parent) for path in self._sources})
        hook = Hook("coverage", self._add, json.dumps(folders))
        # Another server is worth its start only if there is more work than that.
        work = sum(record.seconds for record in self._waiting)
        lanes = min(len(self._pool.servers), 1 + int(work / max(self._pool.start_seconds, 0.1)))
        self._pool.with_hook(hook, self._run, lanes)
        return self._collector.summary(at_least=self._is_partial)

    def _add(self, report: bytes) -> None:
        with self._adding:
            self._collector.add(report)

    def _run(self, server: ObservedServer) -> None:
        server.start()
        deadline = time.monotonic() + self._seconds
        while True:
            try:
                record = self._waiting.popleft()
            except IndexError:
                break
            if record.restart and time.monotonic() > deadline:
                self._is_partial = True
                break
            if record.restart:
                server.ask_hooks()  # The process is about to end.
            observations = server.run(record.trace.calls, record.reset, self._pool.timeout_for(record))
            self._is_partial |= not Replay(observations).answered
        server.ask_hooks()


def _in_turns(records: Collection[RecordedEntry]) -> list[RecordedEntry]:
    """Tools take turns, and what needs a restart comes last, so that a pass cut short loses least."""
    counts: Counter[tuple[bool, str]] = Counter()
    turns = {}
    for record in records:
        counts[key := (record.restart, record.trace.tools[0])] += 1
        turns[record] = record.restart, counts[key]
    return sorted(records, key=turns.__getitem__)


def _sources(target: Target) -> dict[str, Source]:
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
