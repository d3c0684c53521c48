from pathlib import Path

import click

from probeid.errors import UsageError
from probeid_orchestrator.cli.options.common import (
    FILE_TO_WRITE,
    bank_names,
    json_option,
    option,
    store_option,
)
from probeid_orchestrator.cli.output.files import opened
from probeid_orchestrator.reports import FORMATS, render
from probeid_orchestrator.store import Store

_SUFFIXES = {".json": "json", ".xml": "junit", ".sarif": "sarif", ".md": "markdown", ".html": "html"}


@click.command("report")
@click.argument("name", required=False, shell_complete=bank_names)
@option("--format", "Default: by the suffix of --output, else terminal.", "form", type=click.Choice(FORMATS))
@click.option("--output", "-o", type=FILE_TO_WRITE, help="Write to this file.")
@option("--schema", "Print the JSON Schema of the JSON report instead.", is_flag=True)
@json_option
@store_option
def command(
    name: str | None, form: str | None, output: Path | None, schema: bool, as_json: bool, store: Store
) -> None:
    """Show the last run, or the last that involved NAME, in any format.

    It exits 0 whatever that run's verdict was.
    """
    if schema:
        from probeid_orchestrator.reports.formats import json

        click.echo(json.document(json.schema()), nl=False)
        return
    if as_json and form not in (None, "json"):
        raise UsageError(f"--json and --format {form} disagree: give one")
    form = "json" if as_json else form or _SUFFIXES.get(output.suffix.lower() if output else "", "terminal")
    report = store.last_report(name)
    if output is not None and output != Path("-"):
        _write(output, render(report, form))
    elif form == "terminal":
        from probeid_orchestrator.reports.formats.terminal import console_for, print_report

        print_report(report, console_for())
    else:
        click.echo(render(report, form).encode(), nl=False)


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}; choose another --output") from None
    with opened(path) as out:
        out.write(text)
