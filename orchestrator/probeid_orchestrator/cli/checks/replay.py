"""`probeid replay`"""

import click

from probeid.bank import fixture
from probeid.model.launch import SandboxName, Target
from probeid_orchestrator.cli.options.common import (
    SANDBOX,
    bank_names,
    broker_option,
    json_option,
    store_option,
)
from probeid_orchestrator.cli.options.launch import LaunchCommand, LaunchFlags, launch_options
from probeid_orchestrator.engine.executors import open_executor
from probeid_orchestrator.operations.replay import parse_case, replay
from probeid_orchestrator.reports.findings import FULL, findings
from probeid_orchestrator.reports.formats.json import document
from probeid_orchestrator.reports.formats.terminal import console_for, finding_blocks, print_blocks
from probeid_orchestrator.store import Store
from probeid_orchestrator.store.exposure import record_exposure


@click.command(cls=LaunchCommand)
@click.argument("name", shell_complete=bank_names)
@click.argument("case")
@launch_options
@SANDBOX
@broker_option
@store_option
@json_option
def command(
    name: str,
    case: str,
    launch: LaunchFlags,
    sandbox: SandboxName | None,
    broker: str | None,
    store: Store,
    as_json: bool,
) -> None:
    """Put one case from the bank NAME to a server again. `probeid diff` prints this command for each.

    CASE is an entry's number, after those of any entries that must come first. Exits with 1 if the answer
    differs from the bank's and 0 if it matches. One match is no acceptance: that takes `probeid verify`.
    """
    bank = store.load(name).bank
    steps = parse_case(case, bank)
    subject = launch.candidate(name, bank.launch)
    target = Target(
        name,
        subject.launch,
        fixture.digest(bank.fixture),
        sandbox,
        upstream=bank.recording.upstream,
        stores=store.private_folders,
        fixed_folders=bank.recording.fixed_folders,
        watch=bank.recording.watch,
    )
    with open_executor(broker) as executor:
        causes = replay(bank, steps, target, subject.secrets, executor)
    if not target.isolated:
        shown = [step for step in steps if step != "restart"]
        for warning in record_exposure(store.folder, bank, subject.launch, shown):
            click.echo(warning, err=True)
    if as_json:
        worst = next(iter(causes), None)
        outcome = {"schema": "probeid.replay/1", "differs": bool(causes), "evidence": worst, "causes": causes}
        click.echo(document(outcome), nl=False)
    elif not causes:
        click.echo(f"Entry {steps[-1]} was answered as admitted.")
    else:
        for evidence in causes:
            print_blocks(finding_blocks(evidence.calls[-1].tool, *findings([evidence], FULL)), console_for())
    raise click.exceptions.Exit(1 if causes else 0)
