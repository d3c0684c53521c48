"""Tells the real `npx`, shell or bridge from another program of that name."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from probeid.errors import UsageError
from probeid.launchers.bridges import is_bridge
from probeid.launchers.packages import NPM_SCRIPT
from probeid.launchers.words import arguments_after, program_name, without_cmd, without_env, without_prefixes
from probeid_sandbox.discovery.host_files import head_of, is_broad, is_system

# These fetch, or write to their project, so a sandbox cannot run them as they are.
_ON_NODE = ("npx", "npm", "pnpx", "pnpm", "yarn", "bunx", "bun x", "bun --bun x")
_WITHOUT_NODE = ("uvx", "uv", "pipx", "docker", "podman", "poetry run", "pdm run", "pipenv run", "hatch run")
_SHARED = re.compile(
    r"/(opt/(homebrew|local|hostedtoolcache|(ana|mini)?(conda|forge)3?|node(js)?([-\d][^/]*)?|nvm|uv|pipx)"
    r"|home/linuxbrew|snap|Applications|mnt/[a-z]/Program Files)/.+"
)
_IN_HOME = re.compile(
    r"(\.(nvm|fnm|volta|asdf|nodenv|pyenv|bun|cargo|yarn|npm-global|linuxbrew|nix-profile|docker|rd|orbstack)"
    r"|\.(n|nvs|nodebrew|proto|pixi|rye|poetry)|n/bin|\.local/share/(nvm|pypoetry)"
    r"|\.config/nvm|\.local/(bin|pipx|(share|state)/(fnm\w*|mise|pnpm|uv|pipx))"
    r"|Library/(pnpm|Python|(Application Support|Caches)/fnm\w*)|(ana|mini)(conda|forge)3)/.+"
)
_NPM, _UV = "lib/node_modules/npm", ("uv", "uvx")
_IN_ANY_HOME = re.compile(r"/(root|home/[^/]+|Users/[^/]+)/(.+)")


def is_installed(file: Path) -> bool:
    """Whether it lies where the system or a version manager puts programs, or on ProbeID's own PATH."""
    real = Path(os.path.realpath(file.parent), file.name)
    ours = {os.path.realpath(folder) for folder in os.get_exec_path() if Path(folder).is_absolute()}
    if is_system(real) or _SHARED.fullmatch(str(real)) or str(real.parent) in ours:
        return True
    if (other := _IN_ANY_HOME.fullmatch(str(real))) and _IN_HOME.fullmatch(other[2]):  # As under sudo.
        return True
    homes = ((file, Path.home()), (real, Path.home().resolve()))
    return any(_IN_HOME.fullmatch(os.path.relpath(path, home)) for path, home in homes)


def find_program(word: str, folder: Path, search_path: str) -> Path | None:
    """The file that a shell in `folder` would run."""
    if "/" in word or "\\" in word:
        file = folder / os.path.expanduser(word)  # noqa: PTH111 - pathlib raises on an unknown user.
        is_relative = not re.match(r"[/\\~%$]|\w:", word)  # A full path may be another machine's.
        return file if is_relative or os.path.lexists(file) else None
    found = shutil.which(word, path=os.pathsep.join(str(folder / one) for one in search_path.split(":")))
    return Path(found) if found else None


def first_foreign(words: list[str], folder: Path, search_path: str) -> Path | None:
    """The first of these programs that is not an installed one."""
    files = (find_program(word, folder, search_path) for word in words)
    unknown = (file for file in files if file and not is_installed(file))
    return next((file for file in unknown if not _is_unpacked(file, folder)), None)


def _is_unpacked(file: Path, project: Path) -> bool:
    """Whether it is part of Node's or uv's own download, anywhere but in the project."""
    real, project = Path(os.path.realpath(file)), Path(os.path.realpath(project))
    if real.is_relative_to(project) and not is_broad(project):
        return False
    if real.name == "node":
        return bool(head_of(real.parent.parent / _NPM / "bin/npx-cli.js"))
    if real.name in _UV:
        return all(head_of(real.with_name(name), 2) not in (b"", b"#!") for name in _UV)
    return real.match(f"{_NPM}/bin/np[mx]-cli.js")


def is_runner(words: Sequence[str]) -> bool:
    return arguments_after(words, *_ON_NODE, *_WITHOUT_NODE) is not None or is_bridge(words)


def foreign_launcher(words: tuple[str, ...], folder: Path, search_path: str) -> Path | None:
    """The first program that ProbeID would drop or stand in for, though it is not an installed one."""
    plain = without_cmd(words)
    rest, assigned = without_prefixes(words)
    managed = without_env(plain)[0]
    outer = [one[0] for one in (words, plain) if one and program_name(one[0]) in ("cmd", "env", "cross-env")]
    inner = [*managed[:1]] * (managed != rest) + _stood_in_for(rest)
    inner_path = assigned.get("PATH", search_path)
    return first_foreign(outer, folder, search_path) or first_foreign(inner, folder, inner_path)


def require_installed_launcher(words: tuple[str, ...], env: Mapping[str, str], folder: Path) -> None:
    if file := foreign_launcher(words, folder, env.get("PATH", os.environ.get("PATH", ""))):
        raise UsageError(
            f"The launch runs {file}, which is not an installed `{file.name}`: name the installed one, "
            "or if this is the real one, put its folder on ProbeID's own PATH."
        )


def _stood_in_for(words: tuple[str, ...]) -> list[str]:
    if words[1:] and program_name(words[0]) == "node":
        if NPM_SCRIPT.fullmatch(program_name(words[1])) or is_bridge(words):
            return [words[0], words[1] if re.search(r"[/\\]", words[1]) else f"./{words[1]}"]
        return [words[0]] * (words[1] == "--run")
    if arguments_after(words, *_WITHOUT_NODE) is not None:
        return [words[0]]
    return [words[0], "node"] if is_runner(words) else []  # `npx` itself runs on the first Node on the path.
