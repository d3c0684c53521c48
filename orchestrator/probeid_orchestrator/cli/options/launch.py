"""The options that say how a server is started or reached."""

import os
from dataclasses import dataclass

import click
from msgspec.structs import replace

from probeid.errors import CredentialsError, UsageError
from probeid.model.launch import Launch
from probeid.secrets.placeholders import DUMMY
from probeid_orchestrator.cli.options.common import gathered, option
from probeid_orchestrator.engine.check import Subject
from probeid_orchestrator.launch.build import origin_of, secrets_from_environment
from probeid_orchestrator.launch.subjects import as_admitted, build_subject, with_admitted_env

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

    @property
    def command(self) -> tuple[str, ...]:
        return tuple(click.get_current_context().meta.get(_COMMAND, ()))

    @property
    def given(self) -> bool:
        return bool(self.command or self.url)

    def subject(self, name: str) -> Subject:
        """The server that was typed on the command line."""
        if self.command and self.url:
            raise UsageError("Give either a command after -- or --url, not both.")
        return self._built(name, Launch(self.command, self.url))

    def candidate(self, name: str, admitted: Launch) -> Subject:
        """The server that was typed, or else the admitted one."""
        if self.given:
            return as_admitted(with_admitted_env(self.subject(name), admitted), admitted)
        subject = self.added_to(Subject(name, admitted))
        return Subject(name, subject.launch, secrets_from_environment(subject.launch, subject.secrets))

    def added_to(self, subject: Subject) -> Subject:
        """A server from a config or a bank, with these flags on top."""
        launch = subject.launch
        extra = self._built(
            subject.name, Launch(("true",)) if launch.command else Launch(url=origin_of(launch))
        )
        added = extra.launch
        merged = replace(
            launch,
            env=launch.env | added.env,
            headers=launch.headers | added.headers,
            mounts=tuple(
                path
                for path in dict.fromkeys((*launch.mounts, *added.mounts))
                if path not in added.data_paths
            ),
            data_paths={path: kind for path, kind in launch.data_paths.items() if path not in added.mounts}
            | added.data_paths,
            network=launch.network or added.network,
            allowed_tools=(*launch.allowed_tools, *added.allowed_tools),
            allow_scripts=launch.allow_scripts or added.allow_scripts,
            oauth=launch.oauth or added.oauth,
        )
        return Subject(
            subject.name, merged, {**subject.secrets, **extra.secrets}, subject.source, subject.notes
        )

    def _built(self, name: str, base: Launch) -> Subject:
        return build_subject(
            name,
            command=base.command,
            url=base.url,
            env=self._env(),
            headers=self._headers(),
            secrets=self.secrets,
            mounts=self.mounts,
            data=self.data,
            network=self.network,
            allowed_tools=self.allowed_tools,
            allow_scripts=self.allow_scripts,
            oauth=self.oauth,
        )

    def _env(self) -> dict[str, str]:
        passed = {name: os.environ[name] for name in self.passed_env if name in os.environ}
        return passed | _pairs(self.env, "=", "--env KEY=VALUE") | dict.fromkeys(self.placeholders, DUMMY)

    def _headers(self) -> dict[str, str]:
        sources = _pairs(self.headers_from, "=", "--header-from NAME=VARIABLE")
        headers = {name: os.environ[source] for name, source in sources.items() if os.environ.get(source)}
        if self.token_from:
            if not os.environ.get(self.token_from):
                raise CredentialsError(f"The launch needs a token: set {self.token_from} in the environment.")
            headers["Authorization"] = f"Bearer {os.environ[self.token_from]}"
        return headers | _pairs(self.headers, ":", "--header 'Name: value'")


def _pairs(texts: tuple[str, ...], separator: str, form: str) -> dict[str, str]:
    pairs = {}
    for text in texts:
        key, found, value = text.partition(separator)
        if not found or not key.strip():
            # The text is not quoted back, as it may be a credential.
            raise UsageError(f"A value lacks its {separator!r} or its name: write {form}.")
        pairs[key.strip()] = value.strip() if separator == ":" else value
    return pairs


_URL = option("--url", "url", metavar="URL", help="A remote server, in place of a command.")
_SETTINGS = (
    option(
        "--env", "env", multiple=True, metavar="KEY=VALUE", help="Set in the server's environment. Repeats."
    ),
    option(
        "--header",
        "headers",
        multiple=True,
        metavar="'NAME: VALUE'",
        help="Sent to a remote server. Repeats.",
    ),
    option(
        "--secret",
        "secrets",
        multiple=True,
        metavar="KEY",
        help="Passed on from here, never stored. Repeats.",
    ),
    option(
        "--mount", "mounts", multiple=True, metavar="PATH", help="Visible read-only in the sandbox. Repeats."
    ),
    option(
        "--data", "data", multiple=True, metavar="PATH", help="Your data: the fixture replaces it. Repeats."
    ),
    option(
        "--inherit-env",
        "passed_env",
        multiple=True,
        metavar="KEY",
        help="As --env, with its value here. Repeats.",
    ),
    option(
        "--placeholder",
        "placeholders",
        multiple=True,
        metavar="KEY",
        help="Set to a dummy, in place of a credential. Repeats.",
    ),
    option(
        "--header-from",
        "headers_from",
        multiple=True,
        metavar="NAME=VARIABLE",
        help="As --header, if the variable is set. Repeats.",
    ),
    option("--token-from", "token_from", metavar="VARIABLE", help="Send this variable as a bearer token."),
    option("--network", "network", is_flag=True, help="Let the server reach the network."),
    option(
        "--allow-tool",
        "allowed_tools",
        multiple=True,
        metavar="NAME",
        help="Probe this tool outside full isolation, though it is not read-only. Repeats.",
    ),
    option(
        "--allow-scripts", "allow_scripts", is_flag=True, help="Let an npx or uvx install run package code."
    ),
    option("--oauth", "oauth", is_flag=True, help="Sign in to a remote server with OAuth."),
)

launch_options = gathered("launch", LaunchFlags, _URL, *_SETTINGS)
# For commands whose servers all come from configs.
launch_settings = gathered("launch", lambda **flags: LaunchFlags(url=None, **flags), *_SETTINGS)
