import click

from probeid_orchestrator.cli.options.check import Output, check_options, output_options
from probeid_orchestrator.cli.options.common import bank_names, broker_option, store_option
from probeid_orchestrator.cli.options.launch import LaunchCommand, LaunchFlags, launch_options
from probeid_orchestrator.cli.output.progress import progress_bars
from probeid_orchestrator.engine.check import CheckOptions
from probeid_orchestrator.engine.executors import open_executor
from probeid_orchestrator.operations.verify import verify
from probeid_orchestrator.store import Store


@click.command(cls=LaunchCommand)
@click.argument("name", shell_complete=bank_names)
@launch_options
@check_options
@broker_option
@store_option
@output_options
def command(
    name: str, launch: LaunchFlags, options: CheckOptions, broker: str | None, store: Store, output: Output
) -> None:
    """Check that a server still behaves as it did when NAME was admitted.

    With no command or --url, the admitted launch is checked. Exits with 0 if it is accepted, 1 if refused,
    3 if inconclusive, 4 if it could not be run and 5 if the bank is not trusted.
    """
    with output.reporting_failure(name, options, store):
        stored = store.load(name)
        subject = launch.candidate(name, stored.bank.launch)
        with open_executor(broker) as executor, progress_bars() as listener:
            report = verify(
                stored, subject, store, options, executor, listener, meanwhile=output.load_formats
            )
    output.deliver(report, store)
