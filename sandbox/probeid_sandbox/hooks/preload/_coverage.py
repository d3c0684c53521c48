"""Reports each line of a server's own files, the first time that it runs.

It runs on the server's own Python. The reports are read by `probeid.code.coverage.collector`.
"""

# ruff: noqa: PTH120, PTH123  # Importing pathlib would slow the start.

from __future__ import annotations

import dis
import os
import sys
import threading
from contextlib import suppress
from types import CodeType, FrameType
from typing import Any

_TOOL = 4  # An id of `sys.monitoring` that is reserved for nothing.
_folders: set[str] = set()
_unseen: dict[int, tuple[CodeType, set[int]]] = {}  # By id, as code is slow to hash. Holding it keeps the id.
_json: Any = None


class _OwnPaths(dict):  # type: ignore[type-arg]
    """The real path for a code object's file name, or "" if it is not the server's own."""

    def __missing__(self, name: str) -> str:
        path = os.path.realpath(name)
        self[name] = own = path if os.path.dirname(path) in _folders else ""
        return own


_paths = _OwnPaths()


def _report(kind: str, name: str, line: int) -> None:
    # Opened each time: the disk is restored between entries.
    with suppress(OSError), open(f"/tmp/.coverage-{os.getpid()}", "a") as file:
        file.write(_json.dumps([kind, _paths[name], line]) + "\n")


def _on_line(code: CodeType, line: int) -> Any:
    if _paths[code.co_filename]:
        _report("line", code.co_filename, line)
    return vars(sys)["monitoring"].DISABLE


def _trace_call(frame: FrameType, _event: str, _argument: object) -> Any:
    code = frame.f_code
    if not _paths[code.co_filename]:
        return None
    if id(code) not in _unseen:
        lines = {line for _, line in dis.findlinestarts(code) if line}
        # The line of a `def` is in its code, but is never an event there.
        is_function = code.co_flags & 1 and len(lines) > 1 and not code.co_name.startswith("<")
        _unseen[id(code)] = code, lines - {code.co_firstlineno} if is_function else lines
    return _trace_line if _unseen[id(code)][1] else None


def _trace_line(frame: FrameType, event: str, _argument: object) -> Any:
    unseen = _unseen[id(frame.f_code)][1]
    if event == "line" and frame.f_lineno in unseen:
        unseen.discard(frame.f_lineno)
        _report("line", frame.f_code.co_filename, frame.f_lineno)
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
            _report("line", name, frame.f_lineno)
            if frame.f_code.co_name == "<module>":
                imported[name] = frame.f_lineno
            if not monitoring:
                frame.f_trace = _trace_call(frame, "call", None)
        frame = frame.f_back
    for name, line in imported.items():
        _report("imported", name, line)
    if monitoring:
        monitoring.use_tool_id(_TOOL, "probeid")
        monitoring.register_callback(_TOOL, monitoring.events.LINE, _on_line)
        monitoring.set_events(_TOOL, monitoring.events.LINE)
    else:
        threading.settrace(_trace_call)
        sys.settrace(_trace_call)
