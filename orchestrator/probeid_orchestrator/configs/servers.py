"""Makes a launch of each entry in a config."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from probeid.errors import ProbeIDError, UsageError
from probeid.model.values import JsonPath
from probeid.secrets.placeholders import variable_name
from probeid_orchestrator.configs.documents import ConfigEntry, entries_in
from probeid_orchestrator.configs.entry_context import EntryContext
from probeid_orchestrator.configs.fields import Fields, read_fields
from probeid_orchestrator.configs.places import (
    is_among,
    managed_configs,
    own_configs,
    project_of,
    windows_configs,
)
from probeid_orchestrator.configs.plugins import plugin_of
from probeid_orchestrator.configs.syntax.formats import line_finder, parse_document
from probeid_orchestrator.configs.variables import Choices
from probeid_orchestrator.configs.wrap.proxy_setup import is_own_proxy
from probeid_orchestrator.configs.wrap.wrapping import as_wrapped, unwrap
from probeid_orchestrator.configs.wsl import linux_path
from probeid_orchestrator.launch.build import BuiltLaunch
from probeid_orchestrator.text_files import read_text


@dataclass(frozen=True)
class ConfiguredServer:
    """One entry of a config: disabled, or with its launch or the error that keeps it from having one."""

    name: str
    source: Path
    built: BuiltLaunch | None = None
    error: ProbeIDError | None = None
    disabled: bool = False
    uses: frozenset[str] = frozenset()  # Which of the chosen secrets and placeholders it refers to.
    line: int | None = None  # Where its entry begins in `source`, counted from 1.
    keys: JsonPath = ()  # The way to its entry in `source`.
    title: str = ""  # Its `name`, unless another project's server has the bank of that name.
    owner: Path | str = "user"  # Whose it is: a project's folder, or a word for the user or a plugin.


def read_config(path: Path, choices: Choices | None = None) -> list[ConfiguredServer]:
    """Raises `UsageError` if the file is broken. A bad entry does not stop the rest."""
    text = read_text(path)
    entries, line_of = entries_in(path, parse_document(path, text)), line_finder(path, text)
    owner = _owner(path)
    return [
        replace(
            _server(path, entry, choices),
            line=line_of(entry.keys),
            keys=entry.keys,
            title=entry.name,
            owner=_project(entry.project) if entry.project else owner,
        )
        for entry in entries
    ]


def _owner(config: Path) -> Path | str:
    if (plugin := plugin_of(config)) and plugin.is_installed:
        return plugin.name
    if is_among(config, managed_configs()):
        return "managed"
    if is_among(config, windows_configs()):
        return "windows"
    return "user" if is_among(config, own_configs()) else (project_of(config) or config.parent).resolve()


def _project(written: str) -> Path:
    folder = Path(linux_path(written))
    with suppress(OSError, ValueError, RuntimeError):  # It may be any text, from any machine.
        return folder.resolve()
    return folder


def _server(path: Path, entry: ConfigEntry, choices: Choices | None) -> ConfiguredServer:
    if entry.disabled:
        return ConfiguredServer(entry.name, path, disabled=True)
    written = json.dumps(entry.fields, default=str, ensure_ascii=False)
    words = {
        *re.findall(r"\w+", written),
        *map(variable_name, re.findall(r"\{(?:input:|user_config\.)([^{}]+)", written)),
    }
    chosen = frozenset((*choices.secrets, *choices.placeholders) if choices else ())
    try:
        built = EntryContext(path, entry, choices).launch(_behind_proxy(entry))
    except ProbeIDError as error:
        return ConfiguredServer(entry.name, path, error=error, uses=chosen & words)
    return ConfiguredServer(entry.name, path, built, uses=chosen & {*words, *built.launch.env})


def _behind_proxy(entry: ConfigEntry) -> Fields:
    fields = read_fields(entry.fields)
    if (wrapped := as_wrapped(fields)) is None:
        return fields
    if not is_own_proxy(wrapped.program, fields):
        raise UsageError(f"{wrapped.program[0]} is not this ProbeID: run `probeid wrap` on the entry again.")
    return read_fields(unwrap(entry.fields, wrapped))
