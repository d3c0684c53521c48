"""Writes sightings as JSON, JSON Lines or CSV, one at a time."""

import csv
from collections.abc import Iterable
from typing import TextIO

from probeid.bank import codec
from probeid.model.values import JsonObject
from probeid_orchestrator.history.model import Sighting, ToolSighting
from probeid_orchestrator.reports.text import printable

CSV_COLUMNS = (
    *("run", "time", "server", "version", "status", "baseline", "server_verdict", "server_reason", "cause"),
    *(
        "change",
        "packages",
        "e_value",
        "new_drift",
        "tool",
        "verdict",
        "reason",
        "calls",
        "entries",
        "mismatches",
    ),
)
_FORMULA_MARKS = tuple("=+-@＝＋－＠")


def write_json(sightings: Iterable[Sighting], out: TextIO, head: JsonObject) -> None:
    out.write(codec.encode(head | {"servers": []}).decode().removesuffix("]}"))
    for index, sighting in enumerate(sightings):
        out.write(("," if index else "") + "\n" + codec.encode(sighting).decode())
    out.write("\n]}\n")


def write_json_lines(sightings: Iterable[Sighting], out: TextIO) -> None:
    for sighting in sightings:
        out.write(codec.encode(sighting).decode() + "\n")


def write_csv(sightings: Iterable[Sighting], out: TextIO) -> None:
    """A row for each tool, or one for a server that has none. All text is quoted, whatever the separator."""
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(CSV_COLUMNS)
    for seen in sightings:
        server = (
            *(
                seen.run,
                seen.time.isoformat(),
                seen.name,
                seen.version,
                seen.status,
                seen.baseline,
                seen.verdict,
            ),
            *(seen.reason, seen.cause, seen.change, package_changes(seen), seen.e_value, int(seen.new_drift)),
        )
        for tool in [*map(_tool_cells, seen.tools)] or [(None,) * 6]:
            writer.writerow(map(_cell, (*server, *tool)))


def package_changes(sighting: Sighting) -> str:
    return ", ".join(
        f"{one.name} {one.admitted or 'none'} → {one.found or 'none'}" for one in sighting.packages
    )


def _tool_cells(tool: ToolSighting) -> tuple[object, ...]:
    return tool.name, tool.verdict, tool.reason, tool.calls, tool.entries, tool.mismatches


def _cell(value: object) -> object:
    """An apostrophe makes a spreadsheet take what could be a formula as text."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_MARKS) else text
