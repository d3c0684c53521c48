"""Where each client keeps its config, and which project a config belongs to."""

# ruff: noqa: PTH112, PTH113 - pathlib raises in a folder that we may not enter, and os.path does not.

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from probeid_orchestrator.configs.plugins import claude_plugins, gemini_extensions, plugin_of
from probeid_orchestrator.configs.wsl import drives, windows_home

_OPENCODE = ("opencode.json", "opencode.jsonc")
_CONTINUE = tuple(
    f"{folder}/*.{suffix}"
    for folder in ("mcpServers/**", "agents", "assistants")
    for suffix in ("yaml", "yml", "json")
)
_KIRO = ("settings/mcp.json", "agents/*.json")
_AMAZON_Q = ("mcp.json", "default.json", "agents/*.json", "cli-agents/*.json")
_CLINE = "settings/cline_mcp_settings.json"
_IN_PROJECT = {  # By folder.
    "": (".mcp.json", *_OPENCODE),
    ".cursor": ("mcp.json",),
    ".vscode": ("mcp.json", "settings.json"),
    ".gemini": ("settings.json",),
    ".codex": ("config.toml",),
    ".zed": ("settings.json",),
    ".opencode": _OPENCODE,
    ".continue": _CONTINUE,
    ".kiro": _KIRO,
    ".amazonq": _AMAZON_Q,
}
_IN_APPLICATION_SETTINGS = (
    "Claude/claude_desktop_config.json",
    *(f"{app}/User/{file}" for app in ("Code", "Code - Insiders") for file in ("mcp.json", "settings.json")),
    f"*/User/globalStorage/saoudrizwan.claude-dev/{_CLINE}",  # In VS Code, or in any editor made from it.
)
_ONLY_ON_WINDOWS = (
    "Roaming/Zed/settings.json",
    "Roaming/Block/goose/config/config.yaml",
    "Local/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",  # From the Store.
)
_MAC_SETTINGS = "Library/Application Support"
_CLIENT_FOLDERS = _IN_PROJECT.keys() - {""} | {".devcontainer"}
SYSTEM_ROOT = Path("/")


def find_configs(cwd: Path) -> list[Path]:
    """Those of the project that `cwd` is in, then the user's own, then the administrator's."""
    folders = _up_to_repository(cwd.absolute())
    places = [
        *(path for up in folders for name, files in _IN_PROJECT.items() for path in _in(up / name, *files)),
        *own_configs(),
        *_plugin_configs(Path.home(), os.environ, folders),
        *windows_configs(),
        *(_plugin_configs(home, {}, folders) if (home := windows_home()) else ()),
        *managed_configs(),
    ]
    found: dict[Path, Path] = {}
    for path in filter(os.path.isfile, places):
        found.setdefault(path.resolve(), path)
    return list(found.values())


def own_configs() -> Iterator[Path]:
    home = Path.home()
    settings = _folder(os.environ, "XDG_CONFIG_HOME", home / ".config")
    yield from _in_home(home, settings, os.environ)
    yield from (settings / "zed" / "settings.json", settings / "goose" / "config.yaml")
    yield from _in(home / _MAC_SETTINGS if sys.platform == "darwin" else settings, *_IN_APPLICATION_SETTINGS)
    yield home / ".vscode-server/data/User/globalStorage/saoudrizwan.claude-dev" / _CLINE


def windows_configs() -> Iterator[Path]:
    """Those of the clients that run on Windows, when we run in WSL."""
    if home := windows_home():
        yield from _in_home(home, home / ".config", {})
        yield from _in(home / "AppData" / "Roaming", *_IN_APPLICATION_SETTINGS)
        yield from _in(home / "AppData", *_ONLY_ON_WINDOWS)
    if root := drives():
        yield root / "c/Program Files/ClaudeCode/managed-mcp.json"
        yield from _in(root / "c/ProgramData/opencode", *_OPENCODE)


def managed_configs() -> Iterator[Path]:
    is_mac = sys.platform == "darwin"
    settings = SYSTEM_ROOT / (_MAC_SETTINGS if is_mac else "etc")
    yield settings / ("ClaudeCode" if is_mac else "claude-code") / "managed-mcp.json"
    yield from _in(settings / "opencode", *_OPENCODE)


def is_among(config: Path, places: Iterable[Path]) -> bool:
    return os.path.realpath(config) in map(os.path.realpath, places)


