"""Writes records as JSON, JSON Lines or CSV, one at a time."""

import csv
from collections.abc import Iterable
from typing import TextIO

from probeid.bank import codec
from probeid.model.values import JsonObject
from probeid_orchestrator.history.model import ServerRecord
from probeid_orchestrator.reports.text import printable

CSV_COLUMNS = (
    *("run", "time", "server", "version", "status", "baseline", "server_verdict", "server_reason", "cause"),
    *("change", "packages", "e_value", "new_drift"),
    *("tool", "verdict", "reason", "calls", "entries", "mismatches"),
)
_NO_TOOL = [(None,) * 6]
_FORMULA_MARKS = tuple("=+-@＝＋－＠")


def write_json(records: Iterable[ServerRecord], out: TextIO, head: JsonObject) -> None:
    out.write(codec.encode(head | {"servers": []}).decode().removesuffix("]}"))
    for index, record in enumerate(records):
        out.write(("," if index else "") + "\n" + codec.encode(record).decode())
    out.write("\n]}\n")


def write_json_lines(records: Iterable[ServerRecord], out: TextIO) -> None:
    for record in records:
        out.write(codec.encode(record).decode() + "\n")


def write_csv(records: Iterable[ServerRecord], out: TextIO) -> None:
    """A row for each tool, or one for a server that has none. All text is quoted, whatever the separator."""
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(CSV_COLUMNS)
    for seen in records:
        identity = seen.run, seen.time.isoformat(), seen.name, seen.version, seen.status, seen.baseline
        outcome = seen.verdict, seen.reason, seen.cause
        drift = seen.change, package_changes(seen), seen.e_value, int(seen.new_drift)
        tools = [(t.name, t.verdict, t.reason, t.calls, t.entries, t.mismatches) for t in seen.tools]
        for tool in tools or _NO_TOOL:
            writer.writerow(map(_cell, (*identity, *outcome, *drift, *tool)))


def package_changes(record: ServerRecord) -> str:
    return ", ".join(
        f"{one.name} {one.admitted or 'none'} → {one.found or 'none'}" for one in record.packages
    )


def _cell(value: object) -> object:
    """An apostrophe makes a spreadsheet take what could be a formula as text."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_MARKS) else text
