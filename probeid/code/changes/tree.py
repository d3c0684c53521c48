"""A file's syntax without its comments, layout and punctuation, so that only what it does is compared."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import tree_sitter

from probeid.code import syntax

_DROPPED = frozenset({"comment", "line_continuation", "string_end", *"(){}[],;`"})
# Here a separator marks an empty place, or makes a tuple.
_KEPT = frozenset({("for_statement", ";"), ("subscript", ","), ("array_pattern", ",")})
_WHOLE = frozenset({"string_content", "regex", "ERROR"})
_ESCAPED_QUOTE = re.compile(r"""\\(\\)|\\(["'])""")
# Python reads code in these where the parser sees a comment.
_HIDES_CODE = re.compile(r"\r(?!\n)|\A(?:.*\n)?[ \t\f]*#.*coding[:=][ \t]*(?!(?i:utf-?8|ascii)\b)\w")


class UnreadableCodeError(Exception):
    """The parser and the interpreter could disagree on what the text means."""


@dataclass(slots=True, eq=False)
class Node:
    """One token or construct. Offsets count bytes of UTF-8."""

    kind: str
    role: str | None  # The grammar's name for its place in its parent.
    start: int
    end: int
    parent: "Node | None"
    text: str = ""  # Of a token.
    children: list["Node"] = field(default_factory=list)
    declaration: "Node | None" = None  # Of the variable that a name stands for.
    shape: int = 0  # Equal for code that differs only in the names of variables.

    def walk(self) -> Iterator["Node"]:
        """Itself and all within it, in the order of the text."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed(node.children)

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    def child(self, role: str) -> "Node | None":
        return next((child for child in self.children if child.role == role), None)


def read_tree(name: str, text: str) -> Node:
    is_python = syntax.dialect_of(name, text) == "python"
    if is_python and _HIDES_CODE.search(text):
        raise UnreadableCodeError
    source = text.encode(errors="replace")
    cursor = syntax.parse(name, text).walk()
    root = parent = Node("file", None, 0, len(source), None)
    if not cursor.goto_first_child():
        return root
    while True:
        parsed = cursor.node
        assert parsed is not None
        if not _is_dropped(parsed, parent, is_python):
            node = Node(parsed.type, cursor.field_name, parsed.start_byte, parsed.end_byte, parent)
            parent.children.append(node)
            is_token = node.kind in _WHOLE or (node.kind == "string" and not is_python)
            if not is_token and cursor.goto_first_child():
                parent = node
                continue
            node.text = _spelling(node.kind, source[node.start : node.end].decode(errors="replace"))
        while not cursor.goto_next_sibling():
            if parent.parent is None:
                return root
            cursor.goto_parent()
            _unwrap(parent)
            parent = parent.parent


def _is_dropped(parsed: tree_sitter.Node, parent: Node, is_python: bool) -> bool:
    kind = parsed.type
    if kind == "," and parent.kind == "array":  # Two in a row leave a hole.
        return not (parsed.prev_sibling and parsed.prev_sibling.type in ",[")
    if kind in _DROPPED:
        return (parent.kind, kind) not in _KEPT
    if not is_python or kind != "expression_statement" or parsed.child_count != 1:
        return False
    string = parsed.children[0]  # A docstring shows in the listing, if anywhere.
    return string.type == "string" and all(part.type != "interpolation" for part in string.children)


def _spelling(kind: str, text: str) -> str:
    """The same for either kind of quotes."""
    if kind == "string_start":
        return text.rstrip("\"'").lower()
    if kind == "string":
        return _ESCAPED_QUOTE.sub(lambda found: found[2] or found[0], text[1:-1])
    return text


def _unwrap(node: Node) -> None:
    """The tree already holds the grouping that brackets give."""
    if node.kind == "parenthesized_expression" and len(node.children) == 1 and node.parent:
        (inner,) = node.children
        inner.parent, inner.role = node.parent, node.role
        node.parent.children[-1] = inner
