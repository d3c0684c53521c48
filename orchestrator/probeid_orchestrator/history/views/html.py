"""Each tool over time, on one page with no script. It is written a server at a time."""

from collections import Counter
from collections.abc import Iterable
from importlib.resources import files
from typing import TextIO

from probeid_orchestrator.history.model import CHANGE_WORDS
from probeid_orchestrator.history.views.exports import package_changes
from probeid_orchestrator.history.views.timeline import MARKS, WORST_FIRST, Timeline
from probeid_orchestrator.reports.formats.html import template
from probeid_orchestrator.reports.text import count


def write_html(timelines: Iterable[Timeline], out: TextIO, tally: Counter[str]) -> None:
    here = files(__package__)
    page = template(here / "timeline.html.jinja", (here / "timeline.css").read_text("utf-8")).generate(
        timelines=timelines,
        tally={verdict: tally[verdict] for verdict in WORST_FIRST if tally[verdict]},
        count=count,
        marks=MARKS,
        change_words=CHANGE_WORDS,
        package_changes=package_changes,
    )
    out.writelines(page)
