import shlex
from contextlib import suppress
from itertools import groupby

import click
from msgspec.structs import replace
from rich.console import Console
from rich.text import Text

from probeid.bank.model import Bank
from probeid.errors import NoBankError
from probeid.model.report import ServerReport
from probeid_orchestrator.cli.options.common import bank_names, json_option, store_option, store_words
from probeid_orchestrator.reports import summary
from probeid_orchestrator.reports.causes import SharedEvidence, by_cause
from probeid_orchestrator.reports.changes import MEANINGS, Change, ServerChanges, changes_of
from probeid_orchestrator.reports.findings import FULL
from probeid_orchestrator.reports.formats.json import document
from probeid_orchestrator.reports.formats.terminal import (
    console_for,
    finding_blocks,
    print_blocks,
    verdict_line,
)
from probeid_orchestrator.reports.text import printable
from probeid_orchestrator.store import Store


@click.command()
@click.argument("name", required=False, shell_complete=bank_names)
@json_option
@store_option
def command(name: str | None, as_json: bool, store: Store) -> None:
    """Explain, by kind, what the last run found changed, or the last run that involved NAME.

    It starts no server. It exits as that run did, so `probeid verify NAME || probeid diff` still fails.
    """
    report = store.last_report(name)
    servers = [server for server in report.servers if name in (None, server.name, server.bank)]
    options = list(store_words())
    banks = [_bank(server, store) for server in servers]
    reviews = [changes_of(server, bank, options) for server, bank in zip(servers, banks, strict=True)]
    if as_json:
        click.echo(document({"schema": "probeid.diff/1", "servers": reviews}), nl=False)
    else:
        console = console_for()
        for server, bank, review in zip(servers, banks, reviews, strict=True):
            _print_server(server, review, console)
            if bank and server.verdict == "refused":
                _print_approvals(server, bank, options, console)
    raise click.exceptions.Exit(report.exit_code)


def _bank(server: ServerReport, store: Store) -> Bank | None:
    found = server.verdict == "refused" or server.evidence or any(tool.evidence for tool in server.tools)
    if server.bank and found:
        with suppress(NoBankError):
            return store.load(server.bank, allow_expired=True).bank
    return None


def _print_server(server: ServerReport, review: ServerChanges, console: Console) -> None:
    print_blocks([verdict_line(review.name, review.verdict, summary.sentence(review.reason))], console)
    causes = {(cause.subject, id(cause.evidence)): cause for cause in by_cause(server)}
    for kind, changes in groupby(review.changes, key=lambda change: change.kind):
        _print_heading(kind, MEANINGS[kind], console)
        for change in changes:
            if cause := causes.get((change.tool or review.name, id(change.evidence))):
                _print_change(cause, change, console)
    if review.without_case:
        _print_heading("other", "No single answer differed.", console)
        reasons = review.without_case.items()
        print_blocks([Text(summary.sentence(f"  {tool} {reason}")) for tool, reason in reasons], console)
    if waivers := [one for one in review.waivers if all(one != change.waiver for change in review.changes)]:
        _print_heading("waivers", "These tools do not count against the server.", console)
        print_blocks([Text(f"  {summary.name(one.tool)} {summary.waiver(one)}") for one in waivers], console)
    if review.packages:
        _print_heading("packages", "These installed packages differ from those admitted.", console)
        print_blocks([Text(f"  {summary.package(change)}") for change in review.packages], console)
    if not review.changes and review.verdict not in ("refused", "error"):
        console.print("  No difference was seen.")


def _print_approvals(server: ServerReport, bank: Bank, options: list[str], console: Console) -> None:
    admit = ["probeid", "admit", bank.name, "--replace", *options]
    # With no more than that, `admit` would record the admitted launch, which may not be the refused one.
    if server.source and server.name == bank.name:
        admit.append(f"--config={server.source}")
    elif server.launch != bank.launch:
        admit += ["--url", "URL"] if server.launch and server.launch.url else ["--", "COMMAND"]
    waive = ["probeid", "waive", bank.name, "TOOL", "--reason", "TEXT", *options]
    console.print()
    for purpose, words in (("To trust it as it is now:", admit), ("To let one tool pass:", waive)):
        console.print(Text(f"{purpose:<27}{printable(shlex.join(words))}"), soft_wrap=True)


def _print_heading(kind: str, meaning: str, console: Console) -> None:
    print_blocks([Text(" "), Text.assemble((kind.capitalize(), "bold"), "  ", (meaning, "dim"))], console)


def _print_change(cause: SharedEvidence, change: Change, console: Console) -> None:
    print_blocks(finding_blocks(cause.subject, replace(cause.finding(FULL), replay="")), console)
    if change.waiver:
        print_blocks([Text(f"    {summary.waiver(change.waiver)}", "yellow")], console)
    replay = change.replay or "(this case cannot be replayed from the present bank: verify again)"
    # On one line however long, so that it can be copied.
    console.print(Text.assemble(("    replay  ", "dim"), replay), soft_wrap=True)
