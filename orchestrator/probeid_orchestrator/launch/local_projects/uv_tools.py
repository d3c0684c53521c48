"""`uvx` uses the environment of `uv tool install` if that meets the request and has the same options."""

import os
import re
import tomllib
from collections.abc import Mapping
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from probeid.errors import UsageError
from probeid.launchers import PythonRequest
from probeid.launchers.packages import normalized
from probeid.model.values import Json, leaves
from probeid_orchestrator.launch.local_projects.command import LocalCommand
from probeid_orchestrator.text_files import read_text

_VARIABLE = re.compile(
    r"UV_(DEFAULT_INDEX|(EXTRA_)?INDEX(_URL|_STRATEGY)?|PRERELEASE|RESOLUTION|EXCLUDE_NEWER)"
)
_SWITCHES = ("no-build", "no-binary", "compile-bytecode")
_OPTION = re.compile(r"(extra-)?index(-url|-strategy)?|prerelease|resolution|exclude-newer")


def find(command: LocalCommand, request: PythonRequest) -> tuple[Path, Path] | None:
    """The program that would run, and its environment."""
    settings = {**os.environ, **command.env}
    data = settings.get("XDG_DATA_HOME") or "~/.local/share"
    folder = command.path(settings.get("UV_TOOL_DIR") or f"{data}/uv/tools") / request.requirements[0].name
    program, receipt = folder / "bin" / request.program, folder / "uv-receipt.toml"
    if _is_on(settings, "isolated") or not all(map(os.path.isfile, (program, receipt))):
        return None
    try:
        tool = _toml(receipt).get("tool")
        recorded = _option_values(tool.get("options") if isinstance(tool, dict) else None)
        is_used = (
            recorded == _asked_values(command, request, settings)
            and _has_python(folder, request.python)
            and _has_packages(folder, request)
        )
    except ValueError:
        raise UsageError(f"Cannot tell whether uvx would run the copy in {folder}: reinstall it.") from None
    return (program, folder) if is_used else None


def _asked_values(command: LocalCommand, request: PythonRequest, settings: Mapping[str, str]) -> set[str]:
    """Which indexes and which way of resolving, by flags, variables and the user's `uv.toml`."""
    flags = (option.partition("=")[2] for option in (*request.index_options, *request.resolver_options))
    variables = (word for name in filter(_VARIABLE.fullmatch, settings) for word in settings[name].split())
    values = set(map(_comparable, (*flags, *variables)))
    own_words = command.words[: len(command.words) - len(request.arguments)]
    values |= {name for name in _SWITCHES if f"--{name}" in own_words or _is_on(settings, name)}
    own = settings.get("UV_CONFIG_FILE") or f"{settings.get('XDG_CONFIG_HOME') or '~/.config'}/uv/uv.toml"
    for file in (command.path(own), Path("/etc/uv/uv.toml")):
        if file.is_file() and "--no-config" not in own_words:
            values |= _option_values(_toml(file))
    return values


def _is_on(settings: Mapping[str, str], switch: str) -> bool:
    return settings.get(f"UV_{switch.upper().replace('-', '_')}", "").lower() in ("1", "true", "yes", "on")


def _option_values(options: Json) -> set[str]:
    switches = {name for name in _SWITCHES if isinstance(options, dict) and options.get(name) is True}
    return switches | {
        _comparable(str(value))
        for path, value in leaves(options)
        if path
        and _OPTION.fullmatch(str(path[0]))
        and (path[-1] in (path[0], "url") or isinstance(path[-1], int))
    }


def _comparable(value: str) -> str:
    """A receipt has no index's name or credentials, and has the end of a day for its date."""
    return (
        "a date" if re.match(r"\d{4}-\d\d-\d\d", value) else re.sub(r"^[\w-]+=|(?<=//)[^/]*@|/$", "", value)
    )


def _toml(file: Path) -> dict[str, object]:
    return tomllib.loads(read_text(file))


def _has_python(folder: Path, wanted: str | None) -> bool:
    if wanted is None:
        return True
    found = re.search(r"(?m)^version(?:_info)? *= *(\d+(\.\d+)*)", read_text(folder / "pyvenv.cfg"))
    return found is not None and found[1] in SpecifierSet(f"=={wanted}.*" if wanted[0].isdigit() else wanted)


def _has_packages(folder: Path, request: PythonRequest) -> bool:
    sites = [str(site) for site in folder.glob("lib/*/site-packages")]
    installed = {normalized(one.name or ""): one for one in distributions(path=sites)}
    wanted = [Requirement(str(one)) for one in request.requirements]
    for requirement in wanted:
        found = installed.get(normalized(requirement.name))
        if found is None or not requirement.specifier.contains(found.version, prereleases=True):
            return False
        for needed in map(Requirement, found.requires or () if requirement.extras else ()):
            is_extra = needed.marker is not None and "extra" in str(needed.marker)
            asked = (
                needed.marker and needed.marker.evaluate({"extra": extra}) for extra in requirement.extras
            )
            if is_extra and any(asked) and needed not in wanted:
                wanted.append(needed)
    return True
