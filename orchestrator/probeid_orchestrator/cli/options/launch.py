"""The options that say how a server is started or reached."""

import os
from dataclasses import dataclass
from typing import Any

import click

from probeid.errors import CredentialsError, UsageError
from probeid.model.launch import Launch, OAuthClient
from probeid.secrets.dummies import DUMMY
from probeid_orchestrator.cli.options.common import gathered, option, repeated
from probeid_orchestrator.engine.check import Subject
from probeid_orchestrator.launch.subjects import build_subject, candidate_subject

_COMMAND = "probeid.launch"


class LaunchCommand(click.Command):
    """A command whose words after `--` are a server's command line, kept apart from its own arguments."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" in args:
            at = args.index("--")
            args, ctx.meta[_COMMAND] = args[:at], tuple(args[at + 1 :])
            if not ctx.meta[_COMMAND] and not ctx.resilient_parsing:
                raise click.UsageError("Give the server's command after --.", ctx)
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND ARG...]"]


@dataclass(frozen=True)
class LaunchFlags:
    """The launch options as they were typed."""

    url: str | None
    env: tuple[str, ...]
    headers: tuple[str, ...]
    secrets: tuple[str, ...]
    mounts: tuple[str, ...]
    data: tuple[str, ...]
    network: bool
    allowed_tools: tuple[str, ...]
    allow_scripts: bool
    oauth: bool
    passed_env: tuple[str, ...] = ()
    placeholders: tuple[str, ...] = ()
    headers_from: tuple[str, ...] = ()
    token_from: str | None = None
    oauth_id: str | None = None
    oauth_secret_from: str | None = None
    oauth_scopes: tuple[str, ...] = ()
    oauth_redirect: str | None = None
    oauth_token_url: str | None = None

    @property
    def command(self) -> tuple[str, ...]:
        return tuple(click.get_current_context().meta.get(_COMMAND, ()))

    @property
    def given(self) -> bool:
        return bool(self.command or self.url)

    @property
    def oauth_client(self) -> OAuthClient | None:
        secret = self.oauth_secret_from and _credential(self.oauth_secret_from, "a client secret")
        scopes = tuple(" ".join(self.oauth_scopes).split())
        client = OAuthClient(self.oauth_id, secret, scopes, self.oauth_redirect, self.oauth_token_url)
        return None if client == OAuthClient() else client

    def subject(self, name: str) -> Subject:
        """The server that was typed on the command line."""
        if self.command and self.url:
            raise UsageError("Give either a command after -- or --url, not both.")
        return build_subject(name, command=self.command, url=self.url, **self.settings())

    def candidate(self, name: str, admitted: Launch) -> Subject:
        """The server that was typed, or else the admitted one."""
        return candidate_subject(
            name, admitted, self.subject(name) if self.given else None, **self.settings()
        )

    def settings(self) -> dict[str, Any]:
        """All but the command and the URL, as `build_subject` takes them."""
        plain = ("secrets", "mounts", "data", "network", "allowed_tools", "allow_scripts")
        derived = {"env": self._env(), "headers": self._headers(), "oauth": self.oauth_client or self.oauth}
        return derived | {name: getattr(self, name) for name in plain}

    def _env(self) -> dict[str, str]:
        passed = {name: os.environ[name] for name in self.passed_env if name in os.environ}
        return passed | _pairs(self.env, "=", "--env KEY=VALUE") | dict.fromkeys(self.placeholders, DUMMY)

    def _headers(self) -> dict[str, str]:
        sources = _pairs(self.headers_from, "=", "--header-from NAME=VARIABLE")
        headers = {name: os.environ[source] for name, source in sources.items() if os.environ.get(source)}
        if self.token_from:
            headers["Authorization"] = f"Bearer {_credential(self.token_from, 'a token')}"
        return headers | _pairs(self.headers, ":", "--header 'Name: value'")


def _credential(variable: str, what: str) -> str:
    if not os.environ.get(variable):
        raise CredentialsError(f"The launch needs {what}: set {variable} in the environment.")
    return os.environ[variable]


def _pairs(texts: tuple[str, ...], separator: str, form: str) -> dict[str, str]:
    pairs = {}
    for text in texts:
        key, found, value = text.partition(separator)
        if not found or not key.strip():
            # The text is not quoted back, as it may be a credential.
            raise UsageError(f"A value lacks its {separator!r} or its name: write {form}.")
        pairs[key.strip()] = value.strip() if separator == ":" else value
    return pairs


_URL = option("--url", "A remote server, in place of a command.", metavar="URL")
_SETTINGS = (
    repeated("--env", "KEY=VALUE", "Set in the server's environment."),
    repeated("--header", "'NAME: VALUE'", "Sent to a remote server.", "headers"),
    repeated("--secret", "KEY", "Passed on from here, never stored.", "secrets"),
    repeated("--mount", "PATH", "Visible read-only in the sandbox.", "mounts"),
    repeated("--data", "PATH", "Your data: the fixture replaces it."),
    repeated("--inherit-env", "KEY", "As --env, with its value here.", "passed_env"),
    repeated("--placeholder", "KEY", "Set to a dummy, in place of a credential.", "placeholders"),
    repeated("--header-from", "NAME=VARIABLE", "As --header, if the variable is set.", "headers_from"),
    option("--token-from", "Send this variable as a bearer token.", metavar="VARIABLE"),
    option("--network", "Let the server reach the network.", is_flag=True),
    repeated(
        "--allow-tool",
        "NAME",
        "Probe this tool outside full isolation, though it is not read-only.",
        "allowed_tools",
    ),
    option("--allow-scripts", "Let an npx or uvx install run package code.", is_flag=True),
    option("--oauth", "Sign in to a remote server with OAuth.", is_flag=True),
    option("--oauth-id", "Sign in as this registered client, or client ID metadata URL.", metavar="ID"),
    option("--oauth-secret-from", "This variable holds that client's secret.", metavar="VARIABLE"),
    option("--oauth-redirect", "That client's loopback redirect URI.", metavar="URI"),
    option("--oauth-token-url", "Refuse any other token endpoint for that client.", metavar="URL"),
    repeated("--oauth-scope", "SCOPE", "Ask for this, not for what the server suggests.", "oauth_scopes"),
)

launch_options = gathered("launch", LaunchFlags, _URL, *_SETTINGS)
# For commands whose servers all come from configs.
launch_settings = gathered("launch", lambda **flags: LaunchFlags(url=None, **flags), *_SETTINGS)
