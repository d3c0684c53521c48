"""The literals that a branch of the code looks at, with those of the tables and constants that it names."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from itertools import accumulate, islice
from typing import NamedTuple

from tree_sitter import Node, Query, QueryCursor

from probeid import limits
from probeid.code import syntax
from probeid.code.coverage.source import Branch, Source
from probeid.code.literals.uses import (
    NUMBERS,
    STRINGS,
    Context,
    Use,
    Value,
    context_of,
    fields_read,
    text_of,
    value_of,
)

_SHORTEST_SHARED_NAME = 4  # A shorter one is a local's, or a minifier's, and means nothing in another file.
_TABLE_LEVELS = 5
_PYTHON_VALUES = "[(string) (integer) (float) (unary_operator) (list) (tuple) (set) (dictionary) (call)]"
_JAVASCRIPT_VALUES = "[(string) (number) (regex) (array) (object) (call_expression) (new_expression)]"
_QUERIES = {
    ("python", "uses"): "[(string) (integer) (float) (identifier) (attribute)] @value",
    ("python", "definitions"): f"""
        (assignment
            left: [(identifier) @name (attribute attribute: (_) @name)]
            right: {_PYTHON_VALUES} @value)
        (class_definition name: (_) @name superclasses: (_) @base body: (_) @value (#match? @base "Enum"))""",
    ("javascript", "uses"): """
        [(string) (template_string) (number) (regex) (identifier) (member_expression)] @value
        (pair key: (property_identifier) @key)
        (switch_statement value: (_) @subject)
        [(member_expression) (object_pattern)] @fields""",
    ("javascript", "definitions"): f"""
        (variable_declarator name: (identifier) @name value: {_JAVASCRIPT_VALUES} @value)
        (assignment_expression
            left: [(identifier) @name (member_expression property: (_) @name)]
            right: {_JAVASCRIPT_VALUES} @value)""",
}
_OPAQUE = re.compile("function|arrow|lambda|method|comment|decorat")
_BUILDER = re.compile(
    r"(?i)(?:\w+\.)?(?:frozenset|set|map|dict|tuple|list|freeze|compile|regexp|object|enum)"
)


class CodeLiteral(NamedTuple):
    """A value in the code, how it is used, and the text of the expression that it meets."""

    value: Value
    use: Use
    near: str


class LiteralIndex:
    """Parses each of a server's own files when it is first needed."""

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self._files = {path: _File(source) for path, source in sources.items()}
        self._found: dict[tuple[str, int, int], tuple[CodeLiteral, ...]] = {}

    def of(self, branch: Branch) -> tuple[CodeLiteral, ...]:
        if (key := branch[:3]) not in self._found:
            found = dict.fromkeys(self._within(self._files[branch.path], branch))
            self._found[key] = tuple(islice(found, limits.BRANCH_LITERALS))
        return self._found[key]

    def _within(self, file: "_File", branch: Branch) -> Iterator[CodeLiteral]:
        start, end = file.span(branch)
        if end - start > limits.BRANCH_BYTES:  # A module that is loaded late.
            return
        cursor = QueryCursor(_query(file.dialect, "uses"))
        cursor.set_byte_range(start, end)
        captured = {
            role: sorted(
                (one for one in nodes if start <= one.start_byte < end), key=lambda one: one.start_byte
            )
            for role, nodes in cursor.captures(file.root).items()
        }
        for node in captured.get("fields", ()):
            yield from (CodeLiteral(name, "field", "") for name in fields_read(node))
        labels = [label for subject in captured.get("subject", ()) for label in _labels(subject)]
        for node in (*captured.get("value", ()), *captured.get("key", ()), *labels):
            if context := context_of(node):
                yield from self._literals(file, node, context)

    def _literals(self, file: "_File", node: Node, context: Context) -> Iterator[CodeLiteral]:
        leaves = [node]
        if node.type in ("identifier", "attribute", "member_expression"):
            definition = self._definition(file, node)
            is_call = context.place.type == "call" and context.place.named_children[0] == node
            if definition is None or (is_call and definition.type != "block"):
                return
            leaves = list(islice(_members(definition, 0), limits.BRANCH_LITERALS))
        for leaf in leaves:
            value = text_of(leaf) if leaf.type.endswith("identifier") else value_of(leaf)
            if value is not None and (use := _use_for(leaf, value, context.use)):
                yield CodeLiteral(value, use, context.near)

    def _definition(self, file: "_File", node: Node) -> Node | None:
        """By name alone: the nearest before it in its file, else any other."""
        name = text_of((node.named_children or [node])[-1])
        if own := file.definitions.get(name):
            return own[max(bisect_left(own, node.start_byte, key=lambda one: one.start_byte) - 1, 0)]
        if len(name) < _SHORTEST_SHARED_NAME or name.islower():
            return None
        others = (one.definitions.get(name) for one in self._files.values() if name in one.source.text)
        return next((found[0] for found in others if found), None)


class _File:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.dialect = syntax.dialect_of(source.name, source.text)

    @cached_property
    def root(self) -> Node:
        return syntax.parse(self.source.name, self.source.text).root_node

    @cached_property
    def definitions(self) -> dict[str, list[Node]]:
        found = defaultdict(list)
        for _, match in QueryCursor(_query(self.dialect, "definitions")).matches(self.root):
            (name,), (value,) = match["name"], match["value"]
            callee = value.child_by_field_name("function") or value.child_by_field_name("constructor")
            if callee is None or (
                callee.end_byte - callee.start_byte < 40 and _BUILDER.fullmatch(text_of(callee))
            ):
                found[text_of(name)].append(value)
        return {name: sorted(values, key=lambda one: one.start_byte) for name, values in found.items()}

    def span(self, branch: Branch) -> tuple[int, int]:
        """In bytes of UTF-8."""
        if not branch.is_line:
            return self._byte(branch.start), self._byte(branch.end)
        starts = self._line_starts
        return (starts[branch.start - 1], starts[branch.start]) if 0 < branch.start < len(starts) else (0, 0)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(map(len, self.source.text.encode(errors="replace").splitlines(keepends=True)))]

    @cached_property
    def _wide(self) -> tuple[list[int], list[int]]:
        """The offsets of characters beyond ASCII in UTF-16 units, and the bytes gained before each."""
        offsets, gained, astral = [], [0], 0
        for match in re.finditer("[^\0-\x7f]", self.source.text):
            size = len(match[0].encode(errors="replace"))
            offsets.append(match.start() + astral)
            astral += size == 4
            gained.append(gained[-1] + min(size - 1, 2))
        return offsets, gained

    def _byte(self, offset: int) -> int:
        offsets, gained = self._wide
        return offset + gained[bisect_left(offsets, offset)]


