"""One server's records as a grid: a row for each tool, and a column for each run."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import get_args

from msgspec.structs import replace

from probeid_orchestrator.history.database import History
from probeid_orchestrator.history.model import Outcome, ServerRecord, ToolRecord

WORST_FIRST: tuple[str, ...] = get_args(Outcome)
MARKS = {"accepted": "✓", "refused": "✗", "inconclusive": "?", "error": "!", "recorded": "●", "skipped": "–"}


@dataclass(frozen=True)
class Timeline:
    """One server's records over a series of runs."""

    records: list[ServerRecord]  # Oldest first, and never empty.

    @property
    def latest(self) -> ServerRecord:
        return self.records[-1]

    @property
    def tools(self) -> dict[str, list[ToolRecord | None]]:
        columns = [{tool.name: tool for tool in record.tools} for record in self.records]
        names = dict.fromkeys(name for column in columns for name in column)
        return {name: [column.get(name) for column in columns] for name in names}

    @property
    def events(self) -> list[ServerRecord]:
        """The records that say something which the one before did not."""
        states = [(s.verdict, s.cause, s.change, s.version, s.status, s.packages) for s in self.records]
        pairs = zip(self.records, states, [None, *states], strict=False)
        return [record for record, state, before in pairs if state != before or record.new_drift]


def timelines(
    history: History,
    latest: dict[str, str],
    *,
    tools: Collection[str] = (),
    since: datetime | None = None,
    last: int | None = None,
) -> Iterator[Timeline]:
    """For the servers in `latest`, the worst first, and read one at a time."""
    for name in sorted(latest, key=lambda name: (WORST_FIRST.index(latest[name]), name)):
        records = history.of_server(name, since, last)
        if tools:
            records = [replace(one, tools=tuple(t for t in one.tools if t.name in tools)) for one in records]
        if any(record.tools or not tools for record in records):
            yield Timeline(records)
