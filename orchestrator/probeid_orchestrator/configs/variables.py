"""Fills in the variables that clients expand."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from probeid.errors import CredentialsError, UsageError
from probeid.model.values import JsonObject
from probeid.secrets.credentials import is_credential, names_credential
from probeid.secrets.dummies import DUMMY, names_account
from probeid.secrets.placeholders import PLACEHOLDER, placeholder, variable_name

_REFERENCE = re.compile(
    r"\$\{(?:(?P<kind>env|localEnv|input):(?!-))?(?P<name>[\w./-]+)(?::-(?P<default>[^{}]*))?\}"
    r"|\$\{(?P<foreign>config|command|file|workspaceFolder):[^{}]+\}"
    r"|\$(?P<bare>[A-Za-z_]\w*)"
)


@dataclass(frozen=True)
class Choices:
    """What the user says of the paths and variables in a config, where a guess might be wrong."""

    mounts: tuple[str, ...] = ()
    data: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    placeholders: tuple[str, ...] = ()
    may_lack: bool = False  # A command's unset credential is no error yet: a dummy may stand in for it.


class Variables:
    """Expands a config's variables, and notes in `secrets` the values that are credentials."""

    def __init__(
        self, workspace: Path, inputs: Sequence[JsonObject], choices: Choices, expands_bare_names: bool
    ) -> None:
        self._choices = choices
        self.secrets: dict[str, str] = {}
        self._inputs = {str(one.get("id")): one for one in inputs}
        self._expands_bare_names = expands_bare_names
        self._predefined = {
            "workspaceFolder": str(workspace),
            "workspaceRoot": str(workspace),
            "workspaceFolderBasename": workspace.name,
            "CLAUDE_PROJECT_DIR": str(workspace),
            "cwd": str(workspace),
            "userHome": str(Path.home()),
            "pathSeparator": os.sep,
            "/": os.sep,
        }

    def expand(self, text: str, own: Mapping[str, str] | None = None) -> str:
        """`own` is the entry's environment: bridges such as mcp-remote expand their arguments from it."""
        return _REFERENCE.sub(lambda match: self._replacement(match, own or {}), text)

    def from_environment(self, name: str, default: str | None = None, secret: bool = False) -> str:
        if name in self._choices.placeholders:
            return DUMMY
        secret = secret or name in self._choices.secrets
        value = os.environ.get(name)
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
        name = match["name"] or match["bare"]
        if match["kind"] == "input":
            return self._input(name)
        if match["bare"] and not self._expands_bare_names and not (name.isupper() and name in os.environ):
            return match[0]  # As in a password.
        if match["kind"] is None and name in self._predefined:
            return self._predefined[name]
        if match["kind"] is None and name in own:
            if is_credential(name, own[name]) and own[name] != DUMMY and not PLACEHOLDER.search(own[name]):
                self.secrets[name] = own[name]
            return own[name]
        return self.from_environment(name, match["default"])

    def _input(self, identifier: str) -> str:
        """VS Code keeps what the user typed in its own vault, so it has to come from the environment."""
        declared, name = self._inputs.get(identifier, {}), variable_name(identifier)
        default = declared.get("default")
        try:
            secret = declared.get("password") is True
            return self.from_environment(name, default if isinstance(default, str) else None, secret)
        except (CredentialsError, UsageError) as error:
            raise type(error)(
                f"The input {identifier} has no value: set {name} in the environment."
            ) from None
