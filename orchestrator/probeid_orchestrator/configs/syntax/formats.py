"""Tells JSON, TOML and YAML apart, and reads or edits a config in whichever it is."""

import json
import re
import tomllib
from pathlib import Path
from typing import Literal

from probeid.errors import UsageError
from probeid.model.values import JsonObject, JsonPath
from probeid_orchestrator.configs.syntax import jsonc
from probeid_orchestrator.configs.syntax.errors import broken, broken_json
from probeid_orchestrator.configs.syntax.lines import LineFinder, json_lines, toml_lines, yaml_lines
from probeid_orchestrator.configs.syntax.yaml_text import load_settings

_COMMENTS = r"\s*+(?:#.*+\s*+)*+"
_TOML_START = re.compile(rf"{_COMMENTS}(?:\[[\w.\"' -]+\]|[\w.-]+ *=|(?<=\n)\Z)")
_YAML_START = re.compile(rf"{_COMMENTS}(?:---|%YAML|[\w.-]+:\s)")


def format_of(path: Path, text: str) -> Literal["json", "toml", "yaml"]:
    """The text decides for a backup or a pipe."""
    suffix = path.suffix.lower()
    if ".json" in suffix:
        return "json"
    if suffix in (".yaml", ".yml") or (suffix != ".toml" and _YAML_START.match(text)):
        return "yaml"
    return "toml" if suffix == ".toml" or _TOML_START.match(text) else "json"


def parse_document(path: Path, text: str) -> JsonObject:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        match format_of(path, text):
            case "json":
                document = jsonc.loads(text)
            case "toml":
                document = tomllib.loads(text)
            case "yaml":
                document = load_settings(path, text)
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
    return {"json": json_lines, "toml": toml_lines, "yaml": yaml_lines}[format_of(path, text)](text)


def edited(path: Path, text: str, keys: JsonPath, old: JsonObject, new: JsonObject) -> str:
    """Puts `new` in the place of `old`, or raises `ValueError` or `LookupError`."""
    from ruamel.yaml.error import YAMLError
    from tomlkit.exceptions import TOMLKitError

    from probeid_orchestrator.configs.syntax import json_edits, toml_edits, yaml_edits

    try:
        match format_of(path, text):
            case "json":
                return json_edits.edit_json(text, keys, new)
            case "toml":
                return toml_edits.edit_toml(text, keys, new)
            case "yaml":
                return yaml_edits.edit_yaml(text, keys, old, new)
    except (TOMLKitError, YAMLError) as error:
        raise ValueError("An edit broke the text.") from error
