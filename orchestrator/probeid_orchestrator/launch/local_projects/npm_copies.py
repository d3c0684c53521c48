"""Before it asks a registry, `npx` looks for a program of that name, and then for the package."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from probeid import limits
from probeid.errors import CouldNotRunError
from probeid.launchers import NpmRequest
from probeid_orchestrator.launch.local_projects.command import LocalCommand
from probeid_orchestrator.text_files import read_text
from probeid_sandbox.discovery.host_files import upwards
from probeid_workers.install.inventory import own_executable, read_object

_TAG = re.compile(r"(?!v\d|[xX](\.|$))[A-Za-z][\w.-]*")
_SATISFIES = """
const [npm, version, range] = process.argv.slice(1);
console.log(require("module").createRequire(npm)("semver").satisfies(version, range));
"""


def find(command: LocalCommand, request: NpmRequest) -> tuple[Path, Path] | None:
    """The program that would run, and the folder of its code."""
    name, wanted = request.packages[0]
    if request.packages[1:] or _TAG.fullmatch(wanted):  # A tag is always looked up in the registry.
        return None
    if (wanted or request.program) and not request.is_for_npm:
        return None
    places = [(modules / ".bin", modules) for modules in upwards(command.folder, "node_modules")]
    own = len(places)
    if request.is_for_npm and not request.program and (prefix := _global_prefix(command)):
        places.append((prefix / "bin", prefix / "lib" / "node_modules"))
    by_name = [(at, name) for at in range(len(places)) if not wanted and not request.program]
    by_package = (
        (at, request.program or own_executable(manifest))
        for at, (_, modules) in enumerate(places)
        if (manifest := read_object(modules / name / "package.json"))
        and (not wanted or _satisfies(command, str(manifest.get("version")), wanted))
    )
    for at, executable in (*by_name, *by_package):
        programs, modules = places[at]
        if executable and os.access(program := programs / executable, os.X_OK):
            return program, modules if at < own else _global_package(program, modules)
    return None


def _global_package(program: Path, modules: Path) -> Path:
    """The other global packages are no part of the server."""
    real = program.resolve()
    return next((one for one in real.parents if one.parent == modules.resolve()), real)


def _programs(command: LocalCommand) -> tuple[Path, Path] | None:
    """The client's node and npm."""
    beside = [str(command.path(command.words[0]).parent)] if "/" in command.words[0] else []
    search = os.pathsep.join(filter(None, (*beside, command.env.get("PATH"), os.environ.get("PATH"))))
    node, npm = shutil.which("node", path=search), shutil.which("npm", path=search)
    return (Path(node).resolve(), Path(npm).resolve()) if node and npm else None


def _global_prefix(command: LocalCommand) -> Path | None:
    settings = {**os.environ, **command.env}
    variables = {name.lower(): value for name, value in settings.items()}
    if prefix := variables.get("npm_config_prefix"):
        return command.path(prefix)
    if (programs := _programs(command)) is None:
        return None
    node, npm = programs
    default = command.path(settings.get("PREFIX") or str(node.parents[1]))
    user = command.path(variables.get("npm_config_userconfig") or "~/.npmrc")
    for file in (user, default / "etc" / "npmrc", npm.parents[1] / "npmrc"):
        if file.is_file() and (
            found := re.findall(r"(?m)^ *prefix *= *\"?([^\"\r\n]*[^\"\s])", read_text(file))
        ):
            return command.path(os.path.expandvars(found[-1]))
    return default


def _satisfies(command: LocalCommand, version: str, wanted: str) -> bool:
    if re.fullmatch(r"\d+\.\d+\.\d+(-[\w.-]+)?", wanted):
        return version == wanted
    # npm's own library reads the range. The config's PATH has no say here, as this runs outside a sandbox.
    node, npm = shutil.which("node"), shutil.which("npm")
    try:
        words = [str(node), "-e", _SATISFIES, "--", os.path.realpath(str(npm)), version, wanted]
        asked = subprocess.run(words, cwd="/", capture_output=True, check=True, timeout=limits.START_SECONDS)
    except (OSError, ValueError, subprocess.SubprocessError):
        raise CouldNotRunError(f"npm could not say whether an installed copy is within {wanted}.") from None
    return asked.stdout.strip() == b"true"
