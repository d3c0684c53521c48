"""Parses Python, JavaScript and TypeScript, whole or damaged, and runs none of it."""

from functools import cache
from typing import Literal, TypeAlias

import tree_sitter
import tree_sitter_javascript
import tree_sitter_python
import tree_sitter_typescript

Dialect: TypeAlias = Literal["python", "javascript", "typescript"]

_GRAMMARS = {
    "python": tree_sitter_python.language,
    "javascript": tree_sitter_javascript.language,
    "typescript": tree_sitter_typescript.language_typescript,
}


def dialect_of(name: str, text: str) -> Dialect:
    """A script with no suffix names its language in its first line."""
    first_line = text[:200].partition("\n")[0]
    if name.endswith(".py") or (first_line.startswith("#!") and "python" in first_line):
        return "python"
    return "typescript" if name.endswith((".ts", ".mts", ".cts", ".tsx")) else "javascript"


@cache
def grammar(dialect: Dialect) -> tree_sitter.Language:
    return tree_sitter.Language(_GRAMMARS[dialect]())


def parse(name: str, text: str) -> tree_sitter.Tree:
    """Its offsets count the bytes of the text as UTF-8."""
    return tree_sitter.Parser(grammar(dialect_of(name, text))).parse(text.encode(errors="replace"))
