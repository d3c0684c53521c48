"""The pieces of a file that run or do not run as a whole: statements, and the arms of expressions."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from probeid import limits
from probeid.code import syntax
from probeid.code.changes.alignment import is_statement
from probeid.code.changes.tree import Node, read_tree
from probeid.code.changes.variables import FUNCTIONS, resolve
from probeid.code.coverage.source import Source

_BLOCKS = ("block", "statement_block", "class_body", "switch_body")
_CLAUSES = ("_clause", "switch_case", "switch_default", "decorator")
_COMPREHENSIONS = ("_comprehension", "generator_expression")
_SHORT_CIRCUITS = frozenset({"and", "or", "&&", "||", "??", "&&=", "||=", "??="})
_GOVERNED = ("consequence", "body")
_EXITS = ("return_statement", "throw_statement", "raise_statement", "continue_statement", "break_statement")
# Python compiles these to nothing, so they have run if the code around them has.
_SILENT = ("global_statement", "nonlocal_statement")
_ERROR_PATH = re.compile(rb"\b(raise|throw)\b|isError|[Ee]rror")


class Place(NamedTuple):
    """Where a coverage report shows that a piece of code ran."""

    offset: int  # For JavaScript, in UTF-16 units.
    lines: range  # For Python: any of these.
    columns: tuple[int, int] | None = None  # For Python, in bytes, if it shares a line with what may skip it.
    at_import: bool = False  # For Python: importing its module as far as that line runs it.


class ParsedFile:
    """One version of one source file."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.is_python = syntax.dialect_of(source.name, source.text) == "python"
        self.root = read_tree(source.name, source.text)
        resolve(self.root, is_python=self.is_python)
        self._bytes = source.text.encode(errors="replace")

    def head(self, region: Node) -> str:
        """Its text, as far as the first block within it."""
        return self._bytes[region.start : _head_end(region)].decode(errors="replace").strip()

    def excerpt(self, region: Node, first_change: Node) -> str:
        start = max(region.start, first_change.start - limits.CHANGE_CHARACTERS // 3)
        end = min(max(_head_end(region), first_change.end), start + 2 * limits.CHANGE_CHARACTERS)
        return " ".join(self._bytes[start:end].decode(errors="replace").split())[: limits.CHANGE_CHARACTERS]

    def line(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def place(self, region: Node, token: Node | None = None) -> Place:
        """`token` is the one within the region that matters."""
        if not self.is_python:
            return Place(self._units((token or region).start), range(0))
        if region.kind in _SILENT and region.parent:
            return Place(0, range(self.line(region.parent.start), self.line(region.parent.end) + 1))
        first = self.line(region.start)
        column = region.start - self._line_starts[first - 1]
        if not _is_arm(region) and not self._bytes[region.start - column : region.start].strip():
            has_only_a_keyword = all(
                one.kind == "block" or (not one.role and one.text) for one in region.children
            )
            is_whole = has_only_a_keyword or region.kind in ("try_statement", "decorated_definition")
            return Place(
                0,
                range(first, self.line(region.end if is_whole else _head_end(region)) + 1),
                None,
                _runs_at_import(region),
            )
        last = self.line(region.end)
        return Place(0, range(first, last + 1), (column, region.end - self._line_starts[last - 1]))

    def may_be_cut_short(self, region: Node) -> bool:
        """V8 counts a whole block as run though a call in it threw. That is no matter on an error's path."""
        if self.is_python:
            return False
        statement = next((one for one in (region, *region.ancestors()) if is_statement(one)), region)
        block = statement.parent
        if block is None or block.kind != "statement_block" or block.children[0] is statement:
            return statement.kind == "return_statement" and not self.is_error_path(statement)
        in_handler = any(one.kind in ("catch_clause", "finally_clause") for one in block.ancestors())
        return not in_handler and not self.is_error_path(block.children[-1])

    def is_error_path(self, statement: Node) -> bool:
        in_handler = any(one.kind in ("catch_clause", "except_clause") for one in statement.ancestors())
        ends = statement.kind in ("raise_statement", "throw_statement", "return_statement")
        return in_handler or (ends and bool(_ERROR_PATH.search(self._bytes, statement.start, statement.end)))

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer(b"\n", self._bytes))]

    @cached_property
    def _wide(self) -> tuple[list[int], list[int]]:
        """Where each character of several bytes ends, and how many more bytes than units lie before that."""
        ends, surplus = [0], [0]
        for found in re.finditer(rb"[\xc0-\xff][\x80-\xbf]+", self._bytes):
            ends.append(found.end())
            surplus.append(surplus[-1] + min(len(found[0]) - 1, 2))
        return ends, surplus

    def _units(self, offset: int) -> int:
        ends, surplus = self._wide
        return offset - surplus[bisect_right(ends, offset) - 1]