def is_for_windows(config: Path) -> bool:
    home, config = windows_home(), config.absolute()
    in_plugins = home and any(config.is_relative_to(home / client) for client in (".claude", ".gemini"))
    return bool(in_plugins) or is_among(config, windows_configs())


def workspace_of(config: Path) -> Path:
    """What relative paths and `${workspaceFolder}` start from: the config's project, or else here."""
    return project_of(config) or Path.cwd()


def project_of(config: Path) -> Path | None:
    config = Path(os.path.normpath(config.absolute()))
    if (plugin := plugin_of(config)) and plugin.is_installed:
        return None
    for depth, folder in enumerate(config.parents):
        patterns = _IN_PROJECT.get(folder.name, ())
        if folder.name in _CLIENT_FOLDERS and (depth == 0 or config in _in(folder, *patterns)):
            return None if folder.parent in (Path.home(), windows_home()) else folder.parent
    if config.name in _OPENCODE and is_among(
        config, (*own_configs(), *windows_configs(), *managed_configs())
    ):
        return None
    return config.parent if config.name in _IN_PROJECT[""] or config.suffix == ".code-workspace" else None


def continue_env_files(workspace: Path, home: Path) -> list[Path]:
    """Where Continue looks for secrets. The first that has one wins."""
    own = _folder(os.environ, "CONTINUE_GLOBAL_DIR", home / ".continue")
    return [folder / ".env" for folder in (own, workspace / ".continue", workspace)]


def _in_home(home: Path, settings: Path, env: Mapping[str, str]) -> Iterator[Path]:
    """The places that are alike on every system."""
    yield _folder(env, "CLAUDE_CONFIG_DIR", home) / ".claude.json"
    yield from (home / ".cursor/mcp.json", home / ".codeium/windsurf/mcp_config.json")
    yield _folder(env, "GEMINI_CLI_HOME", home) / ".gemini/settings.json"
    yield _folder(env, "CODEX_HOME", home / ".codex") / "config.toml"
    yield _folder(env, "COPILOT_HOME", home / ".copilot") / "mcp-config.json"
    yield from _in(settings / "opencode", "config.json", *_OPENCODE)
    yield from _in(_folder(env, "OPENCODE_CONFIG_DIR", home / ".opencode"), *_OPENCODE)
    yield from map(Path, filter(None, map(env.get, ("OPENCODE_CONFIG", "CLINE_MCP_SETTINGS_PATH"))))
    folder = _folder(env, "CONTINUE_GLOBAL_DIR", home / ".continue")
    yield from _in(
        folder, "config.yaml" if os.path.isfile(folder / "config.yaml") else "config.json", *_CONTINUE
    )
    yield from _in(home / ".kiro", *_KIRO)
    yield from _in(home / ".aws/amazonq", *_AMAZON_Q)
    yield _folder(env, "CLINE_DATA_DIR", _folder(env, "CLINE_DIR", home / ".cline") / "data") / _CLINE


def _plugin_configs(home: Path, env: Mapping[str, str], folders: list[Path]) -> Iterator[Path]:
    """`folders` lead from the current one up to the repository's root."""
    claude = _folder(env, "CLAUDE_CONFIG_DIR", home / ".claude")
    settings = [claude / "settings.json"]
    settings += [
        up / ".claude" / name for up in folders[::-1] for name in ("settings.json", "settings.local.json")
    ]
    plugins = _folder(env, "CLAUDE_CODE_PLUGIN_CACHE_DIR", claude / "plugins")
    yield from claude_plugins(plugins, settings, folders[0])
    yield from gemini_extensions(_folder(env, "GEMINI_CLI_HOME", home) / ".gemini/extensions", folders[0])


def _in(folder: Path, *patterns: str) -> Iterator[Path]:
    for pattern in patterns:
        yield from (
            sorted(folder.glob(pattern)) if "*" in pattern and os.path.isdir(folder) else [folder / pattern]
        )


def _up_to_repository(cwd: Path) -> list[Path]:
    """Outside a repository, a parent folder may be anyone's."""
    folders = [cwd, *cwd.parents]
    root = next((index for index, folder in enumerate(folders) if os.path.lexists(folder / ".git")), 0)
    return folders[: root + 1]


def _folder(env: Mapping[str, str], variable: str, default: Path) -> Path:
    return Path(env.get(variable) or default)
