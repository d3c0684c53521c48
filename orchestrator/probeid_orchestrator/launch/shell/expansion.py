"""Expands a shell's words: quotes, `~`, variables and command substitutions."""

import glob
import re
from collections.abc import Callable, Iterator

from tree_sitter import Node

from probeid.secrets.credentials import names_credential
from probeid.secrets.placeholders import PLACEHOLDER, placeholder
from probeid_orchestrator.launch.shell.state import ShellState, UnreadableError
from probeid_orchestrator.launch.shell.syntax import text_of

_BREAK = "\0"  # Between the words that one expansion gives.
_ALL_ARGUMENTS = re.compile(r'"\$(@|\{@\})"')
_VARIABLE = re.compile(
    r"\$\{?(\d|[A-Za-z_]\w*)(?:(?<=BASH_SOURCE)\[0\])?(?:(:?[-=?]|:\+|%/\*(?=\}$)).*)?\}?", re.A | re.S
)
_SPLIT = ("simple_expansion", "expansion", "command_substitution")
_MISSED_BY_THE_PARSER = re.compile(r"`|[<>]\(|\$[\w({\[@*#?!$-]")


class Expander:
    """`output_of` gives what a command substitution prints. A variable in `optional` may be unset."""

    def __init__(self, state: ShellState, output_of: Callable[[Node], str], optional: str = "") -> None:
        self._state, self._output_of, self._optional = state, output_of, re.compile(rf"{optional}|\d")

    def words(self, node: Node) -> list[str]:
        if _ALL_ARGUMENTS.fullmatch(text_of(node)):
            return self._state.arguments[1:]
        if text_of(node) in ("$@", "$*"):
            return " ".join(self._state.arguments[1:]).split()
        parts = node.children if node.type == "concatenation" else [node]
        pieces, unquoted = [], ""
        for at, part in enumerate(parts):
            piece = self.value(part, is_first=at == 0)
            unquoted += piece if part.type in (*_SPLIT, "word") else ""
            pieces.append(re.sub(r"[ \t\n]+", _BREAK, piece) if part.type in _SPLIT else piece)
        words = "".join(pieces).split(_BREAK)
        if any(" " in self._state.secrets.get(name, "") for name in PLACEHOLDER.findall(unquoted)):
            raise UnreadableError("splits a credential into words")
        matches = (glob.glob(word, root_dir=self._state.folder) for word in words)  # noqa: PTH207
        if re.search(r"\{", PLACEHOLDER.sub("", unquoted)) or (
            re.search(r"[*?[]", unquoted) and any(matches)
        ):
            raise UnreadableError("takes an argument from a pattern")
        return list(filter(None, words)) if all(part.type in _SPLIT for part in parts) else words

    def value(self, node: Node | None, *, is_first: bool = True) -> str:
        """As in an assignment, where nothing is split."""
        if node is None:
            return ""
        text = text_of(node)
        match node.type:
            case "word":
                home = self._state.get("HOME") or "~"
                text = re.sub(r"^~(?=/|$)", lambda _: home, text) if is_first else text
                return _literal(re.sub(r"(?<=:)~(?=/)", lambda _: home, text), ".")
            case "raw_string":
                return text[1:-1]
            case "string":
                return "".join(self._quoted(node))
            case "concatenation":
                return "".join(self.value(one, is_first=at == 0) for at, one in enumerate(node.children))
            case "simple_expansion" | "expansion":
                return self._variable(node)
            case "command_substitution":
                return self._output_of(node)
        if node.type in ("number", "test_operator", "variable_name", "extglob_pattern") or not node.is_named:
            return _literal(text, ".")
        raise UnreadableError("has syntax that cannot be read")

    def _quoted(self, node: Node) -> Iterator[str]:
        """The grammar counts the white space before an expansion as a part of it."""
        source, at = node.text or b"", 1
        for part in (*(one for one in node.named_children if one.type != "string_content"), None):
            text = part.text or b"" if part else b""
            start = part.end_byte - node.start_byte - len(text.lstrip()) if part else len(source) - 1
            yield _literal(source[at:start].decode(), r'[$`"\\]')
            if part:
                yield self.value(part)
                at = part.end_byte - node.start_byte

    def _variable(self, node: Node) -> str:
        if not (found := _VARIABLE.fullmatch(text_of(node).lstrip())):
            raise UnreadableError("has an expansion other than $NAME, ${NAME:-default} and ${NAME%/*}")
        name, operator = found[1], found[2] or ""
        value = self._state.get(name)
        is_set = bool(value) if operator.startswith(":") else value is not None
        if operator == "%/*":
            return re.sub(r"/[^/]*$", "", self._state.hidden(name, value or ""))
        if operator.endswith(("-", "=", "+")) and is_set == (operator == ":+"):
            if re.search(r"""\s.*["']|["'].*\s""", found[0]) and "$(" not in found[0]:
                raise UnreadableError(f"has quotes and spaces in the default of {name}")
            at = [one.type for one in node.children].index(operator)
            value = "".join(map(self.value, node.children[at + 1 : -1]))
            if operator.endswith("="):
                self._state.set(name, value)
        elif not is_set and operator != ":+" and (operator or not self._optional.fullmatch(name)):
            if not names_credential(name):
                raise UnreadableError(f"needs the variable {name}, which is not set")
            return placeholder(name)
        return value or "" if operator == ":+" else self._state.hidden(name, value or "")


def _literal(text: str, escaped: str) -> str:
    if _MISSED_BY_THE_PARSER.search(re.sub(r"\\.", " ", text := text.replace("\\\n", ""))):
        raise UnreadableError("has syntax that cannot be read")
    return re.sub(rf"\\({escaped})", r"\1", text)
