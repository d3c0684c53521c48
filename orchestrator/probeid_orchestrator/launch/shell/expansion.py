"""Expands a shell's words: quotes, `~`, variables and command substitutions."""

import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

from tree_sitter import Node

from probeid.secrets.credentials import names_credential
from probeid.secrets.placeholders import placeholder
from probeid_orchestrator.launch.shell.state import UNKNOWN, ShellState, UnreadableError
from probeid_orchestrator.launch.shell.syntax import text_of

_BREAK = "\1"  # Between the words that one expansion gives.
_ALL_ARGUMENTS = re.compile(r'"?\$(@|\{@\})"?')
_OPERATOR = re.compile(r":?[-=+?]|##?|%%?")
_SPLIT = ("simple_expansion", "expansion", "command_substitution")


class Expander:
    """`output_of` gives what a command substitution prints. With `fills`, an unset credential is a secret."""

    def __init__(self, state: ShellState, output_of: Callable[[Node], str], *, fills: bool = True) -> None:
        self._state, self._output_of, self._fills = state, output_of, fills

    def words(self, node: Node) -> list[str]:
        if _ALL_ARGUMENTS.fullmatch(text_of(node)):
            return self._state.arguments[1:]
        parts = node.children if node.type == "concatenation" else [node]
        pieces = []
        for at, part in enumerate(parts):
            piece = self.value(part, is_first=at == 0)
            if part.type == "word" and re.search(r"(?<!\\)\*", text_of(part)):
                piece = UNKNOWN  # A pattern.
            pieces.append(re.sub(r"\s+", _BREAK, piece) if part.type in _SPLIT else piece)
        words = "".join(pieces).split(_BREAK)
        return list(filter(None, words)) if any(part.type in _SPLIT for part in parts) else words

    def value(self, node: Node | None, *, is_first: bool = True) -> str:
        """As in an assignment, where nothing is split."""
        if node is None:
            return ""
        text = text_of(node)
        match node.type:
            case "word":
                home = self._state.get("HOME") or "~"
                text = re.sub(r"^~(?=/|$)", lambda _: home, text) if is_first else text
                return re.sub(r"\\(.)", r"\1", text.replace("\\\n", ""))
            case "raw_string":
                return text[1:-1]
            case "string":
                return "".join(self._quoted(node))
            case "concatenation" | "command_name":
                return "".join(self.value(one, is_first=at == 0) for at, one in enumerate(node.children))
            case "simple_expansion":
                return self._variable(text.lstrip()[1:]) if re.fullmatch(r"\s*\$\S+", text) else UNKNOWN
            case "expansion":
                return self._expansion(node)
            case "command_substitution":
                return self._output_of(node).rstrip("\n")
        is_literal = node.type in ("number", "regex", "extglob_pattern", "test_operator", "variable_name")
        return text if is_literal or not node.is_named else UNKNOWN

    def _quoted(self, node: Node) -> Iterator[str]:
        """The grammar counts the white space before an expansion as a part of it."""
        source, at = node.text or b"", 1
        for part in (*(one for one in node.named_children if one.type != "string_content"), None):
            text = part.text or b"" if part else b""
            start = part.end_byte - node.start_byte - len(text.lstrip()) if part else len(source) - 1
            yield re.sub(r'\\([$`"\\])', r"\1", source[at:start].decode().replace("\\\n", ""))
            if part:
                yield self.value(part)
                at = part.end_byte - node.start_byte

    def _variable(self, name: str) -> str:
        value = self._state.get(name)
        return placeholder(name) if value is None and self._fills and names_credential(name) else value or ""

    def _expansion(self, node: Node) -> str:
        subject, *rest = node.children[1:-1] or [node]
        name = text_of(subject).removesuffix("[0]")
        if not re.fullmatch(r"\w+|[@*]", name):
            return UNKNOWN
        if not rest:
            return self._variable(name)
        operator, value = text_of(rest[0]), self._state.get(name)
        if re.fullmatch(r":[Aa](:h)+", modifiers := "".join(map(text_of, rest))):  # zsh's way to a folder.
            return str(self._state.path((value or "") + "/.." * modifiers.count("h")))
        if not _OPERATOR.fullmatch(operator):
            return UNKNOWN

        def operand() -> str:
            return "".join(map(self.value, rest[1:]))

        if operator[0] in "#%":
            return _trimmed(value or "", operator, operand())
        is_set = bool(value) if operator[0] == ":" else value is not None
        if operator[-1] == "+":
            return operand() if is_set else ""
        if is_set:
            return value or ""
        if operator[-1] == "?":
            if not names_credential(name):
                raise UnreadableError(f"needs the variable {name}, which is not set")
            return placeholder(name)
        if operator[-1] == "=":
            self._state.set(name, operand())
        return operand()


def _trimmed(value: str, operator: str, pattern: str) -> str:
    if UNKNOWN in value or re.search(r"[$\0]", pattern):
        return UNKNOWN
    sizes = range(len(value) + 1)
    for size in reversed(sizes) if len(operator) == 2 else sizes:
        cut = size if operator[0] == "#" else len(value) - size
        gone, kept = (value[:cut], value[cut:]) if operator[0] == "#" else (value[cut:], value[:cut])
        if fnmatchcase(gone, pattern):
            return kept
    return value