def is_region(node: Node) -> bool:
    is_clause = node.kind.endswith(_CLAUSES) and any(
        child.kind in _BLOCKS or is_statement(child) or child.kind == "@" for child in node.children
    )
    return is_statement(node) or is_clause or _is_arm(node)


def region_of(node: Node) -> Node:
    """The innermost region that holds the node."""
    while node.parent and not is_region(node):
        node = node.parent
    return node


def governed(token: Node, region: Node) -> Iterator[Node]:
    """What a change to a condition or a signature decides the running of."""
    node = token
    while node.parent and node is not region and node.parent.kind not in _BLOCKS:
        parent = node.parent
        if parent.kind in ("ternary_expression", "conditional_expression") or _short_circuits(parent):
            yield from (arm for arm in parent.children if _is_arm(arm) and not _is_arm(node))
        elif node.role not in (*_GOVERNED, "alternative") and parent.kind != "class_declaration":
            yield from _outcomes(parent) if node.kind not in _BLOCKS else ()
        node = parent


def _outcomes(node: Node) -> Iterator[Node]:
    """The first statement of its body, and of what runs instead if it is an `if`."""
    body = next((one for one in node.children if one.role in _GOVERNED or one.kind in _BLOCKS), None)
    if body is None:
        return
    statements = body.children if body.kind in _BLOCKS else [body]
    yield from filter(is_region, statements[:1])
    if node.kind == "if_statement" and node.parent:
        leaves = bool(statements) and statements[-1].kind in _EXITS
        following = node.parent.children[node.parent.children.index(node) + 1 :] if leaves else []
        yield from filter(is_region, [other] if (other := node.child("alternative")) else following[:1])


def last_to_run(region: Node, tokens: Sequence[Node]) -> Node | None:
    """A function that the region only defines, such as an empty handler of errors, may never be called."""

    def is_own(token: Node) -> bool:
        around = takewhile(lambda node: node is not region.parent, token.ancestors())
        return all(node.kind not in FUNCTIONS for node in around)

    return next(filter(is_own, reversed(tokens)), tokens[-1] if tokens else None)


def is_measurable(token: Node) -> bool:
    """Coverage does not say whether a default value was computed."""
    is_called = token.parent is not None and token.parent.kind in ("call_expression", "new_expression")
    in_default = any(one.kind.endswith("assignment_pattern") for one in token.ancestors())
    return token.kind != "ERROR" and not (is_called and in_default)


def enclosing(region: Node) -> Iterator[Node]:
    """The regions around it within its function, from the inside out."""
    for node in region.ancestors():
        if node.kind in FUNCTIONS:
            body = node.child("body")
            yield from body.children[:1] if body and body.kind in _BLOCKS else ()
            return
        if is_region(node):
            yield node


def function_name(region: Node) -> str:
    for node in (region, *region.ancestors()):
        named = node.parent if node.kind == "arrow_function" and node.parent else node
        if node.kind in FUNCTIONS and (name := named.child("name")):
            return name.text
    return ""


def _is_arm(node: Node) -> bool:
    """Whether it is a part of an expression that may be skipped."""
    parent = node.parent
    if parent is None or (node.kind == node.text and node.kind not in ("true", "false", "null", "undefined")):
        return False  # A keyword or an operator.
    if parent.kind == "conditional_expression":
        return node is parent.children[0] or node is parent.children[-1]
    if parent.kind == "ternary_expression":
        return node.role != "condition"
    if parent.kind in ("lambda", "arrow_function") or parent.kind.endswith(_COMPREHENSIONS):
        return (node.role == "body" and node.kind not in _BLOCKS) or node.kind == "if_clause"
    if parent.kind == "assert_statement":
        return node is not parent.children[1]
    return node.role == "right" and _short_circuits(parent)


def _runs_at_import(region: Node) -> bool:
    plain = ("file", "block", "class_definition", "decorated_definition", "try_statement")
    return not region.kind.endswith("_clause") and all(node.kind in plain for node in region.ancestors())


def _short_circuits(node: Node) -> bool:
    operator = node.child("operator") if len(node.children) == 3 else None
    return operator is not None and operator.text in _SHORT_CIRCUITS


def _head_end(region: Node) -> int:
    """Where the last token before its first block ends."""
    end = region.start
    for node in region.walk():
        if node.kind in _BLOCKS and node is not region:
            return end
        end = end if node.children else node.end
    return region.end