@cache
def _query(dialect: syntax.Dialect, what: str) -> Query:
    return Query(syntax.grammar(dialect), _QUERIES["python" if dialect == "python" else "javascript", what])


def _labels(subject: Node) -> Iterator[Node]:
    """V8 counts a label with its case, which runs only once the label is known."""
    body = subject.parent.child_by_field_name("body") if subject.parent else None
    yield from filter(
        None, (case.child_by_field_name("value") for case in (body.named_children if body else ()))
    )


def _members(node: Node, level: int) -> Iterator[Node]:
    """A constant itself, or the items and keys of a table."""
    if node.type in STRINGS | NUMBERS or node.type == "regex":
        yield node
    elif node.type == "pair":
        key, value = node.child_by_field_name("key"), node.child_by_field_name("value")
        yield from [key] if key and key.type == "property_identifier" else _members(key, level) if key else ()
        if value and value.type in ("object", "dictionary", "array", "list", "tuple", "regex"):
            yield from _members(value, level + 1)
    elif node.type == "shorthand_property_identifier":
        yield node
    elif level < _TABLE_LEVELS and not _OPAQUE.search(node.type):
        for child in node.named_children:
            yield from _members(child, level + 1)


def _use_for(leaf: Node, value: Value, use: Use) -> Use | None:
    if leaf.type == "regex":
        return "pattern"
    if isinstance(value, str):
        return None if use == "length" else use
    return use if use in ("whole", "length") else "whole" if use == "part" and value not in (0, 1) else None
