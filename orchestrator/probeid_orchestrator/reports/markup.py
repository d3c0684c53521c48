"""Puts printable text into GitHub-flavoured Markdown, so that it stays text.

Backslashes do not stop GitHub from linking addresses, @names and #numbers. Code spans do, so all but
plain words go in one.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from probeid_orchestrator.reports.findings import Finding

_PLAIN_WORD = re.compile(r"(?!\(?www\.)\(?[^\W_]+(?:[-.,'][^\W_]+)*%?\)?[,.;:]?", re.IGNORECASE)


def prose(text: str) -> str:
    runs = groupby(text.split(), key=lambda word: bool(_PLAIN_WORD.fullmatch(word)))
    return " ".join(" ".join(words) if plain else code(" ".join(words)) for plain, words in runs)


def code(text: str) -> str:
    ticks = _ticks(text, 1)
    padding = " " if "`" in text or not text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def fenced(lines: list[str], language: str = "text") -> str:
    text = "\n".join(lines)
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def as_diff(finding: Finding) -> str:
    signs = {
        "admitted": "- admitted",
        "observed": "+ observed",
        "old": "- old",
        "new": "+ new",
        "-": "-",
        "+": "+",
    }
    return fenced([f"{signs.get(label, f'  {label}'):<10}  {text}" for label, text in finding.rows()], "diff")


def table(header: Sequence[str], alignment: str, rows: Iterable[Sequence[str]]) -> str:
    first, *rest = (f"| {' | '.join(map(_cell, row))} |" for row in (header, *rows))
    return "\n".join([first, alignment, *rest])


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _cell(text: str) -> str:
    """Parsers disagree on a pipe that follows a backslash, so that one is spelled out."""
    return text.replace("\\|", r"\\x7c").replace("|", r"\|")
