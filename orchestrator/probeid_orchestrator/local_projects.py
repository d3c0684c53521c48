"""Launches that start something already installed in the working folder, which a sandbox does not see."""

import os
import re
import tomllib
from pathlib import Path

from probeid.errors import UsageError
from probeid_orchestrator.launch_paths import PathSorter, absolute
from probeid_orchestrator.text_files import read_text
from probeid_workers.launching import NpmRequest, parse
from probeid_workers.launching.inventory import own_executable, read_object
from probeid_workers.launching.options import arguments_after, program_name, read_options

_UV_VALUED = ("--directory", "--project", "-p", "--python", "-w", "--with")
_UV_SWITCHES = (
    "-q",
    "--quiet",
    "--frozen",
    "--locked",
    "--no-sync",
    "--offline",
    "--no-dev",
    "--all-extras",
    "--script",
    "--no-project",
)


def as_local_command(
    command: tuple[str, ...], cwd: Path, paths: PathSorter
) -> tuple[tuple[str, ...], dict[str, str]]:
    """The command that would in fact run from `cwd`, and the variables it then needs."""
    request = parse(command)
    if isinstance(request, NpmRequest):
        own_copy = _project_npx(request, cwd, paths)
        return (own_copy, {}) if own_copy else (command, _project_registries(cwd))
    if request is None and "run" in (arguments_after(command, "uv") or ()):
        command, cwd = _uv_run(command, cwd, paths)
    return command, _local_module(command, cwd, paths)


def _local_module(command: tuple[str, ...], cwd: Path, paths: PathSorter) -> dict[str, str]:
    """`python -m` looks in the working folder, which is another one in a sandbox."""
    runs_python = any(re.fullmatch(r"python[\d.]*", program_name(word)) for word in command)
    if not runs_python or "-m" not in command[:-1]:
        return {}
    names = command[command.index("-m") + 1].split(".")
    module = cwd.joinpath(*names)
    if not all(map(str.isidentifier, names)):
        return {}
    if not any(map(os.path.isfile, (f"{module}.py", f"{module}/__main__.py"))):
        return {}
    top = cwd / names[0]
    paths.add_code(top if top.is_dir() else cwd / f"{names[0]}.py")
    return {"PYTHONPATH": str(cwd)}


def _project_npx(request: NpmRequest, cwd: Path, paths: PathSorter) -> tuple[str, ...] | None:
    """Given no version, npx prefers the project's own copy to the registry's."""
    name, versions = request.packages[0]
    if versions or request.program:
        return None
    for modules in (folder / "node_modules" for folder in (cwd, *cwd.parents)):
        program = modules / ".bin" / (own_executable(read_object(modules / name / "package.json")) or name)
        if os.access(program, os.X_OK):
            paths.add_code(modules)
            paths.notes.append(
                f"npx would run the project's own copy, so that is what is started: {program}."
            )
            return (str(program), *request.arguments)
    return None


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


def _uv_run(command: tuple[str, ...], cwd: Path, paths: PathSorter) -> tuple[tuple[str, ...], Path]:
    """The command and its folder. `uv run` may write and fetch, so its environment is used as it stands."""
    before, rest = read_options("uv", command[1:], _UV_VALUED, _UV_SWITCHES)
    after, rest = read_options("uv run", rest[1:], _UV_VALUED, (*_UV_SWITCHES, "-m", "--module"))
    options = dict(before + after)
    folder = absolute(options.get("--directory", ""), cwd)
    start = absolute(options.get("--project", ""), folder)
    if not rest:
        raise UsageError("The `uv run` launch names nothing to run.")
    words = [str(folder / word) if re.fullmatch(r"[^-].*\.py(:\w+)?", word) else word for word in rest]
    if "-m" in options or "--module" in options:
        words.insert(0, "-m")
    if words[0] == "-m" or words[0].endswith(".py"):
        words.insert(0, "python")
    wanted = [value for flag, value in before + after if flag in ("-w", "--with")]
    wanted += _script_requirements(folder / rest[0])
    if wanted:
        paths.notes.append("`uv run` gets the packages that it names, and not those of a project.")
        python = [f"--python={value}" for flag, value in options.items() if flag in ("-p", "--python")]
        packages = (f"--from={wanted[0]}", *(f"--with={one}" for one in wanted[1:]))
        return ("uvx", *python, *packages, *words), folder
    project = next(
        (one for one in (start, *start.parents) if os.path.lexists(one / ".venv/pyvenv.cfg")), None
    )
    if project is None:
        raise UsageError(f"`uv run` needs the project's environment: run `uv sync` in {start} first.")
    paths.notes.append(f"`uv run` is replaced by the environment in {project / '.venv'}, as it stands.")
    return (str(project / ".venv" / "bin" / words[0]), *words[1:]), folder


def _script_requirements(script: Path) -> list[str]:
    """Those that it declares in a `# /// script` block."""
    if script.suffix != ".py" or not os.path.lexists(script):
        return []
    block = re.search(r"^# /// script\n((?:#.*\n)*?)# ///$", read_text(script), re.MULTILINE)
    try:
        declared = tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])) if block else {}
        return [str(one) for one in declared.get("dependencies", ())]
    except (tomllib.TOMLDecodeError, TypeError):
        raise UsageError(
            f"The `# /// script` block of {script} does not list its dependencies in TOML."
        ) from None
