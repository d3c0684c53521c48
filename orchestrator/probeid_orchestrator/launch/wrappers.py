"""Replaces a shell line or a wrapper script with the command that it starts, where a sandbox needs that."""

# ruff: noqa: PTH113 - pathlib raises on a forbidden or overlong path, and os.path does not.

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from probeid import limits
from probeid.errors import UsageError
from probeid.launchers.words import program_name, without_prefixes
from probeid_orchestrator.launch.installed_programs import (
    find_program,
    first_foreign,
    foreign_launcher,
    is_runner,
    require_installed_launcher,
)
from probeid_orchestrator.launch.paths import PathSorter, absolute
from probeid_orchestrator.launch.shell.state import SPECIAL_VARIABLE, ShellState, UnreadableError
from probeid_sandbox.discovery.host_files import head_of, is_code, is_system, is_venv
from probeid_sandbox.discovery.shell_words import SHELL
from probeid_sandbox.environment import HOME
from probeid_sandbox.interface import DATA
from probeid_sandbox.limits import WRAPPER_BYTES

if TYPE_CHECKING:
    from probeid_orchestrator.launch.shell.reader import Start

_SHEBANG = re.compile(rb"#!.*[/ ](ba|da|z)?sh\b(?!\n'''exec')")  # But not as pip writes it.
_PLAIN_SHEBANG = re.compile(
    r"#! ?(/usr/bin/env (-S )?|(/usr(/local)?|/opt/homebrew)?/bin/)(ba|da|z)?sh( -[elux]*| --login)* *\n"
)
_PLAIN_OPTION = re.compile(r"-[celiux]*o?|pipefail|--(login|norc|noprofile)?")
# These start the rest of their line, which is not followed.
_PREFIXES = ("timeout", "nohup", "nice", "stdbuf", "setsid", "time", "caffeinate", "sudo", "env", "-a", "-c")
_OTHER_SHELLS = ("fish", "ksh", "csh", "tcsh", "nu", "pwsh", "powershell")
_SHELLS_OWN = re.compile(r"PATH|HOME|PWD|(NVM|FNM|VOLTA|ASDF|PYENV)_\w+")


@dataclass
class Unwrapped:
    """A command, and what the wrappers before it have set."""

    words: tuple[str, ...]
    env: dict[str, str]
    secrets: dict[str, str] = field(default_factory=dict, repr=False)  # The values of their placeholders.
    scripts: list[Path] = field(default_factory=list)  # The files that decide what is started.


@dataclass(frozen=True)
class _Script:
    text: str
    arguments: list[str]  # From `$0` on.
    file: Path | None = None
    fault: str = ""  # Why its shell may do more than the text says.


def unwrap(words: tuple[str, ...], env: dict[str, str], paths: PathSorter) -> Unwrapped:
    """A shell that would start the same code in a sandbox is left to do so."""
    require_installed_launcher(words, env, paths.cwd)
    words, assigned = without_prefixes(words)
    found = Unwrapped(words, env | assigned)
    for _ in range(limits.WRAPPER_SCRIPTS):
        if not (script := _script_of(found.words, paths.cwd)) or not _step_into(script, found, paths):
            break
    if runner := _runner_behind(found.words):
        raise UsageError(
            f"A sandbox cannot run `{runner}` behind another program, such as `timeout` or `fish`: "
            f"launch the `{runner}` command itself."
        )
    return found


def _script_of(words: tuple[str, ...], cwd: Path) -> _Script | None:
    if not words or is_runner(words):
        return None
    if not SHELL.fullmatch(program_name(words[0])):
        file = absolute(words[0], cwd) if "/" in words[0] else Path(shutil.which(words[0]) or "/")
        is_shim = file.parent.name in ("shims", ".bin") or is_venv(file.parent.parent)
        is_ours = not is_shim and (not is_system(file) or file.is_relative_to("/usr/local"))
        is_script = is_ours and os.path.isfile(file) and _SHEBANG.match(head_of(file))
        script = _in_file(file, words[1:]) if is_script else None
        is_plain = not script or _PLAIN_SHEBANG.match(script.text)
        return script if is_plain or not script else replace(script, fault="has an unusual #! line")
    rest = list(words[1:])
    options: list[str] = []
    while rest and rest[0].startswith(("-", "+")):
        count = 2 if re.fullmatch(r"[-+]\w*[oO]|--(rcfile|init-file)", rest[0]) else 1
        options, rest = options + rest[:count], rest[count:]
    if not rest:
        return None
    has_text = any(re.fullmatch(r"-\w*c\w*", option) for option in options)
    script = (
        _Script(rest[0], rest[1:] or [words[0]]) if has_text else _in_file(absolute(rest[0], cwd), rest[1:])
    )
    if script and (odd := next((one for one in options if not _PLAIN_OPTION.fullmatch(one)), None)):
        return replace(script, fault=f"is started with the option {odd}")
    return script


