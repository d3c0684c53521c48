"""The servers named in MCP client configs."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from probeid.errors import ProbeIDError, UsageError
from probeid.model.launch import Launch
from probeid.model.report import ServerReport
from probeid.secrets.placeholders import separate
from probeid_orchestrator.cli.options.common import FILE, repeated
from probeid_orchestrator.cli.options.launch import LaunchFlags
from probeid_orchestrator.configs import Choices, find_configs
from probeid_orchestrator.configs.names import own_name_to_offer
from probeid_orchestrator.engine.check import Subject
from probeid_orchestrator.launch.build import origin_of, with_credentials_as_in
from probeid_orchestrator.launch.paths import absolute
from probeid_orchestrator.launch.subjects import with_settings
from probeid_orchestrator.operations.configured import as_subjects, enabled_entries
from probeid_orchestrator.reports.text import printable
from probeid_orchestrator.store import Store

config_option = repeated("--config", None, "An MCP client config.", "configs", type=FILE)


def config_paths(configs: Sequence[Path]) -> list[Path]:
    """Those that the user named, or else those in the usual places."""
    paths = list(dict.fromkeys(configs)) or find_configs(Path.cwd())
    if not paths:
        raise UsageError("No MCP client config was found in the usual places: name one with --config.")
    return paths


def shown(launch: Launch) -> str:
    """A launch for the user to read, without its credentials."""
    launch, _ = separate(launch)
    return launch.url or shlex.join(launch.command)


def configured_servers(
    configs: Sequence[Path],
    flags: LaunchFlags,
    names: Sequence[str] = (),
    store: Store | None = None,
    admitting: bool = False,
) -> list[Subject | ServerReport]:
    """The enabled servers, a report standing for each that cannot be used. With no configs, finds them."""
    paths = config_paths(configs)
    mounts, data = (
        tuple(str(absolute(one, Path.cwd())) for one in group) for group in (flags.mounts, flags.data)
    )
    choices = Choices(mounts, data, flags.secrets, flags.placeholders, may_lack=True)
    entries = enabled_entries(
        paths, choices, names, were_named=bool(configs), store=store, admitting=admitting
    )
    for entry in entries:
        if store and admitting and (own := own_name_to_offer(entry, store)):
            advice = (
                f"If that is another project's server, give this one its own bank: admit {shlex.quote(own)}"
            )
            click.echo(printable(f"The bank {entry.name} has another launch. {advice}"), err=True)
    in_use = {name for entry in entries for name in entry.uses}
    return _with_flags(as_subjects(entries), flags, in_use)


def confirm_unrecorded(servers: Sequence[Subject], store: Store, yes: bool) -> None:
    """For configs that the user did not name: lists what would run, and asks before anything new does."""
    unrecorded = [server for server in servers if not _recorded(server, store)]
    for server in servers:
        # Variables and headers can change what runs, or send a credential somewhere.
        settings = [f"{name}={value}" for name, value in (server.launch.env | server.launch.headers).items()]
        launch = " ".join([*map(shlex.quote, settings), shown(server.launch)])
        mark = "  (not in any bank)" if server in unrecorded else ""
        click.echo(printable(f"{server.name}: {launch}  [{server.source}]{mark}"), err=True)
    if not unrecorded or yes:
        return
    if not sys.stdin.isatty():
        raise UsageError("No bank has recorded some of these commands: give --yes to run them.")
    if not click.confirm("Run the commands that are not in any bank?", err=True):
        raise UsageError("Nothing was started.")


def _with_flags(
    servers: list[Subject | ServerReport], flags: LaunchFlags, in_use: set[str]
) -> list[Subject | ServerReport]:
    """A credential goes only to the server it was meant for, where the configs show which that is."""
    launches = [server.launch for server in servers if isinstance(server, Subject)]
    has_headers = bool(flags.headers or flags.headers_from or flags.token_from or flags.oauth_client)
    if has_headers and len({origin_of(launch) for launch in launches if launch.url}) != 1:
        raise UsageError(
            "A header or OAuth client given here needs exactly one remote server to go to: name it."
        )
    local = replace(
        flags,
        secrets=tuple(name for name in flags.secrets if name not in in_use),
        placeholders=tuple(name for name in flags.placeholders if name not in in_use),
        headers=(),
        headers_from=(),
        token_from=None,
        oauth=False,
        oauth_id=None,
        oauth_secret_from=None,
        oauth_scopes=(),
        oauth_redirect=None,
        oauth_token_url=None,
    )
    remote = replace(flags, env=(), passed_env=(), secrets=(), placeholders=(), mounts=(), data=())
    return [
        with_settings(server, **(remote if server.launch.url else local).settings())
        if isinstance(server, Subject)
        else server
        for server in servers
    ]


def _recorded(server: Subject, store: Store) -> bool:
    with suppress(ProbeIDError):
        admitted = store.load(server.name).bank.launch
        launch = with_credentials_as_in(admitted, server.launch, server.secrets).launch
        return all(
            getattr(admitted, part) == getattr(launch, part) for part in ("command", "url", "env", "headers")
        )
    return False
