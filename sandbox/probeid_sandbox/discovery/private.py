"""Which of the host's files a server is not shown, though they lie among those that it is."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from probeid_sandbox.limits import SEARCHED_FOLDERS
from probeid_sandbox.own_folders import home_folder

CREDENTIAL_NAMES = frozenset(
    {
        *(".aws", ".azure", ".docker", ".gnupg", ".kube", ".ssh"),
        *(".dev.vars", ".envrc", ".git-credentials", ".netrc", ".npmrc", ".pypirc", "credentials.json"),
        *("id_dsa", "id_ecdsa", "id_ed25519", "id_rsa"),
    }
)
CLIENT_NAMES = frozenset(  # Client configs hold the credentials of every server.
    {
        *(".claude", ".codeium", ".codex", ".copilot", ".cursor", ".gemini", ".vscode", ".zed"),
        *(".claude.json", ".mcp.json", "claude_desktop_config.json", "mcp_config.json"),
        *(".amazonq", ".cline", ".continue", "opencode.json", "opencode.jsonc"),
        *("cline_mcp_settings.json", "managed-mcp.json"),
    }
)
_CLIENT_PATH = re.compile(  # Those whose names are too common to hide, or that lie among code.
    r"/(goose/(config/)?(config|secrets)\.yaml|opencode/(config|auth|mcp-auth)\.json"
    r"|[Zz]ed/settings\.json|User/(mcp|settings)\.json|Users/[^/]+/AppData"
    r"|(\.kiro/(settings|agents)|\.continue/(mcpServers|agents|assistants)|\.amazonq)(/.+)?"
    r"|\.(claude|codex|continue|copilot|cursor|gemini|vscode|zed)/[^/]+\.(json|toml|ya?ml))\Z"
)
_CREDENTIAL_FILE = re.compile(r"\.env\..+|.*\.(env|key|p12|pfx)")
_COPY_SUFFIX = re.compile(r"(\.\d+)?\.(bak|backup|old|orig)\Z|~\Z")
_HISTORY_NAMES = (".git", ".hg")
_OWN_NAME = re.compile(r"\.probeid|signing-key\.pem|.+\.bank")
_STORE_PARTS = ("banks", "census", "earlier", "exposure", "runs")  # Those that hold probes.
_NOT_SEARCHED = re.compile(r"node_modules|site-packages|__pycache__|\.?venv|\.git|include|python3\.\d+")


def own_places(stores: Iterable[str]) -> set[Path]:
    """The keys and probes that are known without a search: in the home, `stores` and the default store."""
    home, default = _real(home_folder()), os.environ.get("PROBEID_STORE") or ".probeid"
    places = {_real(store) / part for store in (*stores, default) for part in _STORE_PARTS}
    # A home that is also the working folder holds the user's code as well.
    places.add(home / "signing-key.pem" if Path.cwd().is_relative_to(home) else home)
    return set(filter(os.path.lexists, places))


def is_own(path: Path, places: set[Path]) -> bool:
    """Whether a real path leads to a bank or a key. Whoever reads one can pass any check."""
    return any(map(_OWN_NAME.fullmatch, path.parts)) or not places.isdisjoint((path, *path.parents))


def holds_credentials(path: Path) -> bool:
    return _names_credentials(str(path)) or not CREDENTIAL_NAMES.isdisjoint(path.parts)


def _names_credentials(path: str) -> bool:
    """Also a copy that an editor, or `probeid wrap`, left beside such a file."""
    name = path.rpartition("/")[2]
    return bool(_CLIENT_PATH.search(_COPY_SUFFIX.sub("", path))) or any(
        each in CREDENTIAL_NAMES or each in CLIENT_NAMES or _CREDENTIAL_FILE.fullmatch(each)
        for each in {name, _COPY_SUFFIX.sub("", name)}
    )


def is_private(entry: os.DirEntry[str], *, in_project: bool) -> bool:
    """A project is shown unasked, and so also without its history, sockets and pipes."""
    name = entry.name
    if _names_credentials(entry.path):
        return True
    if _OWN_NAME.fullmatch(name) or (name in _STORE_PARTS and _is_store(Path(entry.path).parent)):
        return True
    is_channel = not (entry.is_symlink() or entry.is_file() or entry.is_dir())
    return in_project and (is_channel or name in _HISTORY_NAMES)


def search(top: Path, *, is_project: bool) -> Iterator[tuple[os.DirEntry[str], bool]]:
    """What lies in a folder, and whether it is private. Installed packages are passed over."""
    folders = [str(top)]
    for folder in folders:
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        for entry in entries:
            yield entry, (private := is_private(entry, in_project=is_project))
            if (
                not private
                and entry.is_dir(follow_symlinks=False)
                and not _NOT_SEARCHED.fullmatch(entry.name)
                and len(folders) < SEARCHED_FOLDERS
            ):
                folders.append(entry.path)


def _is_store(folder: Path) -> bool:
    try:
        return any(path.suffix == ".bank" for path in (folder / "banks").iterdir())
    except OSError:
        return False


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111 (`Path` raises on `~nobody`)
