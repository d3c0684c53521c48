from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import click

from probeid.bank.model import Bank
from probeid.bank.waivers import waiver_name
from probeid.errors import UsageError
from probeid.model.report import Waiver
from probeid_orchestrator.cli.options.common import bank_names, json_option, option, store_option
from probeid_orchestrator.reports.formats.json import document
from probeid_orchestrator.reports.text import printable
from probeid_orchestrator.store import Store

DEFAULT_DAYS = 30


@click.command()
@click.argument("name", shell_complete=bank_names)
@click.argument("tool")
@option("--reason", "Why the change is acceptable. Every report shows it.")
@option(
    "--until",
    f"The waiver's last day, in UTC. Default: {DEFAULT_DAYS} days from now.",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="YYYY-MM-DD",
)
@option("--lift", "End the tool's waiver now.", is_flag=True)
@store_option
@json_option
def command(
    name: str, tool: str, reason: str | None, until: datetime | None, lift: bool, store: Store, as_json: bool
) -> None:
    """Keep TOOL, be it refused, inconclusive or weak, from counting against the server NAME until a date.

    The tool is still probed and reported. Any change to it passes meanwhile, not only the one you saw.
    The waiver is signed into the bank. As TOOL, install:PACKAGE waives the install code of that package.
    """
    bank = store.load(name).bank
    if lift:
        if reason or until:
            raise UsageError("--lift takes no --reason or --until.")
        if all(waiver.tool != tool for waiver in bank.waivers):
            raise UsageError(f"{tool!r} has no waiver in the bank {name}.")
        waiver = None
        outcome = f"Lifted the waiver for {tool}."
    else:
        if not reason or not reason.strip():
            raise UsageError("A waiver needs a --reason.")
        _check_tool(tool, bank, store)
        waiver = Waiver(tool, reason.strip(), _last_day(until))
        outcome = f"Waived {tool} until {waiver.expires}."
    digest = store.set_waiver(name, tool, waiver).digest
    renew = "The bank's digest changed: renew any CI pin with `probeid keys pin`."
    click.echo(printable(f"{outcome} {renew}"), err=as_json)
    if as_json:
        told = {"schema": "probeid.waiver/1", "bank": name, "tool": tool, "waiver": waiver, "digest": digest}
        click.echo(document(told), nl=False)


def _last_day(until: datetime | None) -> date:
    today = datetime.now(UTC).date()
    if until is None:
        return today + timedelta(days=DEFAULT_DAYS)
    if until.date() < today:
        raise UsageError(f"--until {until.date()} is in the past.")
    return until.date()


def _check_tool(tool: str, bank: Bank, store: Store) -> None:
    """A tool or install code that the server has added is known only from the run that refused it."""
    known = [*bank.recording.listing.tools, *(waiver.tool for waiver in bank.waivers)]
    with suppress(UsageError):
        servers = [server for server in store.last_report(bank.name).servers if server.bank == bank.name]
        known += [each.name for server in servers for each in server.tools]
        known += filter(None, (waiver_name(each) for server in servers for each in server.evidence))
    if tool not in known:
        raise UsageError(f"{bank.name} has no tool {tool!r}; it has {', '.join(dict.fromkeys(known))}.")
