"""One report, in the formats that people and their tools read."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from probeid.errors import UsageError

if TYPE_CHECKING:
    from probeid.report import Report

FORMATS = ("terminal", "json", "junit", "sarif", "markdown", "html")


def render(report: Report, format: str) -> str:
    """Each format is a module of its name, imported only when asked for."""
    if format not in FORMATS:
        raise UsageError(f"unknown report format {format!r}: choose from {', '.join(FORMATS)}")
    text: str = import_module(f"{__name__}.{format}").render(report)
    return text
