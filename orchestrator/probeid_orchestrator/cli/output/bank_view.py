"""A bank as it prints. Server text goes in as `Text`, which rich never reads as markup."""

import os
import shlex
from collections.abc import Iterable

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from probeid_orchestrator.operations.bank_summary import BankSummary
from probeid_orchestrator.reports import summary
from probeid_orchestrator.reports.formats.terminal import console_for, print_blocks
from probeid_orchestrator.reports.text import count, printable


def print_admitted(bank: BankSummary) -> None:
    console = console_for()
    console.print(Text.assemble((printable(bank.name), "bold"), ("  admitted  ", "bold green"), _size(bank)))
    _print_coverage(bank, console)
    signed = (
        f"Signed with key {bank.key}, trusted until {bank.expires:%Y-%m-%d}: {os.path.relpath(bank.path)}"
    )
    console.print(Text(printable(signed), "dim"), soft_wrap=True)


def print_bank(bank: BankSummary) -> None:
    console = console_for()
    console.print(Text.assemble((printable(bank.name), "bold"), "  ", _size(bank)))
    facts = [
        ("launch", bank.launch.url or shlex.join(bank.launch.command)),
        *(("data", f"{path} is replaced by the fixture") for path in bank.launch.data_paths),
        ("signed", f"{bank.created:%Y-%m-%d %H:%M} UTC, sequence {bank.sequence}, key {bank.key}"),
        ("expires", f"{bank.expires:%Y-%m-%d}"),
        ("digest", bank.digest),
        *([("packages", f"{len(bank.packages)}, listed by --json")] if bank.packages else []),
        *(("rule", rule) for rule in bank.rules),
        *(("waiver", f"{each.tool} until {each.expires}: {each.reason}") for each in bank.waivers),
    ]
    _print_rows(facts, console)
    console.print()
    _print_coverage(bank, console)
    if masks := [(tool.name, mask) for tool in bank.tools for mask in tool.masks]:
        console.print("\nMasks", style="bold")
        _print_rows(masks, console)


def _size(bank: BankSummary) -> str:
    return f"{count(len(bank.tools), 'tool')}, {count(bank.entries, 'entry', 'entries')}"


def _print_coverage(bank: BankSummary, console: Console) -> None:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("tool", overflow="fold", max_width=40)
    for heading in ("entries", "real", "distinct", "unchecked"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("note", overflow="fold")
    for tool in bank.tools:
        notes = [
            f"{'weak' if tool.weak else 'skipped'}: {tool.reason}" if tool.reason else "",
            count(tool.episodes, "episode") if tool.episodes else "",
            f"varied in {tool.mismatches} of {tool.replays} replays" if tool.mismatches else "",
        ]
        table.add_row(
            Text(summary.name(tool.name)),
            *(f"{number:,}" for number in (tool.entries, tool.real_answers, tool.distinct_answers)),
            "<1%" if 0 < tool.unchecked < 0.01 else f"{tool.unchecked:.0%}",
            Text(printable("; ".join(filter(None, notes))), "yellow" if tool.reason else "dim"),
        )
    _print_indented(table, console)
    _print_rows((("note", note) for note in bank.notes), console)


def _print_rows(rows: Iterable[tuple[str, str]], console: Console) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", overflow="fold", max_width=40)
    table.add_column(overflow="fold")
    for label, text in rows:
        table.add_row(Text(summary.name(label)), Text(printable(text)))
    if table.row_count:
        _print_indented(table, console)


def _print_indented(table: Table, console: Console) -> None:
    print_blocks([Padding(table, (0, 0, 0, 2), expand=False)], console)
