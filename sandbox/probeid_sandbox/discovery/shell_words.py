"""Guesses what a shell script will start, without running it."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

SHELL = re.compile(r"(ba|da|z)?sh")
_SEPARATORS = re.compile(r"[;&|()]+")


def commands_in(source: str) -> Iterator[list[str]]:
    """Each simple command, in words. A line that does not stand alone is passed over."""
    for line in source.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            words = list(lexer)
        except ValueError:
            continue
        command: list[str] = []
        for word in (*words, ";"):
            if not _SEPARATORS.fullmatch(word):
                command.append(word)
            elif command:
                yield command
                command = []


def paths_meant(word: str, folders: list[Path]) -> list[Path]:
    """A word that begins with a variable, as in `$HERE/server.py`, is tried in each folder."""
    rest = re.sub(r"^\$(\(.*\)|\{.*\}|\w+)/", "", word)
    paths = [Path(rest)] if rest.startswith("/") else [folder / rest for folder in folders]
    return [Path(os.path.normpath(path)) for path in paths if os.path.lexists(path)]
