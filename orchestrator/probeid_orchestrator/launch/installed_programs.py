"""Tells the real `npx`, shell or bridge from another program of that name."""

import os
import re
import shutil
from pathlib import Path

from probeid_sandbox.discovery.host_files import is_system

_SHARED = re.compile(r"/(opt/(homebrew|local|conda|hostedtoolcache)|home/linuxbrew|snap|Applications)/.+")
_IN_HOME = re.compile(
    r"(\.(nvm|fnm|volta|asdf|nodenv|pyenv|bun|cargo|yarn|npm-global|linuxbrew|nix-profile|docker|rd|orbstack)"
    r"|\.config/nvm|\.local/(bin|pipx|(share|state)/(fnm\w*|mise|pnpm|uv|pipx))"
    r"|Library/(pnpm|Python|(Application Support|Caches)/fnm\w*)|(ana|mini)(conda|forge)3)/.+"
)


def is_installed(file: Path) -> bool:
    """Whether it lies where the system or a version manager puts programs, or on ProbeID's own PATH."""
    real = Path(os.path.realpath(file.parent), file.name)
    ours = {os.path.realpath(folder) for folder in os.get_exec_path() if Path(folder).is_absolute()}
    if is_system(real) or _SHARED.fullmatch(str(real)) or str(real.parent) in ours:
        return True
    homes = ((file, Path.home()), (real, Path.home().resolve()))
    return any(_IN_HOME.fullmatch(os.path.relpath(path, home)) for path, home in homes)


def find_program(word: str, folder: Path, search_path: str) -> Path | None:
    """The file that a shell in `folder` would run."""
    if "/" in word:
        file = folder / os.path.expanduser(word)  # noqa: PTH111 - pathlib raises on an unknown user.
        is_relative = not re.match(r"[/~]|\w:", word)  # A full path may be another machine's.
        return file if is_relative or os.path.lexists(file) else None
    found = shutil.which(word, path=os.pathsep.join(str(folder / one) for one in search_path.split(":")))
    return Path(found) if found else None


def first_foreign(words: list[str], folder: Path, search_path: str) -> Path | None:
    """The first of these programs that is not an installed one."""
    files = (find_program(word, folder, search_path) for word in words)
    return next((file for file in files if file and not is_installed(file)), None)