def _in_file(file: Path, arguments: Sequence[str]) -> _Script | None:
    data = head_of(file, WRAPPER_BYTES) if os.path.isfile(file) else b""
    text = data.decode(errors="replace").replace("\r\n", "\n")
    return _Script(text, [str(file), *arguments], file) if 0 < len(data) < WRAPPER_BYTES else None


def _runner_behind(words: Sequence[str]) -> str | None:
    """`npx` for `timeout 9 npx …`, `fish -c 'npx …'`, and what follows `exec` in `exec -a name npx …`."""
    if words[1:] and program_name(words[0]) in _OTHER_SHELLS:
        from probeid_orchestrator.launch.shell.syntax import last_command

        return _runner_of(last_command(words[-1], ()))
    for at in range(1, len(words)) if words and program_name(words[0]) in _PREFIXES else ():
        if runner := _runner_of(words[at:]):
            return runner
        if not re.match(r"[-\d]|\w+=", words[at]) and not re.fullmatch(r"-[asu]", words[at - 1]):
            break
    return None


def _runner_of(words: Sequence[str]) -> str | None:
    words, _ = without_prefixes(tuple(words))
    return program_name(words[0]) if is_runner(words) else _runner_behind(words)


def _step_into(script: _Script, found: Unwrapped, paths: PathSorter) -> bool:
    from probeid_orchestrator.launch.shell import reader, syntax  # Its parser is slow to import.

    def read(folder: Path, home: str, findings: reader.Findings) -> "Start":
        env, arguments, source = found.env, list(script.arguments), str(script.file or "")
        inherited = {**os.environ, "HOME": home}
        state = ShellState(folder, dict(env), inherited, set(env), arguments, source, dict(found.secrets))
        return reader.Reader(state, findings).read(script.text)

    name, findings = str(script.file or "The shell line"), reader.Findings()
    runner = _runner_of(syntax.last_command(script.text, script.arguments))
    try:
        _check_shell(script, found, paths.cwd)
        start = read(paths.cwd, str(Path.home()), findings)
        words, assigned = without_prefixes(tuple(map(syntax.with_placeholders, start.words)))
        runner = _runner_of(words)
        if not runner and not _wraps_a_runner(words, start.state.folder):
            with suppress(UnreadableError):
                if _code(start) <= _code(read(Path(DATA), HOME, reader.Findings())):
                    return False
        search_path = assigned.get("PATH", start.state.get("PATH") or "")
        if file := foreign_launcher(tuple(start.words), start.state.folder, start.state.get("PATH") or ""):
            raise UnreadableError(f"runs {file}, which is not an installed `{file.name}`")
        env = {key: syntax.with_placeholders(value) for key, value in _exported(start, found.env).items()}
    except UnreadableError as error:
        if not runner:
            return False
        raise UsageError(
            f"{name} {error}, so it cannot stand for a launch: do its other steps yourself, then launch its "
            f"`{runner}` command, with --env or --secret for each variable."
        ) from None
    found.words = (_program(words, start.state.folder, search_path), *words[1:])
    found.env = env | assigned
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


def _check_shell(script: _Script, found: Unwrapped, folder: Path) -> None:
    if script.fault:
        raise UnreadableError(script.fault)
    for name, value in found.env.items():
        has_own_profile = (name == "HOME" and Path(value) != Path.home()) or (name == "ENV" and "/" in value)
        if SPECIAL_VARIABLE.fullmatch(name) or has_own_profile:
            raise UnreadableError(f"is started with the shell's own variable {name}")
    is_named = SHELL.fullmatch(program_name(found.words[0]))
    shells = [found.words[0]] if is_named else ["sh", "bash", "dash", "zsh"]
    if file := first_foreign(shells, folder, found.env.get("PATH", "")):
        raise UnreadableError(f"is run by {file}, which is not an installed shell")


def _wraps_a_runner(words: tuple[str, ...], folder: Path) -> bool:
    from probeid_orchestrator.launch.shell.syntax import last_command

    script = _script_of(words, folder)
    return bool(script and _runner_of(last_command(script.text, script.arguments)))


def _program(words: tuple[str, ...], folder: Path, search_path: str) -> str:
    """By its path, if it is only the script's own PATH that leads to it."""
    if "/" in words[0] or is_runner(words):
        return words[0]
    found = find_program(words[0], folder, search_path)
    return str(found) if found and str(found) != shutil.which(words[0]) else words[0]


def _code(start: "Start") -> set[Path]:
    """The programs and scripts that it names by a path, and its virtual environment."""
    state = start.state
    paths = {Path(os.path.normpath(state.folder / word)) for word in start.words}
    environment = [state.variables["VIRTUAL_ENV"]] if "VIRTUAL_ENV" in state.variables else []
    return {*filter(is_code, paths), *map(Path, environment)}


def _exported(start: "Start", given: dict[str, str]) -> dict[str, str]:
    state, env = start.state, {}
    for name in sorted(state.exported):
        value = given.get(name) if _SHELLS_OWN.fullmatch(name) else state.get(name)
        if value is not None:
            env[name] = state.hidden(name, value) if name in state.secrets else value
    return env
