import os
import signal
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from probeid.launchers.settings import risky_settings
from probeid.model.launch import Launch
from probeid.secrets.placeholders import reveal, secret_names
from probeid_orchestrator.cli.options.check import check_options
from probeid_orchestrator.cli.options.common import (
    FILE_TO_WRITE,
    Option,
    bank_names,
    gathered,
    option,
    repeated,
    store_option,
)
from probeid_orchestrator.cli.options.launch import LaunchCommand, LaunchFlags, launch_options
from probeid_orchestrator.engine.check import CheckOptions, Subject, target_for
from probeid_orchestrator.proxy.decisions.policy import Policy
from probeid_orchestrator.proxy.state import ProxyState
from probeid_orchestrator.proxy.transport import live
from probeid_orchestrator.proxy.transport.relay import Relay
from probeid_orchestrator.store import Store

_DEFAULTS = Policy()


def _setting(flag: str, text: str, **settings: Any) -> Option:
    return option(flag, text, default=getattr(_DEFAULTS, flag[2:].replace("-", "_")), **settings)


policy_options = gathered(
    "policy",
    Policy,
    option("--observe", "Log what would be blocked, and block nothing.", is_flag=True),
    _setting("--inconclusive", "For tools with no clear verdict.", type=click.Choice(["block", "allow"])),
    _setting("--skipped", "For tools that were not probed.", type=click.Choice(["block", "allow"])),
    _setting("--probe-rate", "Live probes for each call; 0 turns them off."),
    repeated("--probe-tool", "NAME", "Probe only this tool live, whatever admission found.", "probe_tools"),
    _setting("--cache-seconds", "How long a verdict is reused; 0 verifies anew.", type=click.FloatRange(0)),
)


@click.command(cls=LaunchCommand)
@click.argument("name", shell_complete=bank_names)
@launch_options
@policy_options
@option("--log", "Decisions, as JSON Lines. Default: logs/NAME.jsonl in PROBEID_HOME.", type=FILE_TO_WRITE)
@option("--learn", "Add the agent's calls to this file, for `admit --examples`.", type=FILE_TO_WRITE)
@check_options
@store_option
def command(
    name: str,
    launch: LaunchFlags,
    policy: Policy,
    log: Path | None,
    learn: Path | None,
    options: CheckOptions,
    store: Store,
) -> None:
    """Serve MCP on stdio in front of a server, and let only the tools that behave as NAME through.

    The server runs as it would without the proxy, on your real files. A sandboxed copy is what is verified.
    """
    stored = store.load(name)
    subject = _subject(name, launch, stored.bank.launch)
    server: live.LiveCommand | Launch
    if subject.launch.url:
        server = reveal(subject.launch, subject.secrets)
    else:
        given = dict(pair.split("=", 1) for pair in launch.env)
        server = live.as_typed(launch.command, given) if launch.command else live.as_stored(subject, given)
        server = live.from_verified_install(server, target_for(subject, stored, options))
        subject = replace(subject, packages=server.packages)
    with closing(ProxyState(stored, subject, store, options, policy, log, learn)) as state:
        if isinstance(server, live.LiveCommand) and (names := _inherited_risks(subject.launch)):
            state.log.note({"event": "inherited", "variables": names})
            click.echo(f"probeid: not verified with {', '.join(names)}, which the server inherits.", err=True)
        for stop in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
        Relay(state, server).run()


def _subject(name: str, launch: LaunchFlags, admitted: Launch) -> Subject:
    """The live server gets our whole environment, so its sandboxed copy may have the secrets in it too."""
    secrets = [key for key, value in admitted.env.items() if secret_names(Launch(env={key: value}))]
    inherited = (*launch.passed_env, *(key for key in secrets if key in os.environ))
    return replace(launch, passed_env=inherited).candidate(name, admitted)


def _inherited_risks(launch: Launch) -> list[str]:
    """These may as well come from the user's shell as from a config, so they block nothing."""
    return sorted({one.variable for one in risky_settings((), os.environ)} - launch.env.keys())
