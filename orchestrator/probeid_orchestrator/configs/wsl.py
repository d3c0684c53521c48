"""The Windows side of a machine, as WSL shows it: its drives, its paths and its user's folder."""

# ruff: noqa: PTH112 - pathlib raises in a folder that we may not enter, and os.path does not.

import configparser
import os
import re
from contextlib import suppress
from pathlib import Path

from probeid.errors import UsageError
from probeid_orchestrator.text_files import read_text

WSL_SETTINGS = Path("/etc/wsl.conf")
_NOT_USERS = ("All Users", "Default", "Default User", "Public")
_ON_DRIVE = re.compile(r"(?:\\\\\?\\)?([A-Za-z]):[\\/](?!/)(.*)", re.DOTALL)
_IN_DISTRIBUTION = re.compile(r"[\\/]{2}wsl(?:\$|\.localhost)[\\/]([^\\/]+)(.*)", re.DOTALL | re.IGNORECASE)


def drives() -> Path | None:
    """The folder that holds `c`, or None outside WSL."""
    settings = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes="#")
    with suppress(UsageError, configparser.Error):
        settings.read_string(read_text(WSL_SETTINGS))
    root = Path(settings.get("automount", "root", fallback="/mnt").strip("\"'"))
    return root if os.path.isdir(root / "c" / "Users") else None


def windows_home() -> Path | None:
    """WSL passes on the user's PATH, which names it. Failing that, it is the only one that can be read."""
    if (root := drives()) is None:
        return None
    if os.path.isdir(named := linux_path(os.environ.get("USERPROFILE", ""))):
        return Path(named)
    users = root / "c" / "Users"
    for folder in map(Path, os.get_exec_path()):
        if folder.is_relative_to(users) and folder.relative_to(users).parts[1:2] == ("AppData",):
            return users / folder.relative_to(users).parts[0]
    readable = [
        home
        for home in users.glob("*")
        if home.name not in _NOT_USERS and os.access(home / "AppData", os.R_OK)
    ]
    return readable[0] if len(readable) == 1 else None


def linux_path(text: str) -> str:
    """`/mnt/c/x` for `C:\\x`. Other text stays as it is, and so does all text outside WSL."""
    if (found := _ON_DRIVE.fullmatch(text)) and (root := drives()):
        return str(root / found[1].lower() / found[2].replace("\\", "/").lstrip("/"))
    if (found := _IN_DISTRIBUTION.fullmatch(text)) and is_this_distribution(found[1]):
        return found[2].replace("\\", "/") or "/"
    return text


def is_this_distribution(name: str) -> bool:
    return name.lower() == os.environ.get("WSL_DISTRO_NAME", "").lower()
