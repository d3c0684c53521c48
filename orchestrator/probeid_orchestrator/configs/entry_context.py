"""What an entry means in the place where it is written: its folder, its variables and its env file."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from probeid.errors import ProbeIDError
from probeid.launchers.words import split_line
from probeid.secrets.credentials import names_credential
from probeid.secrets.dummies import DUMMY
from probeid_orchestrator.configs.documents import ConfigEntry
from probeid_orchestrator.configs.fields import Fields
from probeid_orchestrator.configs.oauth_clients import expanded
from probeid_orchestrator.configs.places import workspace_of
from probeid_orchestrator.configs.variables import Choices, Variables
from probeid_orchestrator.launch.build import BuiltLaunch, build_launch
from probeid_orchestrator.launch.paths import absolute
from probeid_orchestrator.text_files import read_env_file


class EntryContext:
    """Resolves an entry's paths and variables as its client would."""

    def __init__(self, config: Path, entry: ConfigEntry, choices: Choices | None = None) -> None:
        self._choices = choices or Choices()
        self._workspace = Path(entry.project) if entry.project else workspace_of(config)
        is_gemini = config.absolute().parent.name == ".gemini"
        self._variables = Variables(
            self._workspace, entry.inputs, self._choices, expands_bare_names=is_gemini
        )

    def launch(self, fields: Fields) -> BuiltLaunch:
        variables, choices = self._variables, self._choices
        env = self.env_file(fields)
        env |= {name: os.environ[name] for name in fields.passed_variables if name in os.environ}
        dummies = {name: DUMMY for name in choices.placeholders if name in env or name in fields.env}
        env |= {name: variables.expand(value) for name, value in (fields.env | dummies).items()}
        if fields.url:
            return self._remote(fields, variables.expand(fields.url, env), env)
        command = [variables.expand(word, env) for word in self.words(fields)]
        built = build_launch(
            command,
            env=env,
            secret_names=[name for name in choices.secrets if name in env or name in command],
            mounts=choices.mounts,
            data=choices.data,
            cwd=self._cwd(fields),
            known_secrets=variables.secrets,
            may_lack=choices.may_lack,
        )
        unset = (name for name in fields.passed_variables if name not in env and names_credential(name))
        return replace(built, left_out=(*built.left_out, *unset))

    def env_file(self, fields: Fields) -> dict[str, str]:
        if not fields.env_file:
            return {}
        return read_env_file(absolute(self._variables.expand(fields.env_file), self._workspace))

    def words(self, fields: Fields) -> list[str]:
        """A command with spaces is a whole command line, unless a file has that name."""
        with suppress(ProbeIDError):
            if os.path.lexists(absolute(self._variables.expand(fields.program), self._cwd(fields))):
                return [fields.program, *fields.arguments]
        return [*split_line(fields.program), *fields.arguments]

    def _cwd(self, fields: Fields) -> Path:
        return absolute(self._variables.expand(fields.cwd or ""), self._workspace)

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
