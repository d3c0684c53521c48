"""`npm start` and the like become the command of their script: npm would run it in a read-only folder."""

import re
import shlex
from contextlib import suppress
from pathlib import Path

from probeid.errors import UsageError
from probeid.launchers import parse
from probeid.launchers.words import read_options, without_env
from probeid_orchestrator.launch.installed_programs import require_installed_launcher
from probeid_orchestrator.launch.local_projects.command import LocalCommand
from probeid_sandbox.discovery.host_files import upwards
from probeid_workers.install.inventory import read_object, script_of
from probeid_workers.install.package_scripts import STAMP, WRAPPER, stamp

_FOLDER_FLAGS = ("--prefix", "-C", "--dir", "--cwd")
_WORKSPACE_FLAGS = ("-w", "--workspace", "-F", "--filter")
_VALUED = (*_FOLDER_FLAGS, *_WORKSPACE_FLAGS, "--loglevel")
_SWITCHES = ("-s", "--silent", "-q", "--quiet", "--if-present", "--ignore-scripts")
_RUN = ("run", "run-script")
_QUOTED = re.compile(r"""'[^']*'|"[^"$`]*"|\\.""")
_SHELL_SYNTAX = re.compile(r"[;&|<>()$`*\n]")


def expand(command: LocalCommand) -> None:
    followed = [(file, WRAPPER) for file in command.wrappers]
    while asked := _asked_for(command):
        name, arguments, options = asked
        folder = command.path(next((options[flag] for flag in _FOLDER_FLAGS if flag in options), ""))
        file = next(upwards(folder, "package.json"), None)
        if file is None:
            raise UsageError(f"There is no package.json in {folder}: start from the project's folder.")
        if (file, name) in followed:
            raise UsageError(f"The script `{name}` in {file} starts itself.")
        if words := _words(file, name, with_hooks="--ignore-scripts" not in options):
            followed.append((file, name))
            command.paths.cwd = file.parent
            command.note(f"The script `{name}` in {file} is started directly, without its runner.")
        elif command.program in ("pnpm", "yarn") and (name == "node" or _own_program(name, file.parent)):
            words = [name]
            command.paths.cwd = folder
        else:
            raise UsageError(f"There is no script `{name}` in {file}.")
        (program, *rest), assigned = without_env((*words, *arguments))
        command.words = (_own_program(program, file.parent) or program, *rest)
        require_installed_launcher((*words, *arguments), command.env, command.folder)
        command.env |= assigned
        # The project may have a runner of its own, which comes first.
        require_installed_launcher(command.words, command.env, command.folder)
    if followed:
        command.derived[STAMP] = stamp(followed)
        command.paths.mounts += dict.fromkeys(str(file) for file, name in followed if name != WRAPPER)


def _asked_for(command: LocalCommand) -> tuple[str, tuple[str, ...], dict[str, str]] | None:
    """The script's name, its arguments, and the runner's options."""
    runner, words = command.program, command.words[1:]
    if runner == "node" and words[:1] == ("--run",):
        words = ("--ignore-scripts", "run", *words[1:])
    elif runner not in ("npm", "pnpm", "yarn") or parse(command.words):
        return None
    options, rest = read_options(runner, words, _VALUED, _SWITCHES)
    verb = rest[0] if rest else ""
    if runner == "npm" and verb not in (*_RUN, "start"):
        return None
    if verb in (*_RUN, "exec"):
        more, rest = read_options(runner, rest[1:], _VALUED, _SWITCHES)
        options += more
    if not rest:
        raise UsageError(f"The {runner} launch names no script.")
    name, arguments = rest[0], rest[1:]
    if runner == "npm":
        more, arguments = _npm_options(arguments)
        options += more
    elif runner != "pnpm" and arguments[:1] == ("--",):
        arguments = arguments[1:]
    if verb == "workspace" or any(flag in _WORKSPACE_FLAGS for flag, _ in options):
        raise UsageError("A workspace is not looked up: launch it as `npm --prefix ITS_FOLDER run SCRIPT`.")
    return name, arguments, dict(options)


def _npm_options(words: tuple[str, ...]) -> tuple[list[tuple[str, str]], tuple[str, ...]]:
    """npm keeps for itself every option before `--`."""
    end = words.index("--") if "--" in words else len(words)
    options, rest = [], words[:end]
    operands: list[str] = []
    while rest:
        more, rest = read_options("npm", rest, _VALUED, _SWITCHES)
        options += more
        operands += rest[:1]
        rest = rest[1:]
    return options, (*operands, *words[end + 1 :])


def _words(file: Path, name: str, *, with_hooks: bool) -> list[str] | None:
    """None if there is no such script. Its text is never quoted, as it may hold a credential."""
    manifest = read_object(file)
    if not manifest:
        raise UsageError(f"{file} is empty, or is not JSON.")
    script = script_of(manifest, name).strip()
    if not script:
        has_default = name == "start" and file.with_name("server.js").is_file()
        return ["node", "server.js"] if has_default else None
    if with_hooks and script_of(manifest, f"pre{name}"):
        raise UsageError(
            f"The script `pre{name}` in {file} cannot run where code is read-only: run it yourself, "
            f"then launch `npm run --ignore-scripts {name}`."
        )
    with suppress(ValueError):
        if not _SHELL_SYNTAX.search(_QUOTED.sub("", script)) and (words := shlex.split(script)):
            return words
    raise UsageError(
        f"The script `{name}` in {file} needs a shell: run its other steps yourself, then launch "
        "the one command that starts the server."
    )


def _own_program(word: str, project: Path) -> str | None:
    """A script finds the project's programs before those on the PATH."""
    return None if "/" in word else next(map(str, upwards(project, f"node_modules/.bin/{word}")), None)
