"""Parses a shell script, and finds things in its tree."""

import re
from collections.abc import Iterator, Sequence

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from probeid.secrets.placeholders import PLACEHOLDER

_LANGUAGE = Language(tree_sitter_bash.language())
_TIDIES_TEXT = {"read", "continue", "echo", "printf", "xargs", "sed", "tr", "cut", "true", ":"}


def text_of(node: Node) -> str:
    return (node.text or b"").decode()


def parsed(text: str) -> Node:
    # To a shell, our placeholders are a malformed expansion.
    return Parser(_LANGUAGE).parse(PLACEHOLDER.sub(r"%secret:\1%", text).encode()).root_node


def with_placeholders(text: str) -> str:
    return re.sub(r"%secret:([^%\s]+)%", r"${secret:\1}", text)


def last_command(text: str, arguments: Sequence[str]) -> list[str]:
    """The words of the last command in a script, as they are written, but for `"$@"`."""
    for node in reversed(list(commands_in(parsed(text)))):
        words = [text_of(one) for one in node.named_children if one.type != "variable_assignment"]
        if words and words[0] not in ("tee", "exit", "echo"):
            words = words[words[0] == "exec" :]
            return list(arguments[1:]) if words == ['"$@"'] else words
    return []


def commands_in(node: Node) -> Iterator[Node]:
    """In the order of their starts, without those inside a command's words."""
    waiting = [node]
    while waiting:
        if (node := waiting.pop()).type == "command":
            yield node
        else:
            waiting += reversed(node.named_children)


def reads_variables(parts: Sequence[Node]) -> bool:
    """Whether it is a `while read` loop that only exports the lines of a file."""
    names = {text_of(one.child_by_field_name("name") or one) for one in commands_in(parts[0])}
    is_from_file = len(parts) == 2 and re.match(r"< *[^<( ]", text_of(parts[1]))
    is_loop = parts[0].type == "while_statement" and "read" in names and "export" in text_of(parts[0])
    return bool(is_loop and is_from_file and names <= _TIDIES_TEXT)
