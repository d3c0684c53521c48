"""Masks say how an answer may vary. Rules are the user's way to ask for masks."""

import json
import math
import re
from typing import Literal, TypeAlias

from msgspec import Struct

from probeid.errors import UsageError
from probeid.model.calls import Observation
from probeid.model.values import Json, JsonPath

Kind: TypeAlias = Literal[
    "text",  # The `spans` of this string vary; the rest of it is fixed.
    "key",  # The same, for the last key of the path.
    "number",  # Any number, or one within `amount` of the recorded one.
    "choice",  # One of `values`.
    "unordered",  # The items of a list, or the lines of a text, in any order.
    "shuffled",  # The words of a text in any order.
    "repeated",  # A list of at least `amount` items, or of any length, whose items each match a recorded one.
    "optional",  # A key that comes and goes. `values` holds its value where the recording lacks it.
    "any",  # Anything of the JSON types named in `values`.
    "ambient",  # Side effects that may land on any call. `values` holds their patterns.
    "request",  # What such a request must look like: the one in `values`, under `masks` of its own.
    "ignore",  # Anything, or nothing.
]

# `jitter` marks values drawn from a distribution, which many samples could still tell from another.
Cause: TypeAlias = Literal["clock", "id", "jitter", "order", "background", "rule"]
RuleKind: TypeAlias = Literal["ignore", "unordered", "tolerance"]


class Span(Struct, frozen=True, omit_defaults=True):
    """A stretch of the recorded text, and what may stand in its place."""

    start: int
    end: int
    shape: str  # A name from `probeid.compare.shapes`.
    cause: Cause = "jitter"
    lengths: tuple[int, int] | None = None  # Shortest and longest, where the shape does not bound them.
    choices: tuple[str, ...] = ()
    amount: float | None = None  # How far a number may lie from the recorded one.


class Mask(Struct, frozen=True, omit_defaults=True):
    """What may vary at one place of a recorded observation, and why."""

    path: JsonPath  # Into the recorded observation's tree.
    kind: Kind
    cause: Cause
    spans: tuple[Span, ...] = ()
    values: tuple[Json, ...] = ()
    amount: float | None = None
    masks: tuple["Mask", ...] = ()


class Rule(Struct, frozen=True, omit_defaults=True):
    """The user's own statement of what varies.

    In `tool` and in keys of `path`, `*` is any run of characters. A step of `**` is any depth.
    """

    kind: RuleKind
    path: JsonPath
    tool: str = "*"
    amount: float | None = None
    text: str = ""  # As the user wrote it.


_TOOL = re.compile(r'([^:\["]+):')
_STEP = re.compile(r'(?:^|\.)([^.\[\]=\s]+)|\[(\d{1,9}|\*|"(?:[^"\\]|\\.)*")\]')


def parse_rule(kind: RuleKind, text: str) -> Rule:
    """Reads `[TOOL:]PATH`, or `[TOOL:]PATH=AMOUNT` for a tolerance."""
    tool = _TOOL.match(text)
    rest = text[tool.end() :] if tool else text
    amount = None
    try:
        if kind == "tolerance":
            rest, amount = _split_amount(rest)
        path = _parse_path(rest)
    except ValueError as error:
        example = "get-weather:output.**.celsius" + ("=0.5" if kind == "tolerance" else "")
        raise UsageError(f"Bad {kind} rule {text!r}: {error}. Write it like {example}") from None
    return Rule(kind, path, tool[1] if tool else "*", amount, text)


def _split_amount(text: str) -> tuple[str, float]:
    path, _, written = text.rpartition("=")
    try:
        amount = float(written)
    except ValueError:
        amount = math.nan
    if not path or not 0 <= amount < math.inf:
        raise ValueError("it must end in =AMOUNT, a number of zero or more")
    return path, amount


def _parse_path(text: str) -> JsonPath:
    path: list[str | int] = []
    position = 0
    while position < len(text):
        step = _STEP.match(text, position)
        if step is None:
            raise ValueError(f"the path cannot be read from {text[position:]!r}")
        path.append(step[1] or ("*" if step[2] == "*" else json.loads(step[2])))
        position = step.end()
    channels = Observation.__struct_fields__
    if not path or path[0] not in (*channels, "*", "**"):
        raise ValueError(f"a path starts with one of {', '.join(channels)} or **")
    return tuple(path)
