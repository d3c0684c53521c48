"""One server's sightings as a grid: a row for each tool, and a column for each run."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import get_args

from msgspec.structs import replace

from probeid_orchestrator.history.database import History
from probeid_orchestrator.history.model import Outcome, Sighting, ToolSighting

WORST_FIRST: tuple[str, ...] = get_args(Outcome)
MARKS = {"accepted": "✓", "refused": "✗", "inconclusive": "?", "error": "!", "recorded": "●", "skipped": "–"}


@dataclass(frozen=True)
class Timeline:
    sightings: list[Sighting]  # Oldest first, and never empty.

    @property
    def latest(self) -> Sighting:
        return self.sightings[-1]

    @property
    def tools(self) -> dict[str, list[ToolSighting | None]]:
        columns = [{tool.name: tool for tool in sighting.tools} for sighting in self.sightings]
        names = dict.fromkeys(name for column in columns for name in column)
        return {name: [column.get(name) for column in columns] for name in names}

    @property
    def events(self) -> list[Sighting]:
        """The sightings that say something which the one before did not."""
        stories = [
            (one.verdict, one.cause, one.change, one.version, one.status, one.packages)
            for one in self.sightings
        ]
        pairs = zip(self.sightings, stories, [None, *stories], strict=False)
        return [sighting for sighting, story, before in pairs if story != before or sighting.new_drift]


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
        sightings = history.of_server(name, since, last)
        if tools:
            sightings = [
                replace(one, tools=tuple(t for t in one.tools if t.name in tools)) for one in sightings
            ]
        if any(sighting.tools or not tools for sighting in sightings):
            yield Timeline(sightings)
