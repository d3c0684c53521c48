"""Fills in the variables that clients expand."""

import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from probeid.errors import CredentialsError, UsageError
from probeid.model.values import JsonObject
from probeid.secrets.credentials import is_credential, names_credential
from probeid.secrets.dummies import DUMMY, names_account
from probeid.secrets.placeholders import PLACEHOLDER, placeholder, variable_name
from probeid_orchestrator.launch.paths import absolute
from probeid_orchestrator.text_files import read_text

_REFERENCE = re.compile(
    r"\$\{\{\s*(?P<vault>secrets|inputs)\.(?P<key>[\w./-]+)\s*\}\}"  # Continue.
    r"|\$\{user_config\.(?P<option>\w+)\}"  # A plugin of Claude Code.
    r"|\$\{(?:(?P<kind>env|localEnv|input):(?!-))?(?P<name>[\w./-]+)(?::-(?P<default>[^{}]*))?\}"
    r"|\$\{(?P<foreign>config|command|file|workspaceFolder):[^{}]+\}"
    r"|\$(?P<bare>[A-Za-z_]\w*)"
)
_OPENCODE_REFERENCE = re.compile(r"\{(?P<source>env|file):(?P<operand>[^{}]+)\}|" + _REFERENCE.pattern)
_WORKSPACE_NAMES = ("workspaceFolder", "workspaceRoot", "workspacePath", "CLAUDE_PROJECT_DIR", "cwd")


@dataclass(frozen=True)
class Choices:
    """What the user says of the paths and variables in a config, where a guess might be wrong."""

    mounts: tuple[str, ...] = ()
    data: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    placeholders: tuple[str, ...] = ()
    may_lack: bool = False  # A command's unset credential is no error yet: a dummy may stand in for it.


@dataclass(frozen=True)
class Scope:
    """What an entry's variables refer to, beside the environment."""

    workspace: Path
    home: Path
    folder: Path  # That of the config.
    syntax: Literal["common", "gemini", "opencode"] = "common"
    predefined: Mapping[str, str] = field(default_factory=dict)
    inputs: tuple[JsonObject, ...] = ()
    stored_secrets: Callable[[], Mapping[str, str]] = dict  # Read only if one is asked for.


class Variables:
    """Expands a config's variables, and notes in `secrets` the values that are credentials."""

    def __init__(self, scope: Scope, choices: Choices) -> None:
        self._scope, self._choices = scope, choices
        self.secrets: dict[str, str] = {}
        self._inputs = {str(one.get("id")): one for one in scope.inputs}
        self._predefined = {
            **dict.fromkeys(_WORKSPACE_NAMES, str(scope.workspace)),
            "workspaceFolderBasename": scope.workspace.name,
            "userHome": str(scope.home),
            "pathSeparator": os.sep,
            "/": os.sep,
            **scope.predefined,
        }

    def expand(self, text: str, own: Mapping[str, str] | None = None) -> str:
        """`own` is the entry's environment: bridges such as mcp-remote expand their arguments from it."""
        pattern = _OPENCODE_REFERENCE if self._scope.syntax == "opencode" else _REFERENCE
        return pattern.sub(lambda match: self._replacement(match, own or {}), text)

    def from_environment(
        self, name: str, default: str | None = None, secret: bool = False, stored: str | None = None
    ) -> str:
        """A value that the client has `stored` comes before the environment's."""
        if name in self._choices.placeholders:
            return DUMMY
        secret = secret or name in self._choices.secrets
        value = stored or os.environ.get(name)
        if not value and default is not None:
            value = default
        if value is None and self._choices.may_lack and (secret or names_account(name)):
            return placeholder(name)
        if value is None:
            error = CredentialsError if secret or names_credential(name) else UsageError
            raise error(f"The variable {name} is not set: set it, or give --placeholder {name}.")
        if value and (secret or is_credential(name, value)):
            self.secrets[name] = value
        return value

    def _replacement(self, match: re.Match[str], own: Mapping[str, str]) -> str:
        if match["foreign"]:
            raise UsageError(f"Only the client can fill in {match[0]}: use a variable of the environment.")
        if source := match.groupdict().get("source"):
            return (
                self._file(match["operand"]) if source == "file" else self.from_environment(match["operand"])
            )
        if key := match["key"]:
            stored = self._scope.stored_secrets().get(key)
            return self.from_environment(key, secret=match["vault"] == "secrets", stored=stored)
        if match["option"] or match["kind"] == "input":
            return self._input(match["option"] or match["name"])
        return self._variable(match, own)

    def _variable(self, match: re.Match[str], own: Mapping[str, str]) -> str:
        name = match["name"] or match["bare"]
        if match["bare"] and self._scope.syntax != "gemini" and not (name.isupper() and name in os.environ):
            return match[0]  # As in a password.
        if name in self._scope.predefined or (match["kind"] is None and name in self._predefined):
            return self._predefined[name]
        if match["kind"] is None and name in own:
            if is_credential(name, own[name]) and own[name] != DUMMY and not PLACEHOLDER.search(own[name]):
                self.secrets[name] = own[name]
            return own[name]
        return self.from_environment(name, match["default"])

    def _file(self, place: str) -> str:
        """Whatever is kept in a file of its own is taken for a secret, and so never enters a bank."""
        path = absolute(place, self._scope.folder)
        name = variable_name(f"FILE_{path.name}")
        if not os.path.lexists(path) and (name in os.environ or name in self._choices.placeholders):
            return self.from_environment(name, secret=True)
        return self.from_environment(name, "", secret=True, stored=read_text(path).strip())

    def _input(self, identifier: str) -> str:
        """A client keeps what the user typed in its own vault, so it has to come from the environment."""
        declared, name = self._inputs.get(identifier, {}), variable_name(identifier)
        default = declared.get("default")
        default = json.dumps(default) if isinstance(default, int | float) else default
        try:
            secret = declared.get("password") is True
            return self.from_environment(name, default if isinstance(default, str) else None, secret)
        except (CredentialsError, UsageError) as error:
            raise type(error)(
                f"The input {identifier} has no value: set {name} in the environment."
            ) from None
