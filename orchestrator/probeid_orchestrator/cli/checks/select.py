from pathlib import Path

import click

from probeid.errors import UsageError
from probeid_orchestrator.cli.options.check import Output, check_options, output_options
from probeid_orchestrator.cli.options.common import bank_names, broker_option, store_option
from probeid_orchestrator.cli.options.configured import config_option, configured_servers
from probeid_orchestrator.cli.options.launch import LaunchFlags, launch_settings
from probeid_orchestrator.cli.output.progress import progress_bars
from probeid_orchestrator.engine.check import CheckOptions
from probeid_orchestrator.engine.executors import open_executor
from probeid_orchestrator.operations.selection import select
from probeid_orchestrator.store import Store


@click.command()
@click.argument("name", shell_complete=bank_names)
@config_option
@click.option("--intent", metavar="TEXT", help="Rank twins by how their descriptions fit this. No guarantee.")
@click.option("--siblings", is_flag=True, help="Treat every tool of each server as a candidate for --tool.")
@launch_settings
@check_options
@broker_option
@store_option
@output_options
def command(
    name: str,
    configs: tuple[Path, ...],
    intent: str | None,
    siblings: bool,
    launch: LaunchFlags,
    options: CheckOptions,
    broker: str | None,
    store: Store,
    output: Output,
) -> None:
    """Pick, among the servers in a config, the one that behaves as NAME was admitted.

    Exits with 0 if one is selected, and with 3 if none is accepted or several cannot be told apart.
    """
    if not configs:
        raise UsageError("Name the candidates with --config FILE.")
    if siblings and len(options.tools) != 1:
        raise UsageError("--siblings looks for one tool: give --tool once.")
    servers = configured_servers(configs, launch)
    names = [server.name for server in servers]
    if twice := {each for each in names if names.count(each) > 1}:
        raise UsageError(f"Two candidates are named {min(twice)!r}: rename one.")
    with output.reporting_failure(name, options, store):
        stored = store.load(name)
        with open_executor(broker) as executor, progress_bars() as listener:
            report = select(
                stored, servers, store, options, executor, listener, intent=intent, siblings=siblings
            )
    output.deliver(report, store)
