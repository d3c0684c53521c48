"""Claude Code's plugins and Gemini's extensions: which are on, and what their configs may refer to."""

# ruff: noqa: PTH113 - pathlib raises in a folder that we may not enter, and os.path does not.

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from probeid.errors import UsageError
from probeid.model.values import Json, JsonObject
from probeid_orchestrator.configs.documents import BUNDLE_SUFFIXES, value_at
from probeid_orchestrator.configs.syntax.formats import parse_document
from probeid_orchestrator.configs.wsl import linux_path
from probeid_orchestrator.text_files import read_text

_MANIFEST = ".claude-plugin/plugin.json"
_INSTALLED = "installed_plugins.json"
_EXTENSION = "gemini-extension.json"


@dataclass(frozen=True)
class Plugin:
    """The package that a config came with."""

    name: str
    root: Path
    is_installed: bool  # Or else it is a checkout, and as much a project as any.
    variables: dict[str, str] = field(default_factory=dict)
    inputs: tuple[JsonObject, ...] = ()  # The user's settings, in the form of VS Code's inputs.
    env_file: Path | None = None
    passed_variables: tuple[str, ...] = ()  # Settings that its servers get as variables.


def claude_plugins(plugins: Path, settings: list[Path], cwd: Path) -> Iterator[Path]:
    """The configs of the plugins that are on in `cwd`. Later `settings` overrule earlier ones."""
    enabled: JsonObject = {}
    for file in settings:
        enabled |= _object(_read(file), "enabledPlugins")
    try:
        installs = list(_installs(plugins))
    except UsageError:
        yield plugins / _INSTALLED  # To be reported as any broken config is.
        return
    for identifier, root, install in installs:
        project = linux_path(str(install.get("projectPath") or "/"))
        if enabled.get(identifier) is not False and cwd.is_relative_to(project):
            yield from (root / ".mcp.json", *with_named_files(root / _MANIFEST))


def gemini_extensions(extensions: Path, cwd: Path) -> Iterator[Path]:
    """The manifests of the extensions that are on in `cwd`. The last rule that matches decides."""
    enablement = _read(extensions / "extension-enablement.json")
    for folder in sorted(extensions.glob("*")):
        install = _read(folder / ".gemini-extension-install.json")
        root = Path(linux_path(str(install.get("source")))) if install.get("type") == "link" else folder
        rules = _object(enablement, folder.name).get("overrides")
        matching = [
            rule
            for rule in map(str, rules if isinstance(rules, list) else ())
            if fnmatchcase(f"{cwd}/", re.sub(r"([\[?])", r"[\1]", rule.removeprefix("!")))
        ]
        if not (matching and matching[-1].startswith("!")):
            yield root / _EXTENSION


def with_named_files(config: Path) -> list[Path]:
    """A plugin's manifest may name other configs."""
    if not config.match(_MANIFEST):
        return [config]
    named = _read(config).get("mcpServers")
    files = [one for one in (named if isinstance(named, list) else [named]) if isinstance(one, str)]
    root, files = config.parent.parent, [file for file in files if not file.endswith(BUNDLE_SUFFIXES)]
    return [config, *(root / file.removeprefix("${CLAUDE_PLUGIN_ROOT}/") for file in files)]


def plugin_of(config: Path) -> Plugin | None:
    config = config.absolute()
    if config.name == _EXTENSION:
        root = config.parent
        is_installed = root.parent.match(".gemini/extensions")
        settings = _read(config).get("settings")
        names = [value_at(one, ("envVar",)) for one in settings] if isinstance(settings, list) else []
        passed = tuple(name for name in names if isinstance(name, str))
        return Plugin(root.name, root, is_installed, {"extensionPath": str(root)}, (), root / ".env", passed)
    moved = os.environ.get("CLAUDE_CODE_PLUGIN_CACHE_DIR")
    for plugins in (up for up in config.parents if up.name == "plugins" or (moved and up == Path(moved))):
        with suppress(UsageError):
            for identifier, root, _ in _installs(plugins):
                if config.is_relative_to(root):
                    return _claude_plugin(root, identifier, plugins)
    roots = (folder for folder in config.parents if os.path.isfile(folder / _MANIFEST))
    return next((_claude_plugin(root, root.name, None) for root in roots), None)


def _claude_plugin(root: Path, identifier: str, plugins: Path | None) -> Plugin:
    variables, chosen = {"CLAUDE_PLUGIN_ROOT": str(root)}, {}
    if plugins:
        variables["CLAUDE_PLUGIN_DATA"] = str(plugins / "data" / re.sub(r"[^\w-]", "-", identifier))
        chosen = _object(_read(plugins.parent / "settings.json"), "pluginConfigs", identifier, "options")
    inputs = tuple(
        {"id": key, "default": chosen.get(key, option.get("default")), "password": option.get("sensitive")}
        for key, option in _object(_read(root / _MANIFEST), "userConfig").items()
        if isinstance(option, dict)
    )
    return Plugin(identifier.partition("@")[0], root, plugins is not None, variables, inputs)


def _installs(plugins: Path) -> Iterator[tuple[str, Path, JsonObject]]:
    """The cache also holds versions that are no longer used, so only this list is believed."""
    if not os.path.isfile(listing := plugins / _INSTALLED):
        return
    for identifier, installs in _object(parse_document(listing, read_text(listing)), "plugins").items():
        for install in installs if isinstance(installs, list) else [installs]:
            if isinstance(root := value_at(install, ("installPath",)), str) and root:
                yield identifier, Path(linux_path(root)), install


def _read(path: Path) -> JsonObject:
    """Settings that are absent or broken switch nothing off."""
    with suppress(UsageError):
        return parse_document(path, read_text(path))
    return {}


def _object(value: Json, *keys: str) -> JsonObject:
    found = value_at(value, keys)
    return found if isinstance(found, dict) else {}
