"""Finds a Python of a wanted version: an installed one, or else one that uv fetches."""

import json
import os
import subprocess
import sys
import sysconfig
from functools import cache
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version
from uv import find_uv_bin

from probeid import limits
from probeid.errors import InstallError, UsageError
from probeid_sandbox.own_folders import cache_folder

# A version manager's shims start only the version that is selected, so its folders are searched instead.
_MANAGERS = (
    ("PYENV_ROOT", ".pyenv", "versions/3*/bin"),
    ("ASDF_DATA_DIR", ".asdf", "installs/python/3*/bin"),
    ("MISE_DATA_DIR", ".local/share/mise", "installs/python/3*/bin"),
)
_OLDEST = Version("3.8")  # That uv installs for.

# find_uv_bin reads these. Python 3.11 loads them with no lock, and a second thread would find them empty.
sysconfig.get_config_vars()


def installed_python(versions: str) -> Path | None:
    """Our own if `versions` allow it, else the nearest to ours. They read `3.12` or `>=3.12`."""
    allowed, ours = _specifiers(versions), Version(".".join(map(str, sys.version_info[:3])))
    if ours in allowed:
        return Path(sys.executable).resolve()
    found = _installed(_search_path())
    fitting = sorted((one for one in found if one in allowed and one >= _OLDEST), reverse=True)
    return found[min(fitting, key=lambda one: abs(one.minor - ours.minor))] if fitting else None


def python_for(versions: str) -> Path:
    """As `installed_python`, but fetches one into the cache where there is none."""
    if python := installed_python(versions):
        return python
    fetched = _uv("install", "--no-bin", f"--install-dir={_fetched_folder()}", "--", versions)
    if python := installed_python(versions):
        return python
    raise InstallError(
        f"No Python {versions} is installed or could be fetched: run `uv python install '{versions}'`.",
        fetched.stderr,
    )


def _specifiers(versions: str) -> SpecifierSet:
    try:
        return SpecifierSet(f"=={versions}.*" if versions[:1].isdigit() else versions)
    except InvalidSpecifier:
        raise UsageError(f"{versions} is no version of Python: give one such as 3.12.") from None


def _fetched_folder() -> Path:
    return cache_folder() / "pythons"


def _search_path() -> str:
    folders = [Path(one) for one in os.get_exec_path() if Path(one).name != "shims"]
    for variable, default, pattern in _MANAGERS:
        folders += sorted(Path(os.environ.get(variable) or Path.home() / default).glob(pattern))
    return os.pathsep.join(map(str, (*folders, *sorted(_fetched_folder().glob("*/bin")))))


@cache
def _installed(search_path: str) -> dict[Version, Path]:
    listed = _uv("list", "--only-installed", "--output-format=json", PATH=search_path)
    if listed.returncode:
        raise InstallError("uv could not list the installed versions of Python.", listed.stderr)
    return {
        Version(one["version"]): Path("/", one["path"]).resolve()
        for one in reversed(json.loads(listed.stdout))
        if (one["implementation"], one["variant"]) == ("cpython", "default")
    }


def _uv(*arguments: str, **env: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            [find_uv_bin(), "--color=never", "python", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            cwd="/",
            env=os.environ | env,
            timeout=limits.INSTALL_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise InstallError(f"`uv python {arguments[0]}` did not finish in time.") from None
