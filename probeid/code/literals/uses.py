"""Reads a literal's value from its syntax, and what the code around it does with it."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from tree_sitter import Node

from probeid import limits

# `whole`: an input may equal it. `length`: it bounds an input's size. `field`: it names a part of an input.
Use: TypeAlias = Literal["whole", "prefix", "suffix", "part", "pattern", "length", "field"]
Value: TypeAlias = str | int | float

STRINGS = frozenset({"string", "template_string"})
NUMBERS = frozenset({"integer", "float", "number"})

_WRAPPERS = frozenset(
    {"parenthesized_expression", "unary_operator", "unary_expression", "list", "tuple", "set", "array"}
    | {"case_pattern", "union_pattern", "dotted_name", "dictionary", "object", "keyword_argument", "slice"}
)
_COMPARISON = re.compile(r"[=!]==?|[<>]=?|%|in|not in")
_SIZE = re.compile(r"\blen\(|\.(?:length|size)\b|byteLength")
_ARGUMENTS = re.compile(r"(?i)(?:\w+\??\.)*\w*(?:args|arguments|params|input|options)")
_PROTOCOL_FIELDS = frozenset({"name", "arguments", "_meta"})
_NEAR_BYTES = 120
_DEEPEST_WRAPPER = 8


def _by_name(names: dict[Use, str]) -> dict[str, Use]:
    return {name: use for use, listed in names.items() for name in listed.split()}


# What a function makes of its arguments, and of what it is called on. Names are in lower case.
_ARGUMENT_USES = _by_name(
    {
        "prefix": "startswith removeprefix lstrip",
        "suffix": "endswith removesuffix rstrip",
        "part": "includes indexof lastindexof split rsplit replace replaceall count find rfind index "
        "partition rpartition strip",
        "pattern": "compile match fullmatch search findall finditer sub regexp matchall",
        "length": "slice substring substr padstart padend ljust rjust zfill",
        "whole": "min max clamp",
        "field": "get pop",
    }
)
_RECEIVER_USES = _by_name(
    {
        "whole": "includes indexof has hasownproperty get index find some items keys",
        "pattern": "test exec match fullmatch search findall finditer sub split",
        "field": "parse safeparse",
    }
)


class Context(NamedTuple):
    """What is done with a value, and the text of the expression that it meets."""

    use: Use
    near: str
    place: Node  # What runs when the value is looked at.


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def value_of(node: Node) -> Value | None:
    """None for text with something interpolated, or too long to be an input."""
    if node.end_byte - node.start_byte > limits.LITERAL_BYTES:
        return None
    if node.type == "regex":
        return text_of(node.child_by_field_name("pattern"))
    text = text_of(node)
    if node.type == "template_string":
        return None if "${" in text else text[1:-1]
    try:
        with warnings.catch_warnings(
            action="ignore"
        ):  # JavaScript spells nearly all literals as Python does.
            value = ast.literal_eval(text.removesuffix("n"))
    except (ValueError, SyntaxError):
        return None
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if not isinstance(value, int | float) or not abs(value) <= limits.PROBE_INTEGER:
        return None
    is_negated = node.parent is not None and text_of(node.parent) == f"-{text}"
    return (int(value) if value == int(value) else value) * (-1 if is_negated else 1)


def context_of(node: Node) -> Context | None:
    """None unless the value may decide something about an input."""
    if node.type == "regex":
        return Context("pattern", _near(_enclosing_call(node)), node)
    inner, parent = node, node.parent
    for _ in range(_DEEPEST_WRAPPER):
        is_key = parent is not None and parent.type == "pair" and parent.child_by_field_name("key") == inner
        if parent is None or not (is_key or parent.type in _WRAPPERS):
            break
        inner, parent = parent, parent.parent
    reader = _READERS.get(parent.type) if parent else None
    return reader(inner, parent) if reader and parent else None


def fields_read(node: Node) -> Iterator[str]:
    """The names in `args.name` and `{name} = args`."""
    if node.type == "member_expression":
        source, names = node.child_by_field_name("object"), [node.child_by_field_name("property")]
    else:
        source = node.parent.child_by_field_name("value") if node.parent else None
        names = [
            one.child_by_field_name("key") or one.child_by_field_name("left") or one
            for one in node.named_children
        ]
    yield from (name for name in map(text_of, names) if source is None or _is_field(name, _near(source)))


def _is_field(name: str, source: str) -> bool:
    """Whether that is a part of a tool's arguments, and not of the request around them."""
    source = source.split(" ")[0]
    is_protocol = source.endswith("params") and name in _PROTOCOL_FIELDS
    return name.isidentifier() and not is_protocol and name != "length" and bool(_ARGUMENTS.fullmatch(source))


