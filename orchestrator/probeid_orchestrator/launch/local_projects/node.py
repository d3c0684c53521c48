"""What `node` and `npx` look for in the working folder: packages, preloads and settings."""

import os
import re
from pathlib import Path

from probeid.errors import UsageError
from probeid.launchers import NpmRequest, parse
from probeid.launchers.words import split_line
from probeid_orchestrator.launch.local_projects.command import LocalCommand
from probeid_orchestrator.text_files import read_text
from probeid_sandbox.discovery.host_files import upwards
from probeid_workers.install.node_modules import file_meant, resolve

TSCONFIG_VARIABLES = {"tsx": "TSX_TSCONFIG_PATH", "ts-node": "TS_NODE_PROJECT"}

_RUNS_ON_NODE = ("node", "nodejs", "tsx", "ts-node")
_PRELOADS = ("-r", "--require", "--import", "--loader", "--experimental-loader")
_ENV_FILES = ("--env-file", "--env-file-if-exists")
_OTHER_VALUED = ("-C", "--conditions", "--disable-warning", "--title", "--tsconfig", "-P", "--project")
_SOURCES = ("-e", "--eval", "-p", "--print")


def spell_out(command: LocalCommand) -> None:
    request = parse(command.words)
    if isinstance(request, NpmRequest):
        command.derived |= _project_registries(command.folder)
    elif request is not None:
        return
    program = (request.program or request.packages[0][0]) if request else command.program
    used = {program}
    if options := command.env.get("NODE_OPTIONS"):
        words = _spelled_options(command, split_line(options), used)
        command.env["NODE_OPTIONS"] = " ".join(f'"{word}"' if " " in word else word for word in words)
    if program in _RUNS_ON_NODE:
        start = len(command.words) - len(request.arguments) if request else 1
        rest = list(command.words[start:])
        if program == "tsx" and rest[:1] == ["watch"]:
            rest = [word for word in rest[1:] if not word.startswith("--clear-screen")]
            command.note("`watch` is left out: it takes the server's input for key presses.")
        command.words = (*command.words[:start], *_spelled_options(command, rest, used))
    for tool in used & TSCONFIG_VARIABLES.keys():
        if settings := next(upwards(command.folder, "tsconfig.json"), None):
            command.derived[TSCONFIG_VARIABLES[tool]] = command.paths.add_code(settings)
    if "tsx" in used:
        command.derived["TSX_DISABLE_CACHE"] = "1"  # Its files are named by the date, and would be drift.


def _spelled_options(command: LocalCommand, rest: list[str], used: set[str]) -> list[str]:
    """Node's options up to the script, and the script. The packages that they load are added to `used`."""
    words, env_files = [], []
    while rest and rest[0].startswith("-") and rest[0] not in _SOURCES:
        flag, equals, value = (word := rest.pop(0)).partition("=")
        if not equals and rest and flag in (*_PRELOADS, *_ENV_FILES, *_OTHER_VALUED):
            value = rest.pop(0)
        if flag in _ENV_FILES:
            env_files += [file] if (file := command.path(value)).is_file() or flag == "--env-file" else []
        elif flag in _PRELOADS:
            used.add(value.partition("/")[0])
            if value == "dotenv/config" and (file := command.path(".env")).is_file():
                env_files.insert(0, file)
            words.append(_preload(command, "--require" if flag == "-r" else flag, value))
        else:
            words += [word] if equals or not value else [flag, value]
    command.read_env_files(env_files)
    if rest and not rest[0].startswith("-") and not os.path.lexists(script := command.path(rest[0])):
        rest[0] = str(file_meant(script) or rest[0])
    return [*words, *rest]


def _preload(command: LocalCommand, flag: str, name: str) -> str:
    if re.match(r"\w+:", name):
        return f"{flag}={name}"
    module = str(command.path(name)) if name.startswith("~/") else name
    file = resolve(module, command.folder, "require" if flag == "--require" else "import")
    if file is None and not name.startswith((".", "/")) and "NODE_PATH" not in command.env:
        raise UsageError(
            f"{flag} {name} is not installed in {command.folder}: install it, or start from its project."
        )
    return f"{flag}={command.paths.add_code(file) if file else name}"


def _project_registries(cwd: Path) -> dict[str, str]:
    """A project's `.npmrc` decides where npx gets a package from, and so which code is run."""
    marks = ("package.json", "node_modules")
    project = next(
        (one for one in (cwd, *cwd.parents) if any(os.path.lexists(one / mark) for mark in marks)), cwd
    )
    if project == Path.home() or not os.path.lexists(project / ".npmrc"):
        return {}
    found = re.findall(r"(?m)^ *((?:@[\w.-]+:)?registry) *= *\"?([^\s\"]+)", read_text(project / ".npmrc"))
    overridden = {name.lower() for name in os.environ}
    settings = {f"npm_config_{name}": os.path.expandvars(address) for name, address in found}
    return {name: address for name, address in settings.items() if name not in overridden}
