"""Every one-token change that can be made inside the functions and data tables of a source file."""

import re
from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct
from tree_sitter import Node

from probeid.code.syntax import parse

Kind: TypeAlias = Literal["operator", "constant", "boundary", "string", "statement"]

_BOUNDARIES = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_OPERATORS = {
    "+": "-",
    "-": "+",
    "*": "/",
    "/": "*",
    "//": "*",
    "%": "*",
    "**": "*",
    "+=": "-=",
    "-=": "+=",
    "==": "!=",
    "!=": "==",
    "===": "!==",
    "!==": "===",
    "&&": "||",
    "||": "&&",
    "??": "&&",
    "!": " ",
    "and": "or",
    "or": "and",
    "not": "",
    "in": "not in",
    "not in": "in",
    "is": "is not",
    "is not": "is",
}
_TRUTHS = {"True": "False", "False": "True", "true": "false", "false": "true"}
_OPERATIONS = {
    *("binary_operator", "boolean_operator", "comparison_operator", "not_operator", "augmented_assignment"),
    *("binary_expression", "unary_expression", "augmented_assignment_expression"),
}
_STATEMENTS = {
    f"{word}_statement" for word in ("expression", "return", "raise", "throw", "break", "continue")
}
_SCOPES = {
    *("function_definition", "lambda", "dictionary", "list", "set", "tuple", "object", "array"),
    *("function_declaration", "function_expression", "arrow_function", "method_definition"),
}
_DECLARATIONS = {"decorator", "type", "import_statement", "import_from_statement"}
_WORD = re.compile(rb"(?<![\\%\w])[A-Za-z]{2,20}")


class Change(Struct, frozen=True, omit_defaults=True):
    """One token of a file replaced, or one statement dropped."""

    file: str  # Relative to the folder of installed packages.
    offset: int  # In bytes.
    kind: Kind
    old: str
    new: str
    length: int = 0  # Of a dropped statement, of which `old` is only the first token.

    def applied(self, source: bytes) -> bytes:
        old = self.old.encode()
        if not source.startswith(old, self.offset):
            raise ValueError(f"{self.file} does not hold {self.old!r} at byte {self.offset}.")
        return source[: self.offset] + self.new.encode() + source[self.offset + (self.length or len(old)) :]

    def place(self, source: bytes) -> str:
        """With a column only where lines are too long to read."""
        before = source[: self.offset]
        line, column = before.count(b"\n") + 1, self.offset - before.rfind(b"\n")
        return f"{self.file}:{line}" + (f":{column}" if column > 200 else "")

    def __str__(self) -> str:
        return (
            f"drop `{self.old} ...`"
            if self.length
            else f"`{self.old}` to `{self.new}`"
            if self.new.strip()
            else f"drop `{self.old}`"
        )


def changes(file: str, source: bytes) -> Iterator[Change]:
    waiting = [(parse(file, source.decode()).root_node, False)]
    while waiting:
        node, is_inside = waiting.pop()
        if node.type in _DECLARATIONS or _is_docstring(node):
            continue
        if is_inside and (change := _change(file, node)):
            yield change
        waiting += [(child, is_inside or node.type in _SCOPES) for child in reversed(node.children)]


def _is_docstring(node: Node) -> bool:
    return node.type == "expression_statement" and node.children[0].type == "string"


def _change(file: str, node: Node) -> Change | None:
    raw, at = node.text or b"", node.start_byte
    text = raw.decode()
    if not node.is_named:
        if node.parent and node.parent.type in _OPERATIONS:
            if text in _BOUNDARIES:
                return Change(file, at, "boundary", text, _BOUNDARIES[text])
            if text in _OPERATORS:
                return Change(file, at, "operator", text, _OPERATORS[text])
    elif node.type in ("true", "false"):
        return Change(file, at, "constant", text, _TRUTHS[text])
    elif node.type in ("integer", "float", "number"):
        return Change(file, at, "constant", text, _other_number(text))
    elif node.type in ("string_content", "string_fragment"):
        if word := _WORD.search(raw):
            return Change(file, at + word.start(), "string", word[0].decode(), word[0].decode() + "x")
        return Change(file, at, "string", text[0], "x" + text[0])
    elif node.type in _STATEMENTS:
        first = node
        while first.children:
            first = first.children[0]
        nothing = "pass" if file.endswith(".py") else ";"
        return Change(file, at, "statement", (first.text or b"").decode(), nothing, len(raw))
    return None


def _other_number(text: str) -> str:
    """A whole number grows by one, and any other by a tenth."""
    digits = text.removesuffix("n")  # A BigInt stays one.
    try:
        return str(int(digits, 0) + 1) + text[len(digits) :]
    except ValueError:
        return str(float(f"{float(text) * 1.1 or 1:.6g}"))