def _near(*nodes: Node | None) -> str:
    return " ".join(text_of(one) for one in nodes if one and one.end_byte - one.start_byte <= _NEAR_BYTES)


def _enclosing_call(node: Node) -> Node | None:
    return node.parent.parent if node.parent else None


def _compared(inner: Node, parent: Node) -> Context | None:
    operators = [text_of(one) for one in parent.children if not one.is_named]
    if not any(map(_COMPARISON.fullmatch, operators)):
        return None
    near = _near(*(one for one in parent.named_children if one != inner))
    if near.startswith("typeof "):
        return None
    if operators[-1].endswith("in") and inner == parent.named_children[0]:
        if inner.type not in STRINGS:
            return None
        return Context("field" if _ARGUMENTS.fullmatch(near) else "part", near, parent)
    return Context("length" if _SIZE.search(near) else "whole", near, parent)


def _case(inner: Node, parent: Node) -> Context | None:
    """A label is looked at whether or not its case runs."""
    choice = parent.parent.parent if parent.parent else None
    subject = choice and (choice.child_by_field_name("value") or choice.child_by_field_name("subject"))
    return (
        Context("whole", _near(subject), subject) if subject and inner == parent.named_children[0] else None
    )


def _indexed(inner: Node, parent: Node) -> Context | None:
    container, *indexes = parent.named_children
    if inner == container:
        return Context("whole", _near(*indexes), parent)
    if inner.type == "slice":
        return Context("length", _near(container), parent)
    is_field = inner.type in STRINGS and _is_field(str(value_of(inner)), _near(container))
    return Context("field", _near(container), parent) if is_field else None


def _argument(inner: Node, parent: Node) -> Context | None:
    call = parent.parent
    function = call and (call.child_by_field_name("function") or call.child_by_field_name("constructor"))
    if call is None or function is None or not function.named_child_count + len(_near(function)):
        return None
    receiver, name = function.named_children[:1], text_of((function.named_children or [function])[-1])
    use, near = _ARGUMENT_USES.get(name.lower()), _near(*receiver)
    if near == "re":
        use, receiver = "pattern", []
    if use in ("pattern", "field", "part") and inner != parent.named_children[0]:
        return None
    if use is None or (use == "field" and not _is_field(text_of(inner)[1:-1], near)):
        return None
    return Context(use, _near(*receiver, *(one for one in parent.named_children if one != inner)), call)


def _receiver(inner: Node, parent: Node) -> Context | None:
    if inner != parent.named_children[0] or parent.parent is None:
        return None
    use = _RECEIVER_USES.get(text_of(parent.named_children[-1]).lower())
    return Context(use, _near(parent.parent.child_by_field_name("arguments")), parent) if use else None


def _called(inner: Node, parent: Node) -> Context | None:
    """An enumeration looks its members up when it is called."""
    return Context("whole", _near(parent.child_by_field_name("arguments")), parent)


def _iterated(inner: Node, parent: Node) -> Context | None:
    return Context("part", "", inner) if inner == parent.child_by_field_name("right") else None


_READERS = {
    **dict.fromkeys(("comparison_operator", "binary_expression", "binary_operator"), _compared),
    **dict.fromkeys(("switch_case", "case_clause"), _case),
    **dict.fromkeys(("subscript", "subscript_expression"), _indexed),
    **dict.fromkeys(("argument_list", "arguments"), _argument),
    **dict.fromkeys(("attribute", "member_expression"), _receiver),
    **dict.fromkeys(("for_statement", "for_in_clause", "for_in_statement"), _iterated),
    "call": _called,
}
