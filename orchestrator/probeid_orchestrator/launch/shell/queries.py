"""The shell's commands that only look something up, and so can be answered without running them."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from probeid.secrets.placeholders import PLACEHOLDER
from probeid_orchestrator.launch.installed_programs import find_program
from probeid_orchestrator.launch.shell.state import ShellState, UnreadableError

_FILE_TESTS: dict[str, Callable[[Path], bool]] = {
    "-e": os.path.exists,
    "-f": os.path.isfile,
    "-d": os.path.isdir,
    "-r": lambda path: os.access(path, os.R_OK),
    "-x": lambda path: os.access(path, os.X_OK),
    "-s": lambda path: os.access(path, os.F_OK) and path.stat().st_size > 0,
}


def answer(words: Sequence[str], state: ShellState) -> str | None:
    """What it prints, or None if it fails."""
    match [word for word in words if word != "--"]:
        case ["pwd", *options] if options in ([], ["-P"]):
            return str(state.folder.resolve() if options else state.folder)
        case ["dirname", path]:
            return os.path.dirname(path.rstrip("/")) or "."  # noqa: PTH120 - pathlib drops a last `.`.
        case ["realpath", path] | ["readlink", "-f", path]:
            return os.path.realpath(state.path(path))
        case ["which", name] | ["command", "-v", name]:
            found = find_program(name, state.folder, state.get("PATH") or "")
            return str(found) if found and os.access(found, os.X_OK) else None
    raise UnreadableError(f"uses `{words[0]}` in a way that is not followed")


def holds(words: Sequence[str], state: ShellState) -> bool:
    """The condition between a test's brackets."""
    match words:
        case [left, "=" | "==" | "!=" as test, right] if not PLACEHOLDER.search(left + right):
            return (left == right) == (test != "!=")
        case ["!", _] | ["!", _, _]:
            return not holds(words[1:], state)
        case [text] | ["-n", text]:
            return bool(text)
        case ["-z", text]:
            return not text
        case [test, path] if test in _FILE_TESTS:
            return bool(path) and _FILE_TESTS[test](state.path(path))
    raise UnreadableError("has a condition other than one check of a variable or a file")
