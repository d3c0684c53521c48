"""Finds the server entries in a parsed config."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from probeid.errors import UsageError
from probeid.model.values import Json, JsonObject, JsonPath
from probeid_orchestrator.configs.dialects import is_goose
from probeid_orchestrator.configs.fields import is_disabled

BUNDLE_SUFFIXES = (".mcpb", ".dxt")
_SECTIONS = (
    ("mcpServers",),
    ("servers",),
    ("mcp_servers",),
    ("context_servers",),
    ("mcp", "servers"),
    ("mcp.servers",),
    ("settings", "mcp", "servers"),
    ("customizations", "vscode", "mcp", "servers"),
    ("powers", "mcpServers"),
    ("experimental", "modelContextProtocolServers"),
)


@dataclass(frozen=True)
class ConfigEntry:
    """One server, as it is written."""

    keys: JsonPath  # The way to it from the top of the document.
    title: str  # What its client calls it.
    fields: Json
    project: str | None = None  # The folder that it is configured for, where the file says so.
    switched_off: bool = False  # By a list elsewhere in the file.
    inputs: tuple[JsonObject, ...] = ()  # What VS Code would ask the user for.
    bank: str | None = None  # Where another project's server has the bank of its title.

    @property
    def name(self) -> str:
        """That of its bank. Galleries name servers like `owner/server`."""
        return self.bank or self.title.replace("/", "-").encode(errors="replace").decode()

    @property
    def disabled(self) -> bool:
        return self.switched_off or is_disabled(self.fields)


def entries_in(path: Path, document: JsonObject) -> Iterator[ConfigEntry]:
    if _is_entry(document) and "mcpServers" in path.absolute().parts:  # Continue may have a file for each.
        yield ConfigEntry((), path.stem, document)
        return
    excluded, allowed = _list_at(document, "mcp", "excluded"), _list_at(document, "mcp", "allowed")
    for section in _SECTIONS:
        inputs = tuple(one for one in _list_at(document, *section[:-1], "inputs") if isinstance(one, dict))
        for keys, name, fields in _servers(path, document, section):
            off = name in excluded or bool(allowed and name not in allowed)
            yield ConfigEntry(keys, name, fields, switched_off=off, inputs=inputs)
    # OpenCode and Goose list other things beside their servers, such as the tools that are built in.
    yield from (ConfigEntry(*one) for one in _members(document, ("mcp",)) if _is_entry(one[2]))
    for keys, name, fields in _members(document, ("extensions",)):
        if isinstance(fields, dict) and (is_goose(fields) or fields.get("type") == "inline_python"):
            yield ConfigEntry(keys, name, fields)
    projects = document.get("projects")
    for project in projects if isinstance(projects, dict) else ():
        disabled = _list_at(document, "projects", project, "disabledMcpServers")
        for keys, name, fields in _servers(path, document, ("projects", project, "mcpServers")):
            yield ConfigEntry(keys, name, fields, project, name in disabled)
    if all(isinstance(one, dict) and one.keys() & {"command", "url"} for one in document.values()):
        # A plugin's file holds the entries alone.
        yield from (ConfigEntry(*one) for one in _members(document, ()) if one[0] not in _SECTIONS)


def value_at(value: Json, keys: JsonPath) -> Json:
    for key in keys:
        is_element = isinstance(value, list) and isinstance(key, int)
        value = value[key] if is_element else value.get(key) if isinstance(value, dict) else None
    return value


def _servers(path: Path, document: JsonObject, keys: JsonPath) -> Iterator[tuple[JsonPath, str, Json]]:
    section = value_at(document, keys)
    if path.name == "plugin.json" and isinstance(section, list | str):
        for place in [(*keys, at) for at in range(len(section))] if isinstance(section, list) else [keys]:
            yield from _in_manifest(document, place)
        return
    is_list = isinstance(section, list) and all(isinstance(one, dict | None) for one in section)
    if section and not is_list and not isinstance(section, dict):
        dotted = ".".join(map(str, keys))
        raise UsageError(f"{path}: {dotted} must be an object that holds each server by name.")
    if keys != ("mcp", "servers") or not _is_entry(section):
        yield from _members(document, keys)


def _in_manifest(document: JsonObject, keys: JsonPath) -> Iterator[tuple[JsonPath, str, Json]]:
    """A plugin's string names a bundle, or else another config, which is read apart."""
    part = value_at(document, keys)
    if isinstance(part, str) and part.endswith(BUNDLE_SUFFIXES):
        command = part if "://" in part or "${" in part else f"${{CLAUDE_PLUGIN_ROOT}}/{part}"
        yield keys, Path(part).stem, {"command": command}
    yield from _members(document, keys)


def _members(document: JsonObject, keys: JsonPath) -> Iterator[tuple[JsonPath, str, Json]]:
    """In a list, each has its name inside."""
    section = value_at(document, keys)
    if isinstance(section, dict):
        yield from (((*keys, name), name, fields) for name, fields in section.items())
    for index, fields in enumerate(section) if isinstance(section, list) else ():
        if isinstance(fields, dict):
            yield (
                (*keys, index),
                str(fields.get("name") or fields.get("uses") or f"server-{index + 1}"),
                fields,
            )


def _is_entry(value: Json) -> bool:
    return isinstance(value, dict) and any(
        isinstance(value.get(key), str | list) for key in ("type", "command", "url")
    )


def _list_at(document: JsonObject, *keys: str) -> list[Json]:
    value = value_at(document, keys)
    return value if isinstance(value, list) else []
