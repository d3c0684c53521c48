"""Parses a shell script, and holds all of it, in every branch, to the constructs that are followed."""

import re
from collections.abc import Iterator, Sequence

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from probeid.launchers.words import program_name
from probeid.secrets.placeholders import PLACEHOLDER
from probeid_orchestrator.launch.shell.state import UnreadableError

_LANGUAGE = Language(tree_sitter_bash.language())
QUERIES = ("pwd", "dirname", "realpath", "readlink", "which", "command")
_FOLLOWED = (*QUERIES, "cd", ".", "source", "set", "shift", "exit", "echo", "test", ":", "true", "false")
_CONSTRUCTS = re.compile(
    r"program|comment|list|(negated_|declaration_|unset_|test_)?command(_name|_substitution)?"
    r"|(compound|redirected|if)_statement|(elif|else)_clause|variable_(assignments?|name)"
    r"|(unary|binary)_expression|test_operator|(simple_)?expansion|special_variable_name|subscript"
    r"|word|number|(raw_)?string(_content)?|concatenation|regex|extglob_pattern|file_(redirect|descriptor)"
)
_WRITES_NOTHING = re.compile(r"[12&]?>>? */dev/null|[12]?>&[12]")
PICKS_A_RUNTIME = re.compile(
    r"(nvm|fnm) use( +[\w./-]+)*"
    r'|eval "\$\(((?:/[\w/.-]+/)?(?:fnm(?= env)|brew(?= shellenv)|(?:py|nod)env(?= init)|mise(?= activate)))'
    r'( +[\w-]+)+\)"'
)
PRINTS_A_FILE = re.compile(r"""\$\((cat|grep -E?v (['"]?)\^#\2) [^|;&<>`(\s]+( *\| *xargs)?\)""")


def text_of(node: Node) -> str:
    return (node.text or b"").decode()


def _parsed(text: str) -> Node:
    # To a shell, our placeholders are a malformed expansion.
    return Parser(_LANGUAGE).parse(PLACEHOLDER.sub(r"%secret:\1%", text).encode()).root_node


def with_placeholders(text: str) -> str:
    return re.sub(r"%secret:([^%\s]+)%", r"${secret:\1}", text)


def checked(text: str) -> Node:
    """A branch that is not taken here may be taken under a client, so it too may start and write nothing."""
    root = _parsed(text)
    if root.has_error or "\0" in text:
        raise UnreadableError("has syntax that cannot be read")
    programs = list(_programs_in(root))
    if programs[1:]:
        raise UnreadableError(f"runs {_shown(programs[0])} as well as {_shown(programs[1])}")
    later = (one for one in commands_in(root) if programs and one.start_byte > programs[0].start_byte)
    if any(name_of(one) not in ("echo", "exit") for one in later):
        raise UnreadableError(f"goes on after {_shown(programs[0])}")
    return root


def _programs_in(node: Node) -> Iterator[Node]:
    text = text_of(node)
    is_exported = node.parent is not None and node.parent.type == "declaration_command"
    if PICKS_A_RUNTIME.fullmatch(text) or (is_exported and PRINTS_A_FILE.fullmatch(text)):
        return
    if node.type == "&":
        raise UnreadableError("starts a program in the background")
    if node.is_named and not _CONSTRUCTS.fullmatch(node.type):
        raise UnreadableError(f"has a {node.type.replace('_', ' ')}")
    if node.type == "file_redirect" and not _WRITES_NOTHING.fullmatch(text):
        raise UnreadableError("redirects to or from something other than /dev/null")
    if node.type == "command" and is_program(node):
        yield node
    for child in node.children:
        yield from _programs_in(child)


def name_of(command: Node) -> str:
    return text_of(command.child_by_field_name("name") or command).removeprefix("\\")


def is_program(command: Node) -> bool:
    is_run = name_of(command) == "command" and not text_of(command).startswith("command -v ")
    return is_run or name_of(command) not in _FOLLOWED


def _written(command: Node) -> list[str]:
    words = [text_of(one) for one in command.named_children if one.type != "variable_assignment"]
    return words[words[0] in ("exec", "command") :] or words if words else [""]


def _shown(command: Node) -> str:
    return f"`{program_name(_written(command)[0])}`"


def last_command(text: str, arguments: Sequence[str]) -> list[str]:
    """The words of the last command in a script, as they are written, but for `"$@"`."""
    for words in map(_written, reversed(list(commands_in(_parsed(text))))):
        if words[0] not in ("tee", "exit", "echo"):
            return list(arguments[1:]) if words == ['"$@"'] else words
    return []


def commands_in(node: Node) -> Iterator[Node]:
    """In the order of their starts, without those inside a command's words or redirections."""
    waiting = [node]
    while waiting:
        if (node := waiting.pop()).type == "command":
            yield node
        elif node.type != "file_redirect":
            waiting += reversed(node.named_children)
