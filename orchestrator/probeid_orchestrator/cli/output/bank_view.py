"""A bank as it prints. Server text goes in as `Text`, which rich never reads as markup."""

import os
import shlex
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from probeid.summary.covers import REQUESTS_ONLY_HINT
from probeid_orchestrator.operations.bank_summary import BankSummary
from probeid_orchestrator.operations.samples import SampleCall, Samples
from probeid_orchestrator.reports import coverage, summary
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
    if not bank.coverage:
        renewal = f"`probeid admit {bank.name} --replace` would add how much of the code this bank runs."
        _print_rows([("note", renewal)], console)
    if masks := [(tool.name, mask) for tool in bank.tools for mask in tool.masks]:
        console.print("\nMasks", style="bold")
        _print_rows(masks, console)


def print_samples(found: Samples) -> None:
    console = console_for()
    shown = f"{len(found.samples):,} of {count(found.entries, 'entry', 'entries')}"
    print_blocks([Text.assemble((f"{printable(found.name)} {found.tool}", "bold"), "  ", shown)], console)
    console.print(Text(found.warning, "yellow"), soft_wrap=True)
    for sample in found.samples:
        console.print(f"\nEntry {sample.entry}", style="bold", highlight=False)
        _print_rows((row for call in sample.calls for row in _call_rows(call)), console)


def _call_rows(call: SampleCall) -> Iterator[tuple[str, str]]:
    yield "call", call.call
    for sent in call.requests:
        yield "request", sent.request
        yield "reply", f"{sent.status} {sent.reply}" if sent.status else f"({sent.reply})"
    if call.more_requests:
        yield "", f"({count(call.more_requests, 'more request')})"
    yield "answer" if call.label == "real" else f"answer ({call.label})", call.answer


def _size(bank: BankSummary) -> str:
    partly = summary.partly_covered(tool.covers for tool in bank.tools)
    return f"{count(len(bank.tools), 'tool')}, {count(bank.entries, 'entry', 'entries')}{partly}"


def _print_coverage(bank: BankSummary, console: Console) -> None:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("tool", overflow="fold", max_width=40)
    for heading in ("entries", "real", "distinct", "unchecked"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("covers", no_wrap=True)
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
            Text(tool.covers or "", "" if tool.covers == "answers" else "yellow"),
            Text(printable("; ".join(filter(None, notes))), "yellow" if tool.reason else "dim"),
        )
    _print_indented(table, console)
    if bank.coverage:
        parts = [("not run", part) for part in coverage.parts(bank.coverage)]
        _print_rows([("code", coverage.headline(bank.coverage)), *parts], console)
    remarks = list(bank.notes)
    if any(tool.covers == "requests only" for tool in bank.tools):
        remarks.append(f"On requests only, what a tool does with a reply is unchecked: {REQUESTS_ONLY_HINT}.")
    _print_rows((("note", remark) for remark in remarks), console)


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
