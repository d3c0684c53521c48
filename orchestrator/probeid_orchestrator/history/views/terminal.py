"""History and sweeps for a terminal. Text is added as text, never as markup."""

from collections import Counter
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from probeid_orchestrator.history.model import CHANGE_WORDS, ServerRecord, SweepSummary
from probeid_orchestrator.history.views.exports import package_changes
from probeid_orchestrator.history.views.timeline import MARKS, WORST_FIRST, Timeline
from probeid_orchestrator.reports.formats.terminal import VERDICT_STYLES
from probeid_orchestrator.reports.text import count, printable, shorten

_COLOURS = VERDICT_STYLES | {"recorded": "blue"}
_NOT_TRUSTED = "Recorded is not trusted: it says how a server behaved when it was first seen."
_NAME_WIDTH = 48
_LINE_WIDTH = 400


def print_timelines(timelines: Iterable[Timeline], console: Console) -> None:
    for timeline in timelines:
        latest = timeline.latest
        console.print(Text.assemble((printable(latest.name), "bold"), "  ", _verdict(latest.verdict)))
        rows: dict[str, list[str]] = {"(server)": [one.verdict for one in timeline.records]}
        for name, cells in timeline.tools.items():
            rows[f"{shorten(name, _NAME_WIDTH)} "] = [cell.verdict if cell else "" for cell in cells]
        width = max(map(len, rows))
        for label, verdicts in rows.items():
            marks = ((f"{MARKS.get(verdict, ' ')} ", _COLOURS.get(verdict, "")) for verdict in verdicts)
            console.print(Text.assemble(f"  {label:<{width}}  ", *marks), soft_wrap=True)
        for event in timeline.events:
            moment = (f"  {event.time:%Y-%m-%d %H:%M}  ", "dim")
            console.print(Text.assemble(moment, _verdict(event.verdict), "  ", _words(event)), soft_wrap=True)
        console.print()
    legend = "  ".join(f"{mark} {verdict}" for verdict, mark in MARKS.items())
    console.print(Text(f"Oldest first, times in UTC.  {legend}", "dim"), soft_wrap=True)


def print_sweep(records: Iterable[ServerRecord], summary: SweepSummary, console: Console) -> None:
    """Servers that were accepted or recorded with nothing to add are only counted."""
    for seen in records:
        if seen.verdict in ("accepted", "recorded") and not seen.change and seen.status == "active":
            continue
        name = (printable(seen.name), "bold")
        console.print(Text.assemble(_verdict(seen.verdict), "  ", name, "  ", _words(seen)), soft_wrap=True)
        for tool in seen.tools:
            if tool.verdict == "refused":
                lines = [f"{tool.name}: {tool.reason}", *tool.example.split("\n")[1:]]
                console.print(Text("\n".join(f"    {printable(line)}" for line in lines)), soft_wrap=True)
    for server, problem in summary.unchecked.items():
        words = shorten(problem, _LINE_WIDTH)
        console.print(
            Text.assemble(_verdict("not checked"), "  ", (printable(server), "bold"), "  ", words),
            soft_wrap=True,
        )
    tally = Counter(summary.counts)
    counts = ", ".join(f"{tally[verdict]:,} {verdict}" for verdict in WORST_FIRST if tally[verdict])
    counts = counts or ("none has a result" if summary.unchecked else "nothing to check")
    console.print(Text(f"{count(tally.total(), 'server')}: {counts}", "bold"))
    if summary.causes:
        causes = ", ".join(f"{number:,} {printable(cause)}" for cause, number in summary.causes.items())
        console.print(Text(f"Errors by cause: {causes}"))
    if summary.unchecked:
        left = (
            f"{count(len(summary.unchecked), 'more server')} could not be checked, through a failure of ours"
        )
        console.print(Text(f"{left}. Mend it, then go on with --resume.", "bold"), soft_wrap=True)
    if tally["recorded"]:
        console.print(Text(_NOT_TRUSTED, "dim"))
    if tally["accepted"] or tally["refused"]:
        console.print(Text(summary.promise, "dim"))


def _words(seen: ServerRecord) -> str:
    parts = (
        seen.version,
        "deprecated" if seen.status == "deprecated" else "",
        "new drift" if seen.new_drift else "",
        CHANGE_WORDS[seen.change] if seen.change else "",
        seen.cause or "",
        seen.reason,
        package_changes(seen),
    )
    return shorten("; ".join(filter(None, parts)), _LINE_WIDTH)


def _verdict(verdict: str) -> Text:
    return Text(f"{verdict:<12}", _COLOURS.get(verdict, "dim"))
