"""One self-contained page. It has no script, and its policy lets nothing load but its own style sheet."""

import base64
import hashlib
from importlib.resources import files
from importlib.resources.abc import Traversable

from jinja2 import Environment, StrictUndefined, Template
from markupsafe import Markup

from probeid.model.report import Report
from probeid_orchestrator.reports import comparison, coverage, opening, summary
from probeid_orchestrator.reports.findings import FULL
from probeid_orchestrator.reports.formats import plot
from probeid_orchestrator.reports.text import printable


def render(report: Report) -> str:
    page = template(files(__package__) / "page.html.jinja")
    words = {"summary": summary, "coverage": coverage, "opening": opening, "comparison": comparison}
    return page.render(report=report, chart=plot, detail=FULL, **words) + "\n"


def template(source: Traversable, more_style: str = "") -> Template:
    """A page's template, which is given its `style` and the `policy` that allows nothing else."""
    style = files(__package__).joinpath("page.css").read_text("utf-8") + more_style
    style_hash = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{style_hash}'; base-uri 'none'; form-action 'none'"
    return Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_shown
    ).from_string(source.read_text("utf-8"), {"style": Markup(style), "policy": Markup(policy)})


def _shown(value: object) -> object:
    """Applied to every expression, so that the template cannot forget it."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
