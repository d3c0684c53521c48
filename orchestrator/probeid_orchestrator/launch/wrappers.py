"""Replaces a shell line or a wrapper script with the command that it starts, where a sandbox needs that."""

# ruff: noqa: PTH113 - pathlib raises on a forbidden or overlong path, and os.path does not.

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from probeid import limits
from probeid.errors import UsageError
from probeid.launchers.bridges import is_bridge
from probeid.launchers.words import arguments_after, program_name, without_prefixes
from probeid.secrets.credentials import names_credential
from probeid.secrets.placeholders import placeholder
from probeid_orchestrator.launch.paths import PathSorter, absolute
from probeid_orchestrator.launch.shell.state import UNKNOWN, ShellState, UnreadableError
from probeid_sandbox.discovery.host_files import head_of, is_code, is_system, is_venv
from probeid_sandbox.discovery.shell_words import SHELL
from probeid_sandbox.environment import HOME
from probeid_sandbox.interface import DATA
from probeid_sandbox.limits import WRAPPER_BYTES

if TYPE_CHECKING:
    from probeid_orchestrator.launch.shell.reader import Start

# These fetch, or write to their project, so a sandbox cannot run them as they are.
_RUNNERS = ("npx", "npm", "pnpx", "pnpm", "yarn", "bunx", "bun x", "uvx", "uv", "pipx", "docker", "podman")
_MANAGED = ("poetry run", "pdm run", "pipenv run", "hatch run")
_SHEBANG = re.compile(rb"#!.*[/ ](ba|da|z)?sh\b(?!\n'''exec')")  # But not as pip writes it.
_SHELLS_OWN = re.compile(r"PATH|HOME|PWD|(NVM|FNM|VOLTA|ASDF|PYENV)_\w+")


@dataclass
class Unwrapped:
    """A command, and what the wrappers before it have set."""

    words: tuple[str, ...]
    env: dict[str, str]
    secrets: dict[str, str] = field(default_factory=dict, repr=False)  # Of this machine, which they read.
    scripts: list[Path] = field(default_factory=list)  # The files that decide what is started.


@dataclass(frozen=True)
class _Script:
    text: str
    arguments: list[str]  # From `$0` on.
    file: Path | None = None


def unwrap(words: tuple[str, ...], env: dict[str, str], paths: PathSorter) -> Unwrapped:
    """A shell that would start the same code in a sandbox is left to do so."""
    words, assigned = without_prefixes(words)
    found = Unwrapped(words, env | assigned)
    for _ in range(limits.WRAPPER_SCRIPTS):
        if not (script := _script_of(found.words, paths.cwd)) or not _step_into(script, found, paths):
            break
    return found


def _script_of(words: tuple[str, ...], cwd: Path) -> _Script | None:
    if not words or _is_runner(words):
        return None
    if not SHELL.fullmatch(program_name(words[0])):
        file = absolute(words[0], cwd) if "/" in words[0] else Path(shutil.which(words[0]) or "/")
        is_shim = file.parent.name in ("shims", ".bin") or is_venv(file.parent.parent)
        is_ours = not is_shim and (not is_system(file) or file.is_relative_to("/usr/local"))
        is_script = is_ours and os.path.isfile(file) and _SHEBANG.match(head_of(file))
        return _in_file(file, words[1:]) if is_script else None
    rest, has_text = list(words[1:]), False
    while rest and rest[0].startswith(("-", "+")):
        option = rest.pop(0)
        has_text |= bool(re.fullmatch(r"-\w*c\w*", option))
        del rest[: bool(re.fullmatch(r"[-+]\w*o", option))]
    if not rest:
        return None
    return (
        _Script(rest[0], rest[1:] or [words[0]]) if has_text else _in_file(absolute(rest[0], cwd), rest[1:])
    )


def _in_file(file: Path, arguments: Sequence[str]) -> _Script | None:
    data = head_of(file, WRAPPER_BYTES) if os.path.isfile(file) else b""
    text = data.decode(errors="replace").replace("\r\n", "\n")
    return _Script(text, [str(file), *arguments], file) if 0 < len(data) < WRAPPER_BYTES else None


