"""Makes of a launch that was written for Windows the one that runs the same server in WSL."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from probeid.errors import UsageError
from probeid.launchers.words import program_name, read_options, split_line, without_cmd
from probeid_orchestrator.configs.wsl import is_this_distribution, linux_path, windows_home

# They run the same package, image or script on either system.
_PORTABLE = re.compile(r"npx|npm|node|pnpm|pnpx|yarn|bunx?|deno|uvx?|pipx|docker|podman|java|py|python[\d.]*")
_WINDOWS_PROGRAM = re.compile(r".*\.(exe|cmd|bat|ps1)|[A-Za-z]:[\\/].*|cmd|powershell|wsl", re.IGNORECASE)
_SYSTEM_VARIABLES = ("PATH", "PATHEXT", "COMSPEC", "SYSTEMROOT", "WINDIR", "PROGRAMFILES", "TEMP", "TMP")
_WSL_OPTIONS = ("-d", "--distribution", "-u", "--user", "--cd", "--shell-type")
_BEFORE_PATH = re.compile(r"((?:^|[=,;])(?:sqlite:///|file:///)?)(?=[A-Za-z]:[\\/]|\\\\)")


@dataclass(frozen=True)
class Translated:
    """A command, with its variables and its working folder."""

    command: Sequence[str]
    env: Mapping[str, str]
    cwd: Path
    notes: tuple[str, ...] = ()


def is_windows_program(program: str) -> bool:
    return bool(_WINDOWS_PROGRAM.fullmatch(program))


def windows_folders() -> dict[str, str]:
    """The variables that name the Windows user's folders."""
    home = windows_home()
    folders = {"USERPROFILE": "", "APPDATA": "AppData/Roaming", "LOCALAPPDATA": "AppData/Local"}
    return {name: str(home / folder) for name, folder in folders.items()} if home else {}


def in_wsl(command: Sequence[str], env: Mapping[str, str], cwd: Path) -> Translated:
    program, *arguments = without_cmd(command)
    if program_name(program) == "wsl":
        return _behind_wsl(arguments, env, cwd)
    if is_windows_program(program):
        name, windows = program_name(program), PureWindowsPath(program)
        # A virtual environment's packages were built for Windows.
        in_venv = name.startswith("py") and windows.parent.name.lower() == "scripts"
        if in_venv or not _PORTABLE.fullmatch(name):
            raise UsageError(
                f"{windows.name} runs only on Windows: install the server in WSL, and admit that."
            )
        program = "python3" if name in ("py", "python") else name
        arguments = arguments[1:] if name == "py" and arguments[:1] == ["-3"] else arguments
    folders = windows_folders()
    kept = {name: value for name, value in env.items() if name.upper() not in (*_SYSTEM_VARIABLES, *folders)}
    return Translated(
        [program, *(_with_linux_paths(word, folders, cwd) for word in arguments)],
        {name: _with_linux_paths(value, folders, cwd) for name, value in kept.items()},
        cwd,
        (f"This launch is for Windows, and is checked with the {program} of WSL.",),
    )


def _behind_wsl(arguments: Sequence[str], env: Mapping[str, str], cwd: Path) -> Translated:
    """Only the variables that WSLENV lists cross over."""
    options, command = read_options("wsl", arguments, _WSL_OPTIONS, ("-e", "--exec"))
    for flag, value in options:
        if flag in ("-d", "--distribution") and not is_this_distribution(value):
            raise UsageError(f"The server runs in the distribution {value}: run ProbeID there.")
        if flag == "--cd":
            cwd = cwd / os.path.expanduser(linux_path(value))  # noqa: PTH111
    listed = env.get("WSLENV", os.environ.get("WSLENV", "")).split(":")
    shared = {name: flags for name, _, flags in (one.partition("/") for one in listed)}
    passed = {
        name: linux_path(env[name]) if "p" in shared[name] else env[name] for name in env if name in shared
    }
    lost = sorted(env.keys() - shared.keys() - {"WSLENV"})
    notes = (f"{', '.join(lost)}: left out, as wsl.exe passes on only what WSLENV lists.",) if lost else ()
    return Translated(split_line(command[0]) if len(command) == 1 else command, passed, cwd, notes)


def _with_linux_paths(text: str, folders: Mapping[str, str], cwd: Path) -> str:
    """A backslash is taken for a separator only in what is plainly a path."""
    text = re.sub(r"%(\w+)%", lambda found: folders.get(found[1].upper(), found[0]), text)
    start, *rest = _BEFORE_PATH.split(text)
    if rest:
        pairs = zip(rest[::2], rest[1::2], strict=True)
        return start + "".join(
            before.replace(";", ":").replace("file:///", "file://") + linux_path(path)
            for before, path in pairs
        )
    flag, equals, value = text.rpartition("=")
    slashed = value.replace("\\", "/")
    is_path = slashed.startswith(("./", "../", "~/", f"{cwd}/", *folders.values()))
    exists = os.path.lexists(cwd / slashed.lstrip("/"))
    return flag + equals + slashed if is_path or (exists and slashed.strip("./")) else text
