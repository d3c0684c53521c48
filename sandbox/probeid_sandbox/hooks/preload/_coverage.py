"""Reports each step from one line of a server's own files to the next, once in each call.

It runs on the server's own Python. The reports are read by `probeid.code.coverage.collector`.
"""

# ruff: noqa: PTH120, PTH123  # Importing pathlib would slow the start.

from __future__ import annotations

import dis
import fcntl
import itertools
import os
import sys
import threading
from contextlib import suppress
from time import perf_counter
from types import CodeType, FrameType
from typing import Any

_TOOL = 4  # An id of `sys.monitoring` that is reserved for nothing.
_DESCRIPTOR = 900
_PAUSE_SECONDS = 0.0001  # Less than passes between two calls.
_REPEATS = 20_000  # Steps in a row with none that is new. A loop that goes on is then left to run unwatched.
_folders: set[str] = set()
_parts: list[tuple[str, int, int, int, int]] = []  # Of lines: a path, then two lines with their columns.
_entries: dict[int, tuple[CodeType, dict[int, list[int]]]] = {}  # By id. Holding the code keeps the id.
_silenced: set[int] = set()  # Lines that `sys.monitoring` is to report again in the next call.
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
        self._file = -1
        self._steps: set[tuple[str, int, int]] = set()
        self._line = 0
        self._time = 0.0
        self._repeats = 0

    def step(self, name: str, line: int, part: int | None = None) -> bool:
        """Returns whether the code is still worth watching."""
        if perf_counter() - self._time > _PAUSE_SECONDS and not os.access(self._path, os.F_OK):
            self._path = f"/tmp/.coverage-{os.getpid()}-{next(self._numbers)}"
            self._open()
            self._steps.clear()
            self._line = 0
            if _silenced:
                _silenced.clear()
                vars(sys)["monitoring"].restart_events()
        if part is None:
            step, self._line = (name, line, self._line), line
        else:
            step = name, line, -1 - part
        self._repeats += 1
        if step not in self._steps:
            self._repeats = 0
            self._steps.add(step)
            self.write("line", *step)
        self._time = perf_counter()
        return self._repeats < _REPEATS

    def write(self, kind: str, name: str, line: int, previous: int = 0) -> None:
        text = f'["{kind}",{_paths[name]},{line or 0},{previous or 0}]\n'.encode()
        try:
            os.write(self._file, text)
        except OSError:  # A server may close the descriptors that it does not know, or allow too few.
            with suppress(OSError), open(self._path, "ab", buffering=0) as file:
                file.write(text)

    def _open(self) -> None:
        """Under a number so high that the server will not be given it, should it close this one."""
        with suppress(OSError), open(self._path, "ab", buffering=0) as file:
            if self._file < 0:
                self._file = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, _DESCRIPTOR)
            else:
                os.dup2(file.fileno(), self._file, inheritable=False)


_paths = _OwnPaths()
_report = _Report()


def _on_line(code: CodeType, line: int) -> Any:
    if _paths[code.co_filename]:
        if _report.step(code.co_filename, line):
            return None
        _silenced.add(line)
    return vars(sys)["monitoring"].DISABLE


def _trace_call(frame: FrameType, _event: str, _argument: object) -> Any:
    if not _paths[frame.f_code.co_filename]:
        return None
    if _parts and _part_entries(frame.f_code):
        frame.f_trace = _trace_line  # Python 3.12 needs it set first.
        frame.f_trace_opcodes = True
    return _trace_line


def _part_entries(code: CodeType) -> dict[int, list[int]]:
    """By its offset, each instruction that is the first within some parts. Needs Python 3.11."""
    if id(code) not in _entries:
        found: dict[int, list[int]] = {}
        path = os.path.realpath(code.co_filename)
        own = [
            (at, part) for at, part in enumerate(_parts) if part[0] == path and hasattr(code, "co_positions")
        ]
        steps = [one for one in dis.get_instructions(code) if one.opname != "RESUME"] if own else []
        spans = [(one.offset, one.positions) for one in steps if one.positions and None not in one.positions]
        for at, part in own:
            inside = [pair for pair in spans if part[1:3] <= pair[1][::2] and pair[1][1::2] <= part[3:]]
            for offset, span in inside:
                if span == inside[0][1]:  # A `finally` block is compiled more than once.
                    found.setdefault(offset, []).append(at)
        _entries[id(code)] = code, found
    return _entries[id(code)][1]


def _trace_line(frame: FrameType, event: str, _argument: object) -> Any:
    if event == "line":
        if not _report.step(frame.f_code.co_filename, frame.f_lineno):
            frame.f_trace_lines = frame.f_trace_opcodes = False
    elif event == "opcode":
        for part in _part_entries(frame.f_code).get(frame.f_lasti, ()):
            _report.step(frame.f_code.co_filename, frame.f_lineno, part)
    return _trace_line


def watch(json: Any) -> None:
    global _json
    _json = json
    setting = json.loads(os.environ["PROBEID_HOOK_COVERAGE"])
    _folders.update(one for one in setting if isinstance(one, str))
    _parts.extend(tuple(one) for one in setting if isinstance(one, list))
    files = (getattr(module, "__file__", None) for module in list(sys.modules.values()))
    imported = {name: sys.maxsize for name in files if isinstance(name, str) and _paths[name]}
    monitoring = None if _parts else vars(sys).get("monitoring")
    frame: FrameType | None = sys._getframe()
    while frame:
        if _paths[name := frame.f_code.co_filename]:
            _report.step(name, frame.f_lineno)
            if frame.f_code.co_name == "<module>":
                imported[name] = frame.f_lineno
            if not monitoring:
                frame.f_trace = _trace_call(frame, "call", None)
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
