"""Makes a launch of each entry in a config."""

import os
from dataclasses import dataclass
from pathlib import Path

from probeid.errors import ProbeIDError
from probeid_orchestrator.configs.documents import Entry, entries_in, parse_document
from probeid_orchestrator.configs.fields import Fields, is_disabled, read_fields
from probeid_orchestrator.configs.places import workspace_of
from probeid_orchestrator.configs.variables import Variables
from probeid_orchestrator.launch_paths import absolute
from probeid_orchestrator.launches import BuiltLaunch, build_launch
from probeid_orchestrator.text_files import read_env_file, read_text
from probeid_workers.launching.options import split_line


@dataclass(frozen=True)
class ConfiguredServer:
    """Unless it is disabled, it has either a launch or the error that keeps it from having one."""

    name: str
    source: Path
    built: BuiltLaunch | None = None
    error: ProbeIDError | None = None
    disabled: bool = False


def read_config(path: Path) -> list[ConfiguredServer]:
    """Raises `UsageError` if the file is broken. A bad entry does not stop the rest."""
    return [_server(path, entry) for entry in entries_in(path, parse_document(path, read_text(path)))]


def _server(path: Path, entry: Entry) -> ConfiguredServer:
    if entry.switched_off or is_disabled(entry.fields):
        return ConfiguredServer(entry.name, path, disabled=True)
    workspace = Path(entry.project) if entry.project else workspace_of(path)
    variables = Variables(workspace, entry.inputs, expands_bare_names=".gemini" in path.absolute().parts)
    try:
        return ConfiguredServer(entry.name, path, _launch(read_fields(entry.fields), workspace, variables))
    except ProbeIDError as error:
        return ConfiguredServer(entry.name, path, error=error)


def _launch(fields: Fields, workspace: Path, variables: Variables) -> BuiltLaunch:
    env = read_env_file(absolute(variables.expand(fields.env_file), workspace)) if fields.env_file else {}
    env |= {name: os.environ[name] for name in fields.passed_variables if name in os.environ}
    env |= {name: variables.expand(value) for name, value in fields.env.items()}
    if fields.url:
        headers = {name: variables.expand(value, env) for name, value in fields.headers.items()}
        for header, name in fields.header_variables.items():
            headers[header] = variables.from_environment(name, secret=True)
        if fields.token_variable:
            headers["Authorization"] = (
                f"Bearer {variables.from_environment(fields.token_variable, secret=True)}"
            )
        url = variables.expand(fields.url, env)
        return build_launch(url=url, headers=headers, oauth=fields.oauth, known_secrets=variables.secrets)
    cwd = absolute(variables.expand(fields.cwd or ""), workspace)
    program = variables.expand(fields.program, env)
    words = [fields.program] if os.path.lexists(absolute(program, cwd)) else split_line(fields.program)
    command = [variables.expand(word, env) for word in (*words, *fields.arguments)]
    return build_launch(command, env=env, cwd=cwd, known_secrets=variables.secrets)
