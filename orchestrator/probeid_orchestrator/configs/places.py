"""Where each client keeps its config, and which project a config belongs to."""

import os
import sys
from pathlib import Path

_IN_PROJECT = (
    ".mcp.json",
    ".cursor/mcp.json",
    ".vscode/mcp.json",
    ".vscode/settings.json",
    ".gemini/settings.json",
    ".codex/config.toml",
    ".zed/settings.json",
)
_IN_HOME = (".cursor/mcp.json", ".codeium/windsurf/mcp_config.json", ".gemini/settings.json")
_IN_APPLICATION_SETTINGS = (
    "Claude/claude_desktop_config.json",
    *(f"{app}/User/{file}" for app in ("Code", "Code - Insiders") for file in ("mcp.json", "settings.json")),
)
_CLIENT_FOLDERS = {Path(name).parent.name for name in _IN_PROJECT} - {""} | {".devcontainer"}


def find_configs(cwd: Path) -> list[Path]:
    """Those of the project that `cwd` is in, then the user's own."""
    home = Path.home()
    settings = _folder("XDG_CONFIG_HOME", home / ".config")
    applications = home / "Library" / "Application Support" if sys.platform == "darwin" else settings
    places = [
        *(folder / name for folder in _up_to_repository(cwd.absolute()) for name in _IN_PROJECT),
        _folder("CLAUDE_CONFIG_DIR", home) / ".claude.json",
        *(home / name for name in _IN_HOME),
        _folder("CODEX_HOME", home / ".codex") / "config.toml",
        _folder("COPILOT_HOME", home / ".copilot") / "mcp-config.json",
        settings / "zed" / "settings.json",
        *(applications / name for name in _IN_APPLICATION_SETTINGS),
    ]
    found: dict[Path, Path] = {}
    for path in filter(os.path.isfile, places):
        found.setdefault(path.resolve(), path)
    return list(found.values())


def workspace_of(config: Path) -> Path:
    """What relative paths and `${workspaceFolder}` start from: the config's project, or else here."""
    folder = config.absolute().parent
    if folder.name in _CLIENT_FOLDERS and folder.parent != Path.home():
        return folder.parent
    return folder if config.name == ".mcp.json" or config.suffix == ".code-workspace" else Path.cwd()


def _up_to_repository(cwd: Path) -> list[Path]:
    """Outside a repository, a parent folder may be anyone's."""
    folders = [cwd, *cwd.parents]
    root = next((index for index, folder in enumerate(folders) if os.path.lexists(folder / ".git")), 0)
    return folders[: root + 1]


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)
