from pathlib import Path

import click

from probeid_orchestrator.cli.options.check import Output, check_options, output_options
from probeid_orchestrator.cli.options.common import (
    bank_names,
    broker_option,
    store_option,
    store_words,
    yes_option,
)
from probeid_orchestrator.cli.options.configured import config_option, configured_servers, confirm_unrecorded
from probeid_orchestrator.cli.options.launch import LaunchFlags, launch_settings
from probeid_orchestrator.cli.output.progress import progress_bars
from probeid_orchestrator.engine.check import CheckOptions, Subject
from probeid_orchestrator.engine.executors import open_executor
from probeid_orchestrator.operations.audit import audit
from probeid_orchestrator.operations.compare import CompareOptions
from probeid_orchestrator.store import Store


@click.command()
@click.argument("names", nargs=-1, shell_complete=bank_names)
@config_option
@click.option("--compare", is_flag=True, help="Also run changed code beside its admitted version.")
@yes_option
@launch_settings
@check_options
@broker_option
@store_option
@output_options
def command(
    names: tuple[str, ...],
    configs: tuple[Path, ...],
    compare: bool,
    yes: bool,
    launch: LaunchFlags,
    options: CheckOptions,
    broker: str | None,
    store: Store,
    output: Output,
) -> None:
    """Verify every configured server, or those in NAMES, against the bank of the same name.

    With no --config, the configs of the common MCP clients are found in their usual places.
    """
    servers = configured_servers(configs, launch, names, store)
    if not configs:
        banks = store.names()
        started = [server for server in servers if isinstance(server, Subject) and server.name in banks]
        confirm_unrecorded(started, store, yes)
    with (
        output.reporting_failure("audit", options, store),
        open_executor(broker) as executor,
        progress_bars() as listener,
    ):
        comparing = CompareOptions.after(options, store_words()) if compare else None
        report = audit(servers, store, options, executor, listener, comparing)
    output.deliver(report, store)
