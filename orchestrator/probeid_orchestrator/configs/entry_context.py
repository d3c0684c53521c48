"""What an entry means in the place where it is written: its folder, its variables and its env file."""

# ruff: noqa: PTH113 - pathlib raises in a folder that we may not enter, and os.path does not.

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from msgspec import structs

from probeid.errors import ProbeIDError
from probeid.launchers import ContainerRequest, parse
from probeid.launchers.words import split_line
from probeid.model.launch import Launch
from probeid.secrets.credentials import names_credential
from probeid.secrets.dummies import DUMMY
from probeid_orchestrator.configs.dialects import is_opencode
from probeid_orchestrator.configs.documents import ConfigEntry
from probeid_orchestrator.configs.fields import Fields
from probeid_orchestrator.configs.oauth_clients import expanded
from probeid_orchestrator.configs.places import continue_env_files, is_for_windows, workspace_of
from probeid_orchestrator.configs.plugins import plugin_of
from probeid_orchestrator.configs.variables import Choices, Scope, Variables
from probeid_orchestrator.configs.windows_launches import (
    Translated,
    in_wsl,
    is_windows_program,
    windows_folders,
)
from probeid_orchestrator.configs.wsl import drives, linux_path
from probeid_orchestrator.launch.build import BuiltLaunch, build_launch
from probeid_orchestrator.launch.paths import absolute
from probeid_orchestrator.text_files import read_env_file
from probeid_sandbox.discovery.host_files import is_broad

_WINDOWS_FILE = re.compile(r"[A-Za-z]:[\\/][^:.]*(\.(?!exe|cmd|bat)[^:.]*)*\.(exe|cmd|bat)", re.IGNORECASE)


class EntryContext:
    """Resolves an entry's paths and variables as its client would."""

    def __init__(self, config: Path, entry: ConfigEntry, choices: Choices | None = None) -> None:
        self._choices = choices or Choices()
        self._workspace = Path(linux_path(entry.project)) if entry.project else workspace_of(config)
        self._in_windows_config = is_for_windows(config)
        self.plugin = plugin = plugin_of(config)
        predefined = windows_folders() if self._in_windows_config else {}
        self._home = Path(predefined.get("USERPROFILE") or Path.home())
        scope = Scope(
            self._workspace,
            self._home,
            config.absolute().parent,
            _variable_syntax(config, entry),
            predefined | (plugin.variables if plugin else {}),
            entry.inputs + (plugin.inputs if plugin else ()),
            self._continue_secrets,
        )
        self._variables = Variables(scope, self._choices)

    def is_for_windows(self, fields: Fields) -> bool:
        """Only in WSL. A project's config may serve clients on either side, so there the entry decides."""
        if self._in_windows_config or drives() is None:
            return self._in_windows_config
        return is_windows_program(self.words(fields)[0] if fields.program else "") or any(
            linux_path(word) != word for word in (*fields.arguments, *fields.env.values())
        )

    def launch(self, fields: Fields) -> BuiltLaunch:
        variables, choices = self._variables, self._choices
        passed = (*fields.passed_variables, *(self.plugin.passed_variables if self.plugin else ()))
        stored = self._plugin_settings()
        env = (
            self.env_file(fields) | {name: os.environ[name] for name in passed if name in os.environ} | stored
        )
        dummies = {name: DUMMY for name in choices.placeholders if name in env or name in fields.env}
        env |= {name: variables.expand(value, stored) for name, value in (fields.env | dummies).items()}
        if fields.url:
            return self._remote(fields, variables.expand(fields.url, env), env)
        command = [variables.expand(word, env) for word in self.words(fields)]
        local = Translated(command, env, self._cwd(fields))
        if command and self.is_for_windows(fields):
            local = in_wsl(command, env, local.cwd)
        built = build_launch(
            local.command,
            env=local.env,
            secret_names=[name for name in choices.secrets if name in env or name in command],
            mounts=choices.mounts,
            data=choices.data,
            cwd=local.cwd,
            known_secrets=variables.secrets,
            may_lack=choices.may_lack,
        )
        if self.plugin:
            built = replace(built, launch=_with_plugin_code(built.launch, self.plugin.root, local.cwd))
        unset = (name for name in passed if name not in env and names_credential(name))
        return replace(built, notes=(*local.notes, *built.notes), left_out=(*built.left_out, *unset))

    def env_file(self, fields: Fields) -> dict[str, str]:
        if not fields.env_file:
            return {}
        return read_env_file(self._path(fields.env_file, self._workspace))

    def words(self, fields: Fields) -> list[str]:
        """A command with spaces is a whole command line, unless a file has that name."""
        if _WINDOWS_FILE.fullmatch(fields.program):
            return [fields.program, *fields.arguments]
        with suppress(ProbeIDError):
            if os.path.lexists(self._path(fields.program, self._cwd(fields))):
                return [fields.program, *fields.arguments]
        return [*split_line(fields.program), *fields.arguments]

    def _cwd(self, fields: Fields) -> Path:
        return self._path(fields.cwd or "", self._workspace)

    def _path(self, text: str, start: Path) -> Path:
        return absolute(linux_path(self._variables.expand(text)), start)

    def _plugin_settings(self) -> dict[str, str]:
        file = self.plugin and self.plugin.env_file
        return read_env_file(file) if file and os.path.isfile(file) else {}

    def _continue_secrets(self) -> dict[str, str]:
        files = filter(os.path.isfile, reversed(continue_env_files(self._workspace, self._home)))
        return {name: value for file in files for name, value in read_env_file(file).items()}

    def _remote(self, fields: Fields, url: str, env: dict[str, str]) -> BuiltLaunch:
        variables = self._variables
        headers = {name: variables.expand(value, env) for name, value in fields.headers.items()}
        for header, name in fields.header_variables.items():
            if os.environ.get(name):  # Codex leaves the header out otherwise.
                headers[header] = variables.from_environment(name, secret=True)
        if fields.token_variable:
            token = variables.from_environment(fields.token_variable, secret=True)
            headers["Authorization"] = f"Bearer {token}"
        client = fields.oauth_client and expanded(fields.oauth_client, lambda one: variables.expand(one, env))
        oauth = client or fields.oauth
        built = build_launch(url=url, headers=headers, oauth=oauth, known_secrets=variables.secrets)
        unused = f"`{fields.helper}` is not used: give the credentials with --header."
        return BuiltLaunch(built.launch, built.secrets, (unused,) if fields.helper else ())


def _with_plugin_code(launch: Launch, root: Path, cwd: Path) -> Launch:
    """Code that runs from a plugin may use any of its folders. The sandbox hides the credentials there."""
    texts = (*launch.command, *launch.env.values(), *launch.mounts, str(cwd))
    is_used = any(f"{root}/" in f"{text}/" for text in texts)
    is_apart = isinstance(parse(launch.command), ContainerRequest) or str(root) in launch.data_paths
    if not is_used or is_apart or is_broad(root) or str(root) in launch.mounts:
        return launch
    return structs.replace(launch, mounts=(*launch.mounts, str(root)))


def _variable_syntax(config: Path, entry: ConfigEntry) -> Literal["common", "gemini", "opencode"]:
    if config.absolute().parent.name == ".gemini" or config.name == "gemini-extension.json":
        return "gemini"
    return "opencode" if isinstance(entry.fields, dict) and is_opencode(entry.fields) else "common"
