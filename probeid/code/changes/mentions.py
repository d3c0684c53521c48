"""The values, variables and parts of its surroundings that changed code names."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal, TypeAlias, TypeVar

from probeid import limits
from probeid.code.changes.constants import decoded, numbers_in
from probeid.code.changes.regions import ParsedFile, enclosing, is_region, region_of
from probeid.code.changes.tree import Node
from probeid.model.turns import in_turns

T = TypeVar("T")
Reading: TypeAlias = Literal["clock", "timer", "host", "user", "file"]

_READINGS: dict[Reading, re.Pattern[str]] = {
    "clock": re.compile(r"\b(Date|datetime|date|time|Temporal|dayjs|moment)\b|\b(now|today|utcnow)\("),
    "timer": re.compile(
        r"\b(set(Timeout|Interval)|Timer|sleep|call_later|uptime|monotonic|hrtime|performance)\b"
    ),
    "host": re.compile(r"(?i)hostname|\b(uname|getfqdn|platform\.node)\b"),
    "user": re.compile(r"\b(userInfo|getuser|getlogin|getpwuid|USER(NAME)?|LOGNAME)\b"),
    "file": re.compile(r"\b(exists(Sync)?|is_?(file|dir)|access(Sync)?|l?stat(Sync)?)\("),
}
_READS_VARIABLES = re.compile(r"\b(env|environ|getenv)\b")
_VARIABLE = re.compile(r"""(?:\benv\??\.|\b(?:env\[|environ\[|environ\.get\(|getenv\()["'`])([A-Za-z_]\w*)""")
_CAPITALS = re.compile(r"[A-Z][A-Z0-9_]+")
_STRINGS = ("string", "string_content", "string_fragment")
_KEYS = ("property_identifier", "shorthand_property_identifier_pattern")


@dataclass(frozen=True)
class Mentions:
    """What a change names, and then what the conditions on the way to it name."""

    strings: tuple[str, ...] = ()
    numbers: tuple[float, ...] = ()
    keys: tuple[str, ...] = ()  # Of the objects that it reads.
    variables: tuple[str, ...] = ()  # Of the environment.
    readings: frozenset[Reading] = frozenset()

    @staticmethod
    def merged(several: Iterable["Mentions"]) -> "Mentions":
        """They take turns, since only the first few values are tried."""
        several = list(several)
        return Mentions(
            _distinct_in_turns(one.strings for one in several),
            _distinct_in_turns(one.numbers for one in several),
            _distinct_in_turns(one.keys for one in several),
            _distinct_in_turns(one.variables for one in several),
            frozenset(reading for one in several for reading in one.readings),
        )


def _distinct_in_turns(groups: Iterable[tuple[T, ...]]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(in_turns(groups)))


def mentions_of(file: ParsedFile, region: Node, changed: list[Node]) -> Mentions:
    """Those of the changed tokens come first."""
    regions = [region, *enclosing(region)]
    tokens = [token for one in regions for token in _own_tokens(one)]
    # A condition often names a variable that was given its value elsewhere.
    declared = dict.fromkeys(region_of(one.declaration) for one in tokens if one.declaration)
    regions += [one for one in declared if not one.kind.startswith(("function", "import", "class"))]
    tokens = [*changed, *(token for one in dict.fromkeys(regions) for token in _own_tokens(one))]
    text = "\n".join(file.head(one)[: limits.MINED_CHARACTERS] for one in regions)
    readings = {name for name, pattern in _READINGS.items() if pattern.search(text)}
    callees = filter(None, (one.child("function") for one in region.ancestors()))
    if any(_READINGS["timer"].search(file.head(one)[: limits.CHANGE_CHARACTERS]) for one in callees):
        readings.add("timer")  # It is a callback that waits for one.
    strings = [key for token in changed[:1] for key in _table_keys(token, region)]
    strings += [one.text for one in tokens if one.kind in _STRINGS]
    strings = [one for one in strings if 0 < len(one) <= limits.MINED_VALUE_CHARACTERS]
    strings = [*filter(None, map(decoded, strings)), *strings]
    keys = [one.text for one in tokens if _is_key(one)]
    variables = _VARIABLE.findall(text)
    if not variables and _READS_VARIABLES.search(text):
        variables = list(filter(_CAPITALS.fullmatch, (*strings, *keys)))
    return Mentions.merged(
        [
            Mentions(
                tuple(strings),
                tuple(numbers_in(tokens)),
                tuple(keys),
                tuple(variables),
                frozenset(readings),
            )
        ]
    )


def _own_tokens(region: Node) -> Iterator[Node]:
    """Without those of the statements within it."""
    waiting, left = [region], limits.MINED_VALUES
    while waiting and left:
        node = waiting.pop()
        if not node.children:
            left -= 1
            yield node
        elif node is region or not (is_region(node) and node.kind.endswith(("statement", "clause"))):
            waiting += () if node.kind.endswith("block") else reversed(node.children)


def _table_keys(token: Node, region: Node) -> Iterator[str]:
    """Those under which it is found, from the inside out."""
    for node in takewhile(lambda node: node is not region.parent, token.ancestors()):
        key = node.child("key") if node.kind == "pair" else None
        yield from (one.text for one in (key.walk() if key else ()) if one.kind in (*_STRINGS, *_KEYS))


def _is_key(token: Node) -> bool:
    """A property that is not called, or a string that indexes or is the first argument of `get`."""
    if token.kind in _STRINGS:
        node = token if token.kind == "string" or not token.parent else token.parent
        call = node.parent.parent if node.parent and node.parent.children[0] is node else None
        method = call.child("function") if call else None
        is_got = method is not None and bool(method.children) and method.children[-1].text == "get"
        return is_got or node.role in ("index", "subscript")
    return (token.kind in _KEYS or token.role == "attribute") and bool(
        token.parent and token.parent.role != "function" and token.role != "key"
    )
