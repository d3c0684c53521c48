"""Reports each step from one line of a server's own files to the next, once in each call.

It runs on the server's own Python. The reports are read by `probeid.code.coverage.collector`.
"""

# ruff: noqa: PTH120  # Importing pathlib would slow the start.

from __future__ import annotations

import itertools
import os
import sys
import threading
from time import perf_counter
from types import CodeType, FrameType
from typing import Any

_TOOL = 4  # An id of `sys.monitoring` that is reserved for nothing.
_PAUSE_SECONDS = 0.0001  # Less than passes between two calls.
_folders: set[str] = set()
_json: Any = None


class _OwnPaths(dict):  # type: ignore[type-arg]
    """The real path for a code object's file name, as JSON, or "" if it is not the server's own."""

    def __missing__(self, name: str) -> str:
        path = os.path.realpath(name)
        self[name] = own = _json.dumps(path) if os.path.dirname(path) in _folders else ""
        return own


class _Report:
    """The file for the present call. It is removed once it has been read, which is how a call's end shows."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._path = ""
        self._steps: set[tuple[str, int, int]] = set()
        self._line = 0
        self._time = 0.0

    def step(self, name: str, line: int) -> None:
        if perf_counter() - self._time > _PAUSE_SECONDS and not os.access(self._path, os.F_OK):
            self._path = f"/tmp/.coverage-{os.getpid()}-{next(self._numbers)}"
            self._steps.clear()
            self._line = 0
        step, self._line = (name, line, self._line), line
        if step not in self._steps:
            self._steps.add(step)
            self.write("line", *step)
        self._time = perf_counter()

    def write(self, kind: str, name: str, line: int, previous: int = 0) -> None:
        try:  # No descriptor is kept: the server may close those that it does not know.
            file = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
            try:
                os.write(file, f'["{kind}",{_paths[name]},{line or 0},{previous or 0}]\n'.encode())
            finally:
                os.close(file)
        except OSError:
            pass


_paths = _OwnPaths()
_report = _Report()


def _on_line(code: CodeType, line: int) -> Any:
    if not _paths[code.co_filename]:
        return vars(sys)["monitoring"].DISABLE
    return _report.step(code.co_filename, line)


def _trace_call(frame: FrameType, _event: str, _argument: object) -> Any:
    return _trace_line if _paths[frame.f_code.co_filename] else None


def _trace_line(frame: FrameType, event: str, _argument: object) -> Any:
    if event == "line":
        _report.step(frame.f_code.co_filename, frame.f_lineno)
    return _trace_line


def watch(json: Any) -> None:
    global _json
    _json = json
    _folders.update(json.loads(os.environ["PROBEID_HOOK_COVERAGE"]))
    files = (getattr(module, "__file__", None) for module in list(sys.modules.values()))
    imported = {name: sys.maxsize for name in files if isinstance(name, str) and _paths[name]}
    monitoring = vars(sys).get("monitoring")
    frame: FrameType | None = sys._getframe()
    while frame:
        if _paths[name := frame.f_code.co_filename]:
            _report.step(name, frame.f_lineno)
            if frame.f_code.co_name == "<module>":
                imported[name] = frame.f_lineno
            if not monitoring:
                frame.f_trace = _trace_line
        frame = frame.f_back
    for name, line in imported.items():
        _report.step(name, 0)
        _report.write("imported", name, line)
    if monitoring:
        monitoring.use_tool_id(_TOOL, "probeid")
        monitoring.register_callback(_TOOL, monitoring.events.LINE, _on_line)
        monitoring.set_events(_TOOL, monitoring.events.LINE)
    else:
        threading.settrace(_trace_call)
        sys.settrace(_trace_call)