def _is_runner(words: Sequence[str]) -> bool:
    return arguments_after(words, *_RUNNERS, *_MANAGED) is not None or is_bridge(words)


def _step_into(script: _Script, found: Unwrapped, paths: PathSorter) -> bool:
    from probeid_orchestrator.launch.shell import reader, syntax  # Its parser is slow to import.

    def read(folder: Path, inherited: dict[str, str], findings: reader.Findings) -> "Start":
        source = str(script.file or "")
        state = ShellState(folder, dict(found.env), inherited, set(found.env), list(script.arguments), source)
        return reader.Reader(state, findings).read(script.text)

    name, findings = str(script.file or "The shell line"), reader.Findings()
    try:
        start = read(paths.cwd, {**os.environ, "HOME": str(Path.home())}, findings)
        words, assigned = without_prefixes(tuple(map(syntax.with_placeholders, start.words)))
        if not _is_runner(words) and not _wraps_a_runner(words, start.state.folder):
            with suppress(UnreadableError):
                sandbox = {"HOME": HOME, "PATH": os.environ.get("PATH", os.defpath)}
                if _code(start) <= _code(read(Path(DATA), sandbox, reader.Findings())):
                    return False
        env = {key: syntax.with_placeholders(value) for key, value in _exported(start, found.env).items()}
        if any(UNKNOWN in word for word in words):
            raise UnreadableError("takes an argument from a program's output or a pattern")
    except UnreadableError as error:
        last, _ = without_prefixes(tuple(syntax.last_command(script.text, script.arguments)))
        if not _is_runner(last):
            return False
        raise UsageError(
            f"{name} {error}, so it cannot stand for a launch: do its other steps yourself, then launch its "
            f"`{program_name(last[0])}` command, with --env or --secret for each variable."
        ) from None
    found.words, found.env = (_program(words, start), *words[1:]), env | assigned
    found.secrets |= start.state.secrets
    found.scripts += filter(None, (script.file, *findings.scripts))
    paths.cwd = start.state.folder
    paths.notes.append(
        f"{name} is read, not run: its `{program_name(words[0])}` command is started directly."
    )
    for file in findings.env_files:
        paths.notes.append(
            f"What is exported of {file} is now the launch's: the bank keeps all but credentials."
        )
    if findings.skipped:
        skipped = ", ".join(dict.fromkeys(findings.skipped))
        paths.notes.append(f"Runtimes and variables are those that ProbeID has, with no regard to {skipped}.")
    return True


def _wraps_a_runner(words: tuple[str, ...], folder: Path) -> bool:
    from probeid_orchestrator.launch.shell.syntax import last_command

    script = _script_of(words, folder) if UNKNOWN not in "".join(words) else None
    return script is not None and _is_runner(
        without_prefixes(tuple(last_command(script.text, script.arguments)))[0]
    )


def _program(words: tuple[str, ...], start: "Start") -> str:
    """By its path, if it is only the script's own PATH that leads to it."""
    if "/" in words[0] or _is_runner(words):
        return words[0]
    found = shutil.which(words[0], path=start.state.search_path())
    return found if found and found != shutil.which(words[0]) else words[0]


def _code(start: "Start") -> set[Path]:
    """The programs and scripts that it names by a path, and its virtual environment."""
    state = start.state
    paths = {state.path(word) for word in start.words if UNKNOWN not in word}
    environment = [state.variables["VIRTUAL_ENV"]] if "VIRTUAL_ENV" in state.variables else []
    return {*filter(is_code, paths), *map(Path, environment)}


def _exported(start: "Start", given: dict[str, str]) -> dict[str, str]:
    state, env = start.state, {}
    for name in sorted(state.exported):
        value = (
            given.get(name)
            if _SHELLS_OWN.fullmatch(name)
            else state.get(name)
            if UNKNOWN not in name
            else name
        )
        if value is not None and UNKNOWN in value:
            if name not in given and not names_credential(name):
                raise UnreadableError(f"takes {name.replace(UNKNOWN, 'variables')} from a program's output")
            value = given.get(name, placeholder(name))
        if value is not None:
            env[name] = value
    return env
