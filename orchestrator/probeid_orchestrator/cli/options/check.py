"""The options of the commands that judge a server, and how their report is delivered."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import click

from probeid.errors import CouldNotRunError, UntrustedBankError, UsageError
from probeid.limits import DEFAULT_DEPTH
from probeid.model.report import Report
from probeid.stats.gates.settings import DISTANCES, GATES, GateSettings
from probeid_orchestrator.cli.options.common import SANDBOX, SEED, TIMEOUT, TOOLS, gathered, option, repeated
from probeid_orchestrator.cli.output.files import opened
from probeid_orchestrator.engine.check import CheckOptions, failure_report
from probeid_orchestrator.engine.run import ReportBuilder
from probeid_orchestrator.events import ignore
from probeid_orchestrator.reports import FORMATS, render, renderer
from probeid_orchestrator.store import Store

_DEFAULTS = GateSettings()


def _check_options(**values: Any) -> CheckOptions:
    gate = GateSettings(
        **{name: values.pop(name) for name in GateSettings.__struct_fields__ if name in values}
    )
    return CheckOptions(gate, **values)


check_options = gathered(
    "options",
    _check_options,
    TOOLS,
    option("--delta", "Bound on the chance of error.", default=_DEFAULTS.delta),
    option(
        "--tolerance", "Largest share of a tool's bank that may differ unseen.", default=_DEFAULTS.tolerance
    ),
    option("--full", "Read the whole bank.", is_flag=True),
    option(
        "--depth",
        "Fewest calls on one connection, to wake sleepers; 0 turns the sleeper checks off.",
        type=click.IntRange(0),
        metavar="CALLS",
        default=DEFAULT_DEPTH,
    ),
    option("--strict", "Skipped or weak tools make the server inconclusive.", is_flag=True),
    option("--gate", "The decision rule.", type=click.Choice(GATES), default=_DEFAULTS.gate),
    option("--distance", "How answers compare.", type=click.Choice(DISTANCES), default=_DEFAULTS.distance),
    option("--draws", "Entries to draw, for the paper's gates and MMD.", type=int),
    option("--paper-form", "Drop volatile fields by name, as the paper does.", is_flag=True),
    TIMEOUT,
    SANDBOX,
    SEED,
)


@dataclass(frozen=True)
class Output:
    """Where a report goes: to the terminal or stdout, and to files."""

    as_json: bool
    files: dict[Path, str]

    def load_formats(self) -> None:
        """Ahead of time, since drawing for a terminal is slow to import."""
        for format_name in ("json" if self.as_json else "terminal", *self.files.values()):
            renderer(format_name)

    def deliver(self, report: Report, store: Store) -> NoReturn:
        """Prints, saves and writes the report, then exits with its code."""
        if self.as_json:
            click.echo(render(report, "json").rstrip("\n"))
        else:
            show_report(report)
        if any(server.tools for server in report.servers):  # A run that met no server leaves no trace.
            store.save_report(report)
        code = report.exit_code
        for path, format_name in self.files.items():
            try:
                with opened(path) as out:
                    out.write(render(report, format_name))
            except CouldNotRunError as error:
                click.echo(f"probeid: {error}", err=True)
                code = code or error.exit_code  # A refusal must not turn into "could not run".
        raise click.exceptions.Exit(code)

    @contextmanager
    def reporting_failure(self, name: str, options: CheckOptions, store: Store) -> Iterator[None]:
        """A script that asked for a report gets one, also when the bank or the broker is at fault."""
        try:
            yield
        except (CouldNotRunError, UntrustedBankError) as error:
            if not self.as_json and not self.files:
                raise
            run = ReportBuilder(options, ignore)
            run.add(failure_report(name, error))
            self.deliver(run.report(), store)


def show_report(report: Report, *, stderr: bool = False) -> None:
    from probeid_orchestrator.reports.formats.terminal import console_for, print_report

    print_report(report, console_for(sys.stderr if stderr else None))


def _output(as_json: bool, reports: tuple[str, ...]) -> Output:
    files = {}
    for request in reports:
        format_name, _, file = request.partition("=")
        if format_name not in FORMATS or not file:
            raise UsageError(
                f"--report takes FORMAT=FILE, with one of {', '.join(FORMATS)}; got {request!r}."
            )
        if not Path(file).parent.is_dir() or Path(file).is_dir():
            raise UsageError(f"--report cannot write {file}: it must be a file in a folder that exists.")
        files[Path(file)] = format_name
    return Output(as_json, files)


output_options = gathered(
    "output",
    _output,
    option("--json", "Print one JSON document on stdout.", "as_json", is_flag=True),
    repeated("--report", "FORMAT=FILE", "Also write this report.", "reports"),
)
