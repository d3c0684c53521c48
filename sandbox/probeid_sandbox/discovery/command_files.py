"""Reads a command for the programs and scripts that it names."""

# ruff: noqa: PTH113 - pathlib raises on a forbidden or overlong path, and os.path does not.

import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from probeid_sandbox.discovery.code_files import INTERPRETER, CodeFiles
from probeid_sandbox.discovery.host_files import is_code, is_runnable_folder
from probeid_sandbox.discovery.shell_words import SHELL
from probeid_sandbox.interface import DATA, File, LaunchError, Spec


class CommandFiles(CodeFiles):
    """The host files that one command needs.

    `command` is the one given, with its program and scripts named by absolute path.
    """

    def __init__(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        fixture: Mapping[str, File],
        *,
        binds: Collection[str] = (),
        untrusted: bool = False,
    ) -> None:
        super().__init__(env, untrusted=untrusted)
        self._fixture, self._binds = fixture, binds
        if not command or not command[0]:
            raise LaunchError("The command is empty: give the program that starts the server.")
        check_words(command, env)
        self.command = (self._first_word(command[0]), *command[1:])
        if not untrusted:
            arguments = [self._argument(word, command[:place]) for place, word in enumerate(command) if place]
            self.command = (self.command[0], *arguments)
            self._add_search_paths(env)

    @classmethod
    def of(cls, spec: Spec) -> "CommandFiles":
        return cls(spec.command, spec.env, spec.files, binds=spec.binds, untrusted=spec.untrusted)

    def _add_search_paths(self, env: Mapping[str, str]) -> None:
        for name in ("PYTHONPATH", "NODE_PATH"):
            for entry in env.get(name, "").split(os.pathsep):
                if entry.startswith("/") and Path(entry).is_dir():
                    self._add_modules(self.follow(Path(entry)))

    def _is_only_inside(self, word: str) -> bool:
        path = os.path.normpath(word)
        return path.removeprefix(f"{DATA}/") in self._fixture or any(
            map(Path(path).is_relative_to, self._binds)
        )

    def _first_word(self, word: str) -> str:
        if "/" in word and self._is_only_inside(word):
            return word
        program = self._find(word)
        if program is None:
            if "/" in word and os.path.isfile(word):
                raise LaunchError(f"{word!r} is not executable: run chmod +x on it, or name its interpreter.")
            raise LaunchError(f"Command not found: {word!r}. Install it, or give its full path.")
        self._add_program(program)
        return str(program)

    def _argument(self, word: str, before: Sequence[str]) -> str:
        previous = before[-1]
        if re.fullmatch(r"-[a-z]*c", previous) and SHELL.fullmatch(Path(self.command[0]).name):
            self._add_started_by(word, [])
        elif "/" not in word and (previous == "--" or INTERPRETER.fullmatch(word)) and self._add_named(word):
            return word
        option, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
        path = Path(value).absolute()
        if not value or self._is_only_inside(value):
            return word
        if is_code(path):
            self._add_program(path)
        elif _is_operand_of_interpreter(word, before) and is_runnable_folder(path):
            self._add_script(self.follow(path) / "index.js")
        else:
            return word
        return f"{option}{equals}{path}"


def _is_operand_of_interpreter(word: str, before: Sequence[str]) -> bool:
    """After options, only a full path counts: a bare word is likelier a value, such as the module of `-m`."""
    others = [one for one in before if not (word.startswith("/") and one.startswith("-"))]
    return bool(others and INTERPRETER.fullmatch(Path(others[-1]).name))


def check_words(command: Sequence[str], env: Mapping[str, str]) -> None:
    if any("\0" in text for text in (*command, *env, *env.values())):
        raise LaunchError("The command or its environment holds a NUL character: remove it.")
    for name in env:
        if not re.fullmatch(r"[^\s=#][^\s=]*", name):
            raise LaunchError(f"{name!r} cannot be the name of a variable: rename it.")
