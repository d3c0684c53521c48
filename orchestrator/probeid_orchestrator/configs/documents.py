"""Parses a config, and finds the server entries in it."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from probeid.errors import UsageError
from probeid.model.values import Json, JsonObject
from probeid_orchestrator.configs.fields import is_disabled
from probeid_orchestrator.configs.syntax import jsonc
from probeid_orchestrator.configs.syntax.errors import broken, broken_json
from probeid_orchestrator.configs.syntax.lines import LineFinder, json_lines, toml_lines

_SECTIONS = (
    ("mcpServers",),
    ("servers",),
    ("mcp_servers",),
    ("context_servers",),
    ("mcp", "servers"),
    ("mcp.servers",),
    ("settings", "mcp", "servers"),
    ("customizations", "vscode", "mcp", "servers"),
)
_TOML_START = re.compile(r"\s*+(?:#.*+\s*+)*+(?:\[[\w.\"' -]+\]|[\w.-]+ *=|(?<=\n)\Z)")


@dataclass(frozen=True)
class ConfigEntry:
    """One server, as it is written."""

    keys: tuple[str, ...]  # The way to it from the top of the document.
    fields: Json
    project: str | None = None  # The folder that it is configured for, where the file says so.
    switched_off: bool = False  # By a list elsewhere in the file.
    inputs: tuple[JsonObject, ...] = ()  # What VS Code would ask the user for.

    @property
    def name(self) -> str:
        """That of its bank. Galleries name servers like `owner/server`."""
        return self.keys[-1].replace("/", "-").encode(errors="replace").decode()

    @property
    def disabled(self) -> bool:
        return self.switched_off or is_disabled(self.fields)


def is_toml(path: Path, text: str) -> bool:
    return path.suffix == ".toml" or (".json" not in path.suffix and bool(_TOML_START.match(text)))


def parse_document(path: Path, text: str) -> JsonObject:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        document = tomllib.loads(text) if is_toml(path, text) else jsonc.loads(text)
    except json.JSONDecodeError as error:
        raise broken_json(path, text, error) from None
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).rpartition(" (at ")
        line = int(found[0]) if (found := re.search(r"\d+", place)) else text.rstrip().count("\n") + 1
        raise broken(path, text, line, cause[:1].lower() + cause[1:]) from None
    except (RecursionError, ValueError):
        raise UsageError(f"{path} is nested too deeply, or holds too long a number.") from None
    if document is not None and not isinstance(document, dict):
        raise UsageError(f'{path}, line 1: expected an object such as {{"mcpServers": {{...}}}}.')
    return document or {}


def line_finder(path: Path, text: str) -> LineFinder:
    return toml_lines(text) if is_toml(path, text) else json_lines(text)


def entries_in(path: Path, document: JsonObject) -> Iterator[ConfigEntry]:
    excluded, allowed = _list_at(document, "mcp", "excluded"), _list_at(document, "mcp", "allowed")
    for keys in _SECTIONS:
        inputs = tuple(one for one in _list_at(document, *keys[:-1], "inputs") if isinstance(one, dict))
        for name, fields in _section(path, document, keys).items():
            off = name in excluded or bool(allowed and name not in allowed)
            yield ConfigEntry((*keys, name), fields, switched_off=off, inputs=inputs)
    projects = document.get("projects")
    for project in projects if isinstance(projects, dict) else ():
        disabled = _list_at(document, "projects", project, "disabledMcpServers")
        for name, fields in _section(path, document, ("projects", project, "mcpServers")).items():
            yield ConfigEntry(("projects", project, "mcpServers", name), fields, project, name in disabled)
    if all(isinstance(one, dict) and one.keys() & {"command", "url"} for one in document.values()):
        # A plug-in's file holds the entries alone.
        yield from (ConfigEntry((name,), one) for name, one in document.items() if (name,) not in _SECTIONS)


def _section(path: Path, document: JsonObject, keys: tuple[str, ...]) -> JsonObject:
    section = _at(document, keys)
    if section and not isinstance(section, dict):
        raise UsageError(f"{path}: {'.'.join(keys)} must be an object that holds each server by name.")
    return section or {}


def _at(value: Json, keys: tuple[str, ...]) -> Json:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _list_at(document: JsonObject, *keys: str) -> list[Json]:
    value = _at(document, keys)
    return value if isinstance(value, list) else []
