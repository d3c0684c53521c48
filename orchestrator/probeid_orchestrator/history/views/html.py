"""Each tool over time, on one page with no script. It is written a server at a time."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterable
from importlib.resources import files
from typing import TextIO

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from probeid_orchestrator.history.model import CHANGE_WORDS
from probeid_orchestrator.history.views.exports import package_changes
from probeid_orchestrator.history.views.timeline import MARKS, WORST_FIRST, Timeline
from probeid_orchestrator.reports.text import count, printable


def write_html(timelines: Iterable[Timeline], out: TextIO, tally: Counter[str]) -> None:
    style = _resource("probeid_orchestrator.reports.formats", "page.css") + _resource(
        __package__, "timeline.css"
    )
    style_hash = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_shown
    )
    page = environment.from_string(_resource(__package__, "timeline.html.jinja")).generate(
        timelines=timelines,
        tally={verdict: tally[verdict] for verdict in WORST_FIRST if tally[verdict]},
        count=count,
        marks=MARKS,
        change_words=CHANGE_WORDS,
        package_changes=package_changes,
        style=Markup(style),
        policy=Markup(
            f"default-src 'none'; style-src 'sha256-{style_hash}'; base-uri 'none'; form-action 'none'"
        ),
    )
    out.writelines(page)


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _resource(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8")
