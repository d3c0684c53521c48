"""What `uv run`, `poetry run` and `python -m` look for in the working folder: a venv, and modules."""

import os
import re
from pathlib import Path

from probeid.errors import UsageError
from probeid.launchers import parse
from probeid.launchers.uv_run import UvRun, parse_uv_run
from probeid.launchers.words import program_name
from probeid_orchestrator.launch.local_projects.command import LocalCommand
from probeid_orchestrator.text_files import read_text
from probeid_sandbox.discovery.host_files import is_venv, upwards

_NAMES_ITS_ENVIRONMENT = {
    "poetry": "poetry env info --path",
    "pipenv": "pipenv --venv",
    "pdm": "pdm venv list",
    "hatch": "hatch env find",
}


def spell_out(command: LocalCommand) -> None:
    if parse(command.words) is None and (run := parse_uv_run(command.words)):
        _uv_run(command, run)
    elif command.program in _NAMES_ITS_ENVIRONMENT and command.words[1:2] == ("run",) and command.words[2:]:
        _managed_run(command)
    _local_module(command)


def _local_module(command: LocalCommand) -> None:
    words = command.words
    runs_python = any(re.fullmatch(r"python[\d.]*", program_name(word)) for word in words)
    if not runs_python or "-m" not in words[:-1]:
        return
    names = words[words.index("-m") + 1].split(".")
    module, top = command.folder.joinpath(*names), command.folder / names[0]
    is_local = any(map(os.path.isfile, (f"{module}.py", f"{module}/__main__.py")))
    if is_local and all(map(str.isidentifier, names)):
        command.paths.add_code(top if top.is_dir() else top.with_suffix(".py"))
        command.derived["PYTHONPATH"] = str(command.folder)


def _uv_run(command: LocalCommand, run: UvRun) -> None:
    """`uv run` may write and fetch, so its environment is used as it stands."""
    options = dict(run.options)
    command.paths.cwd = command.path(options.get("--directory", ""))
    if not command.folder.is_dir():
        raise UsageError(f"`uv run` is to start in {command.folder}, which is not a folder.")
    command.read_env_files(map(command.path, run.values("--env-file")))
    words = [
        str(command.path(word)) if re.fullmatch(r"[^-].*\.py(:\w+)?", word) else word for word in run.words
    ]
    declared = _script_requirements(command.path(words[1])) if words[0] == "python" and words[1:] else None
    if wanted := run.values("-w", "--with") + (declared or []):
        command.note("`uv run` gets the packages that it names, and not those of a project.")
        python = [f"--python={value}" for flag, value in options.items() if flag in ("-p", "--python")]
        packages = [f"--from={wanted[0]}", *(f"--with={one}" for one in wanted[1:])]
        command.words = ("uvx", *python, *packages, *words)
    elif declared is None and (environment := _uv_environment(command, options)):
        _run_in(environment, command, words)
    else:
        command.note("`uv run` has no environment here, so its command is started directly.")
        command.words = ("python3" if words[0] == "python" else words[0], *words[1:])


def _uv_environment(command: LocalCommand, options: dict[str, str]) -> Path | None:
    start = command.path(options.get("--project", ""))
    settings = {**os.environ, **command.env}
    projects = [] if "--no-project" in options else list(upwards(start, "pyproject.toml"))
    if settings.get("VIRTUAL_ENV") and ("--active" in options or not projects):
        return command.path(settings["VIRTUAL_ENV"])
    if not projects:
        return next((marker.parent for marker in upwards(start, ".venv/pyvenv.cfg")), None)
    workspaces = (file for file in projects[1:] if "[tool.uv.workspace]" in read_text(file))
    for file in (projects[0], *workspaces):
        environment = file.parent / settings.get("UV_PROJECT_ENVIRONMENT", ".venv")
        if is_venv(environment):
            return environment
    if not re.search(r"(?m)^\[(project|tool\.uv\.workspace)\]", read_text(projects[0])):
        return None
    raise UsageError(
        f"`uv run` needs the project's environment: run `uv sync` in {projects[0].parent} first."
    )


def _managed_run(command: LocalCommand) -> None:
    """Only the manager knows where else it keeps an environment, and asking it runs the project's plugins."""
    projects = (*upwards(command.folder, "pyproject.toml"), *upwards(command.folder, "Pipfile"))
    environment = (projects[0].parent if projects else command.folder) / ".venv"
    if command.program == "hatch" or not is_venv(environment):
        raise UsageError(
            f"`{command.program} run` does not work in a sandbox: launch ENVIRONMENT/bin/PROGRAM, "
            f"with the environment that `{_NAMES_ITS_ENVIRONMENT[command.program]}` prints."
        )
    _run_in(environment, command, list(command.words[2:]))


def _run_in(environment: Path, command: LocalCommand, words: list[str]) -> None:
    own = environment / "bin" / words[0]
    program = str(own) if "/" not in words[0] and os.path.lexists(own) else words[0]
    command.note(f"`{command.program} run` is replaced by the environment in {environment}, as it stands.")
    command.words = (program, *words[1:])


def _script_requirements(script: Path) -> list[str] | None:
    """Those that it declares in a `# /// script` block, if it has one."""
    import tomllib

    if script.suffix != ".py" or not os.path.lexists(script):
        return None
    block = re.search(r"^# /// script\n((?:#.*\n)*?)# ///$", read_text(script), re.MULTILINE)
    if block is None:
        return None
    try:
        return [str(one) for one in tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])).get("dependencies", ())]
    except (tomllib.TOMLDecodeError, TypeError):
        raise UsageError(
            f"The `# /// script` block of {script} does not list its dependencies in TOML."
        ) from None
