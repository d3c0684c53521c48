from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

import click

from probeid.errors import UsageError
from probeid_orchestrator.cli.options.common import FILE_TO_WRITE, json_option, option, repeated, store_option
from probeid_orchestrator.cli.output.files import opened
from probeid_orchestrator.history.database import open_history
from probeid_orchestrator.history.views import exports
from probeid_orchestrator.history.views.timeline import Timeline, timelines
from probeid_orchestrator.store import Store

FORMATS = ("text", "html", "json", "jsonl", "csv")
SHOWN_RUNS = 30  # Of each server, in the formats that draw a grid.


def read_time(text: str, option: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(
            f"{option} takes a time such as 2026-01-31 or 2026-01-31T18:00:00Z, not {text!r}."
        ) from None


@click.command()
@click.argument("names", nargs=-1)
@repeated("--tool", "NAME", "Only this tool.", "tools")
@option("--since", "Only runs from this date or time on; UTC unless it says.", metavar="TIME")
@option(
    "--last", f"Runs of each server. Default: {SHOWN_RUNS}; exports all.", type=click.IntRange(1), metavar="N"
)
@option("--format", "Default: by the file's name, or text.", "format_name", type=click.Choice(FORMATS))
@click.option("--output", "-o", type=FILE_TO_WRITE, help="Write to this file.")
@json_option
@store_option
def command(
    names: tuple[str, ...],
    tools: tuple[str, ...],
    since: str | None,
    last: int | None,
    format_name: str | None,
    output: Path | None,
    as_json: bool,
    store: Store,
) -> None:
    """Show each tool of every server, or of those in NAMES, over time."""
    by_name = output.suffix[1:] if output and output.suffix[1:] in FORMATS else "text"
    format_name = format_name or ("json" if as_json else by_name)
    start = read_time(since, "--since") if since else None
    if format_name in ("text", "html"):
        last = last or SHOWN_RUNS
    with open_history(store.folder) as history:
        latest = history.latest()
        if unknown := set(names) - latest.keys():
            raise UsageError(f"The history in {store.folder} has no server named {min(unknown)!r}.")
        latest = {name: latest[name] for name in names} or latest
        chosen = timelines(history, latest, tools=tools, since=start, last=last)
        if tools or start:
            latest = {timeline.latest.name: timeline.latest.verdict for timeline in chosen}
        if tools and not latest:
            raise UsageError(f"No run in this history has a tool named {tools[0]!r}.")
        if output and not output.parent.is_dir():
            raise UsageError(f"Cannot write {output}: its folder does not exist.")
        with opened(output) as out:
            write(timelines(history, latest, tools=tools, since=start, last=last), format_name, out, latest)


def write(chosen: Iterable[Timeline], format_name: str, out: TextIO, latest: dict[str, str]) -> None:
    records = (record for timeline in chosen for record in timeline.records)
    if format_name == "html":
        from probeid_orchestrator.history.views.html import write_html

        write_html(chosen, out, Counter(latest.values()))
    elif format_name == "json":
        exports.write_json(records, out, {"schema": "probeid.history/1"})
    elif format_name == "jsonl":
        exports.write_json_lines(records, out)
    elif format_name == "csv":
        exports.write_csv(records, out)
    else:
        from probeid_orchestrator.history.views.terminal import print_timelines
        from probeid_orchestrator.reports.formats.terminal import console_for

        print_timelines(chosen, console_for(out))
