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
    counts = {verdict: tally[verdict] for verdict in WORST_FIRST if tally[verdict]}
    write_page("timeline.html.jinja", out, timelines=timelines, tally=counts)


def write_page(name: str, out: TextIO, more_style: str = "", **values: object) -> None:
    """Its template may call `server` to show a timeline."""
    here = files(__package__)
    words = {"count": count, "marks": MARKS, "change_words": CHANGE_WORDS, "package_changes": package_changes}
    server = vars(template(here / "server.html.jinja").make_module(words))["server"]
    page = template(here / name, (here / "timeline.css").read_text("utf-8") + more_style)
    out.writelines(page.generate(server=server, **words, **values))
