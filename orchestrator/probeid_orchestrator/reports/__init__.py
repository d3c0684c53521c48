"""One report, in the formats that people and their tools read."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from probeid.errors import UsageError

if TYPE_CHECKING:
    from probeid.model.report import Report

FORMATS = ("terminal", "json", "junit", "sarif", "markdown", "html")


def render(report: Report, format: str) -> str:
    return renderer(format)(report)


def renderer(format: str) -> Callable[[Report], str]:
    """Each format is a module of its name, imported only when asked for."""
    if format not in FORMATS:
        raise UsageError(f"unknown report format {format!r}: choose from {', '.join(FORMATS)}")
    draw: Callable[[Report], str] = import_module(f"{__name__}.formats.{format}").render
    return draw
