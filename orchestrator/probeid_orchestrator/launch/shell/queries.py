"""The shell's commands that only look something up, and so can be answered without running them."""

import operator
import os
import shutil
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from probeid_orchestrator.launch.shell.state import UNKNOWN, ShellState, UnreadableError

_FILE_TESTS: dict[str, Callable[[Path], bool]] = {
    "-e": os.path.exists,
    "-f": os.path.isfile,
    "-d": os.path.isdir,
    "-L": os.path.islink,
    "-h": os.path.islink,
    "-r": lambda path: os.access(path, os.R_OK),
    "-x": lambda path: os.access(path, os.X_OK),
    "-s": lambda path: os.access(path, os.F_OK) and path.stat().st_size > 0,
}
_NUMBER_TESTS = {f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def answer(words: Sequence[str], state: ShellState) -> tuple[bool, str] | None:
    """Whether it succeeds, and what it prints. None for a command of another kind."""
    operands = [word for word in words[1:] if not word.startswith("-")]
    first = operands[0] if operands else ""
    match words[0]:
        case "echo":
            return True, " ".join(operands)
        case "pwd":
            return True, str(state.folder.resolve() if "-P" in words else state.folder)
        case "test":
            return holds(words[1:], state), ""
        case "dirname" | "basename" | "realpath" | "readlink" if UNKNOWN in first:
            return True, UNKNOWN
        case "dirname":
            return True, str(Path(first).parent)
        case "basename":
            return True, Path(first).name.removesuffix("".join(operands[1:]))
        case "realpath" | "readlink":
            return True, os.path.realpath(state.path(first))
        case "which" | "type" | "hash" | "command" if words[0] != "command" or "-v" in words:
            found = shutil.which(first, path=state.search_path()) if UNKNOWN not in first else None
            return found is not None, found or ""
        case "git" if words[1:] == ["rev-parse", "--show-toplevel"]:
            tops = (one for one in (state.folder, *state.folder.parents) if os.path.lexists(one / ".git"))
            top = next(tops, None)
            return top is not None, str(top or "")
    return None


def holds(words: Sequence[str], state: ShellState) -> bool:
    """The condition between a test's brackets."""
    for joiners, combine in ((("||", "-o"), any), (("&&", "-a"), all)):
        if at := next((at for at, word in enumerate(words) if word in joiners), 0):
            return combine(holds(part, state) for part in (words[:at], words[at + 1 :]))
    match words:
        case ["!", _, *_]:
            return not holds(words[1:], state)
        case [text] | ["-n", text]:  # A program's output is taken to be there.
            return bool(text)
        case ["-z", text]:
            return not text
        case [test, path] if test in _FILE_TESTS:
            return bool(path) and _FILE_TESTS[test](state.path(path))
        case [left, "=" | "==" | "!=" as test, right] if UNKNOWN not in left + right:
            return fnmatchcase(left, right) == (test != "!=")
        case [left, test, right] if test in _NUMBER_TESTS and left.isdecimal() and right.isdecimal():
            return bool(_NUMBER_TESTS[test](int(left), int(right)))
    raise UnreadableError("branches on what only running it would tell")
