"""The servers named in MCP client configs."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click

from probeid.errors import ProbeIDError, UsageError
from probeid.report import ServerReport
from probeid_orchestrator.candidate import Subject, failure_report
from probeid_orchestrator.cli.launch_options import LaunchFlags
from probeid_orchestrator.cli.options import FILE
from probeid_orchestrator.configs import find_configs, read_config
from probeid_orchestrator.reports.text import printable
from probeid_orchestrator.store import Store

config_option = click.option(
    "--config", "configs", type=FILE, multiple=True, help="An MCP client config. Repeats."
)


def configured_servers(
    configs: Sequence[Path], flags: LaunchFlags, names: Sequence[str] = ()
) -> list[Subject | ServerReport]:
    """The enabled servers, a report standing for each that cannot be used. With no configs, finds them."""
    paths = configs or find_configs(Path.cwd())
    if not paths:
        raise UsageError("No MCP client config was found in the usual places: name one with --config.")
    servers: list[Subject | ServerReport] = []
    for path in dict.fromkeys(paths):
        try:
            servers += _read(path, flags)
        except UsageError as error:
            if configs:
                raise
            servers.append(failure_report(path.name, error, str(path)))
    where = ", ".join(map(str, paths))
    if missing := set(names) - {server.name for server in servers}:
        raise UsageError(f"There is no enabled server named {min(missing)!r} in {where}.")
    if not servers:
        raise UsageError(f"There are no enabled servers in {where}.")
    return [server for server in servers if not names or server.name in names]


def confirm_unrecorded(servers: Sequence[Subject], store: Store, yes: bool) -> None:
    """For configs that the user did not name: lists what would run, and asks before anything new does."""
    unrecorded = [server for server in servers if not _recorded(server, store)]
    for server in servers:
        launch = server.launch.url or shlex.join(server.launch.command)
        mark = "  (not in any bank)" if server in unrecorded else ""
        click.echo(printable(f"{server.name}: {launch}  [{server.source}]{mark}"), err=True)
    if not unrecorded or yes:
        return
    if not sys.stdin.isatty():
        raise UsageError("No bank has recorded some of these commands: give --yes to run them.")
    if not click.confirm("Run the commands that are not in any bank?", err=True):
        raise UsageError("Nothing was started.")


def _read(path: Path, flags: LaunchFlags) -> list[Subject | ServerReport]:
    servers: list[Subject | ServerReport] = []
    for entry in read_config(path):
        if entry.disabled:
            continue
        if entry.error is not None:
            servers.append(failure_report(entry.name, entry.error, str(entry.source)))
        elif (built := entry.built) is not None:
            subject = Subject(entry.name, built.launch, built.secrets, str(entry.source), tuple(built.notes))
            servers.append(flags.added_to(subject))
    return servers


def _recorded(server: Subject, store: Store) -> bool:
    with suppress(ProbeIDError):
        admitted, launch = store.load(server.name).bank.launch, server.launch
        return (admitted.command, admitted.url, admitted.env) == (launch.command, launch.url, launch.env)
    return False
