"""What Python runs from a `site-packages` as it starts, and what uv runs to build a package from source."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from probeid.code.install_code import InstallStep
from probeid.launchers.packages import normalized
from probeid.model.values import stable_json
from probeid_workers.install.install_code.steps import file_within, make_step, read_code
from probeid_workers.install.inventory import read_object

VIRTUALENV_HOOK = "_virtualenv.pth"  # Written by the tool that made the environment.

_SOURCE_BUILD = "source build"
_BUILD_SCRIPTS = ("setup.py", "build.py", "hatch_build.py", "pdm_build.py")
_START_MODULES = ("sitecustomize", "usercustomize")
_IMPORT = re.compile(r"""\b(?:import|from)\s+([\w.]+(?:\s*,\s*[\w.]+)*)|import(?:__|_module)\(\W+([\w.]+)""")
_MODULE_FILE = re.compile(r"\w+(\.pyc?|(\.[\w-]+)?\.so)")


def start_steps(site: Path, *, is_users: bool) -> list[InstallStep]:
    """In an environment that `is_users`, what its own tools and editable projects put there is left out."""
    records = cache(lambda: _records(site))
    steps = []
    for trigger, command, file, imported in _start_hooks(site):
        info = records().get(str(file.relative_to(site)))
        if is_users and (_is_editable(info) if info else trigger == VIRTUALENV_HOOK):
            continue
        name, _, version = info.stem.partition("-") if info else (trigger, "", "")
        files = {str(one.relative_to(site)): one for one in imported}
        steps.append(make_step(normalized(name) if info else name, version, trigger, command, files))
    return steps


def unbuilt_step(name: str, releases: int) -> InstallStep:
    """For releases that were passed over for having no wheel. They were not read, so one more is a change."""
    return make_step(name, "", _SOURCE_BUILD, f"builds a newer release; {releases} with no wheel", {})


def built_steps(downloads: Path, packages: Mapping[str, str]) -> Iterator[InstallStep]:
    """For the packages whose source uv has unpacked into its cache."""
    for name, version in packages.items():
        patterns = (f"sdists-v*/{index}/{name}/{version}/*/src" for index in ("pypi", "index/*"))
        for source in [found for pattern in patterns for found in sorted(downloads.glob(pattern))][:1]:
            system = _build_system(file_within(downloads, source / "pyproject.toml"))
            folders = system.get("backend-path")
            backend = (source / str(one) for one in (folders if isinstance(folders, list) else ()))
            paths = [
                *map(source.joinpath, _BUILD_SCRIPTS),
                *(one for at in backend for one in at.glob("*.py")),
            ]
            files = {str(file.relative_to(source)): file for file in _within(source, paths)}
            yield make_step(
                name, version, _SOURCE_BUILD, stable_json(system) if system else "setup.py", files
            )


def _start_hooks(site: Path) -> Iterator[tuple[str, str, Path, list[Path]]]:
    """Each with its trigger, its command, the file that sets it off, and the modules that it names."""
    hooks = {
        file: read_code(file).decode("utf-8-sig", "replace").splitlines()
        for file in _within(site, sorted(site.glob("*.pth")))
    }
    added = (site / line.rstrip() for lines in hooks.values() for line in lines if line.strip())
    folders = list(dict.fromkeys((site, *filter(_is_folder, added))))
    for file, lines in hooks.items():
        if code := "\n".join(line for line in lines if line.startswith(("import ", "import\t"))):
            names = (name.strip() for match in _IMPORT.findall(code) for name in "".join(match).split(","))
            yield file.name, code, file, [one for name in names for one in _module(name, folders, site)]
    for name in _START_MODULES:
        if files := _module(name, folders, site):
            yield name, f"import {name}", files[0], files


def _module(name: str, folders: Iterable[Path], site: Path) -> list[Path]:
    """The files that importing it runs first: its own, and those of the packages that hold it."""
    paths: list[Path] = []
    for folder in folders:
        for part in filter(str.isidentifier, name.split(".")):
            paths += [*folder.glob(f"{part}.*"), *folder.glob(f"{part}/__init__.*")]
            folder = folder / part
    return _within(site, sorted(path for path in paths if _MODULE_FILE.fullmatch(path.name)))


def _within(folder: Path, paths: Iterable[Path]) -> list[Path]:
    return [file for path in paths if (file := file_within(folder, path))]


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except OSError:  # A line of code may be too long for a name.
        return False


def _records(site: Path) -> dict[str, Path]:
    """The `.dist-info` folder of each installed file."""
    return {
        line.rsplit(",", 2)[0]: record.parent
        for record in _within(site, sorted(site.glob("*.dist-info/RECORD")))
        for line in read_code(record).decode(errors="replace").splitlines()
    }


def _is_editable(info: Path) -> bool:
    folder = read_object(info / "direct_url.json").get("dir_info")
    return isinstance(folder, dict) and folder.get("editable") is True


def _build_system(project: Path | None) -> dict[str, object]:
    try:
        system = tomllib.loads(read_code(project).decode()).get("build-system") if project else None
    except ValueError:
        return {}
    return system if isinstance(system, dict) else {}
