"""One self-contained page. It has no script, and its policy lets nothing load but its own style sheet."""

import base64
import hashlib
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from probeid.model.report import Report
from probeid_orchestrator.reports import summary
from probeid_orchestrator.reports.findings import FULL, findings
from probeid_orchestrator.reports.formats import plot
from probeid_orchestrator.reports.text import printable


def render(report: Report) -> str:
    style = _resource("page.css")
    style_hash = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_shown
    )
    page = environment.from_string(_resource("page.html.jinja")).render(
        report=report,
        summary=summary,
        chart=plot,
        findings=lambda evidence: findings(evidence, FULL),
        style=Markup(style),
        policy=Markup(
            f"default-src 'none'; style-src 'sha256-{style_hash}'; base-uri 'none'; form-action 'none'"
        ),
    )
    return page + "\n"


def _shown(value: object) -> object:
    """Applied to every expression, so that the template cannot forget it."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
