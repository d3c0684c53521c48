"""`probeid compare`"""

from pathlib import Path
from typing import Any

import click

from probeid.errors import UsageError
from probeid_orchestrator.cli.options import common
from probeid_orchestrator.cli.options.check import Output, output_options
from probeid_orchestrator.cli.options.common import gathered, option
from probeid_orchestrator.cli.options.launch import LaunchCommand, LaunchFlags, launch_options
from probeid_orchestrator.cli.output.progress import progress_bars
from probeid_orchestrator.engine.check import CheckOptions
from probeid_orchestrator.engine.executors import open_executor
from probeid_orchestrator.operations.admit import fixture_archive
from probeid_orchestrator.operations.compare import (
    UNNAMED,
    CompareOptions,
    Update,
    compare,
    parse_case,
    update_from,
)
from probeid_orchestrator.store import Store


def _options(fixture: Path | None, case: str | None, **values: Any) -> CompareOptions:
    store = click.get_current_context().params["folder"]  # The value of --store.
    return CompareOptions(
        fixture=None if fixture is None else fixture_archive(fixture, (str(store.absolute()),)),
        case=None if case is None else parse_case(case),
        replay_words=(*common.store_words(), *([f"--fixture={fixture}"] if fixture else [])),
        **values,
    )


_compare_options = gathered(
    "options",
    _options,
    common.TOOLS,
    option(
        "--budget",
        "Time for the search.",
        type=common.SECONDS,
        metavar="SECONDS",
        default=CompareOptions().budget,
    ),
    option("--fixture", "Both versions find a fresh copy at /data.", type=common.FOLDER, metavar="DIR"),
    option("--case", "Run only this case, as a report prints it.", metavar="JSON"),
    common.TIMEOUT,
    common.SANDBOX,
    common.SEED,
)


@click.command(cls=LaunchCommand)
@click.argument("name", required=False, shell_complete=common.bank_names)
@option("--from", "The old version: its command in quotes, or git:REVISION.", "old", metavar="LAUNCH")
@launch_options
@_compare_options
@common.broker_option
@common.store_option
@output_options
def command(
    name: str | None,
    old: str | None,
    launch: LaunchFlags,
    options: CompareOptions,
    broker: str | None,
    store: Store,
    output: Output,
) -> None:
    """Run the version admitted as NAME and this one side by side, on inputs aimed at what changed.

    With no command, the admitted launch is resolved afresh. With --from, no bank is needed. Exits with 0 if
    the changed code ran and no difference was found, 1 on a difference, 3 if changed code was not reached,
    4 if a version could not be run and 5 if the bank is not trusted.
    """
    if name is None and (old is None or not launch.given):
        raise UsageError("Give the NAME of a bank, or both versions: --from 'OLD COMMAND' -- NEW COMMAND.")
    with output.reporting_failure(name or UNNAMED, CheckOptions(), store):
        has_bank = name is not None and (old is None or not launch.given or name in store.names())
        stored = store.load(name) if name is not None and has_bank else None
        new = (
            launch.candidate(stored.bank.name, stored.bank.launch)
            if stored
            else launch.subject(name or UNNAMED)
        )
        update = Update(new, stored) if old is None else update_from(old, new, stored, **launch.settings())
        with open_executor(broker) as executor, progress_bars() as listener:
            report = compare(update, store, options, executor, listener)
    output.deliver(report, store)
