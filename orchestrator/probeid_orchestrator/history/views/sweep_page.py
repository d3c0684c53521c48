"""A sweep's page: what needs attention, then the trend, then every server.

Only drift is laid out in full. The other servers are data, of which a script shows a screenful at a time.
"""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import TextIO

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from probeid import limits
from probeid.compare.concerns import rank
from probeid.model.comparison import Concern
from probeid_orchestrator.history.database import History
from probeid_orchestrator.history.model import Run, ServerRecord, SweepSummary
from probeid_orchestrator.history.views.html import write_page
from probeid_orchestrator.history.views.timeline import MARKS, WORST_FIRST, Timeline
from probeid_orchestrator.reports.text import printable, shorten

_REASON_WIDTH = 240
_PROBLEMS_SHOWN = 5
_HEADINGS: dict[Concern | None, str] = {
    "install code": "Runs other code when it is installed",
    "launch": "Is started with a setting that loads code or weakens TLS",
    "credential read": "Reads planted credentials",
    "new host": "Contacts a new host",
    "new process": "Runs a new program",
    "side effects": "Has other side effects",
    "added text": "Adds text that the model will read",
    "definition": "Has another definition",
    "changed value": "Gives other values",
    "no answer": "Gives no answer",
    "added fields": "Adds fields",
    "error wording": "Words an error differently",
    "version header": "Names another version in a request",
    None: "Differs in another way",
}


@dataclass
class DriftGroup:
    """The servers whose new drift is of one kind, and the timelines of as many as there is room for."""

    heading: str
    servers: int = 0
    timelines: list[Timeline] = field(default_factory=list)


@dataclass(frozen=True)
class TrendRow:
    """One sweep in the table of yield and coverage."""

    run: Run
    counts: Counter[str]
    new_drift: int
    short_draws: int
    unchecked: int

    @property
    def listed(self) -> int:
        return self.counts.total() + self.unchecked

    @property
    def ran(self) -> int:
        return self.counts.total() - self.counts["error"] - self.counts["skipped"]

    @property
    def bar(self) -> Iterator[tuple[str, int, int]]:
        """Each verdict, with where its stretch begins and how long it is, in servers."""
        start = 0
        for verdict in ("accepted", "recorded", "refused", "inconclusive", "error", "skipped"):
            if number := self.counts[verdict]:
                yield verdict, start, number
                start += number


def write_sweep_page(history: History, summary: SweepSummary, last: int, out: TextIO) -> None:
    here, sweeps = files(__package__), history.sweeps(summary.run, last)
    script = (here / "sweep.js").read_text("utf-8")
    refused = sorted(history.of_run(summary.run, "refused"), key=_urgency)
    new = [record for record in refused if record.new_drift]
    old = [record for record in refused if not record.new_drift]
    room = max(0, limits.CENSUS_PAGE_TIMELINES - len(new))
    write_page(
        "sweep.html.jinja",
        out,
        (here / "sweep.css").read_text("utf-8"),
        summary=summary,
        tally={verdict: summary.counts[verdict] for verdict in WORST_FIRST if verdict in summary.counts},
        new_drift=_by_kind(history, new, last),
        old_drift=DriftGroup("", len(old), [_timeline(history, record, last) for record in old[:room]]),
        problems=Counter(summary.unchecked.values()).most_common(_PROBLEMS_SHOWN),
        trend=[_trend_row(history, run) for run in reversed(sweeps)],
        servers=htmlsafe_json_dumps(_table(history, summary, sweeps), ensure_ascii=False, separators=",:"),
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )


def _urgency(record: ServerRecord) -> int:
    return rank(record.concern) if record.concern else len(_HEADINGS)


def _by_kind(history: History, records: Sequence[ServerRecord], last: int) -> list[DriftGroup]:
    groups: dict[Concern | None, DriftGroup] = {}
    for position, record in enumerate(records):
        group = groups.setdefault(record.concern, DriftGroup(_HEADINGS[record.concern]))
        group.servers += 1
        if position < limits.CENSUS_PAGE_TIMELINES:
            group.timelines.append(_timeline(history, record, last))
    return list(groups.values())


def _timeline(history: History, record: ServerRecord, last: int) -> Timeline:
    return Timeline(
        [seen for seen in history.of_server(record.name, last=last) if seen.run < record.run] + [record]
    )


def _trend_row(history: History, run: Run) -> TrendRow:
    new_drift, short_draws = (history.tally(run.id, flag)[1] for flag in ("new_drift", "short_draws > 0"))
    return TrendRow(
        run, history.tally(run.id, "verdict"), new_drift, short_draws, len(history.unchecked(run.id))
    )


def _table(history: History, summary: SweepSummary, sweeps: Sequence[Run]) -> list[tuple[str, ...]]:
    """A server's name, verdict, version, notes and marks, the most urgent first."""
    marks: dict[str, list[str]] = defaultdict(lambda: [" "] * len(sweeps))
    for column, run in enumerate(sweeps):
        for name, verdict in history.latest(run.id).items():
            marks[name][column] = MARKS[verdict]
    ranked = [
        (
            (WORST_FIRST.index(seen.verdict), not seen.new_drift, _urgency(seen)),
            seen.name,
            seen.verdict,
            seen.version,
            _notes(seen),
        )
        for seen in history.of_run(summary.run)
    ]
    rows: list[tuple[str, str, str, str]] = [row[1:] for row in sorted(ranked)]
    rows += [(name, "unchecked", "", problem) for name, problem in summary.unchecked.items()]
    return [
        (printable(name), verdict, printable(version), shorten(notes, _REASON_WIDTH), "".join(marks[name]))
        for name, verdict, version, notes in rows
    ]


def _notes(seen: ServerRecord) -> str:
    status = "" if seen.status == "active" else seen.status
    parts = ("new drift" * seen.new_drift, seen.concern, seen.change, status, seen.cause, seen.reason)
    return "; ".join(filter(None, parts))
