"""Makes up text for a regular expression. The expression is parsed and never run, so it cannot backtrack."""

import re
import string
import warnings
from functools import lru_cache
from importlib import import_module
from random import Random
from typing import Any

from probeid import limits

_ALPHABET = string.ascii_letters + string.digits + " _-.,:/@#+"
_CATEGORIES = {"DIGIT": string.digits, "WORD": string.ascii_letters + string.digits + "_", "SPACE": " "}
_PROPERTIES = {"Lu": "A-Z", "N": "0-9", "Nd": "0-9"}


def matching(pattern: str, rng: Random, stretch: int = 6) -> str:
    """Lookarounds are ignored, so the caller checks the result. `stretch` is how far a repeat may run on."""
    try:
        return _Writer(rng, stretch).sequence(_parse(pattern))
    except RecursionError:
        return ""


@lru_cache(maxsize=256)
def _parse(pattern: str) -> Any:
    def spelled_out(match: re.Match[str]) -> str:
        in_class = match.string.count("[", 0, match.start()) > match.string.count("]", 0, match.start())
        letters = _PROPERTIES.get(match[1], "a-z")
        return letters if in_class else f"[{letters}]"

    pattern = re.sub(r"\(\?<(?=\w)", "(?P<", pattern[: limits.PROBE_CHARACTERS])
    try:
        with warnings.catch_warnings(action="ignore"):
            return import_module("re._parser").parse(re.sub(r"\\p\{(\w+)\}", spelled_out, pattern))
    except (re.error, OverflowError):
        return []


class _Writer:
    def __init__(self, rng: Random, stretch: int) -> None:
        self._rng = rng
        self._stretch = stretch
        self._steps_left = limits.PROBE_CHARACTERS
        self._groups: dict[int, str] = {}

    def sequence(self, nodes: Any) -> str:
        self._steps_left -= 1
        return "".join(self._node(str(kind), detail) for kind, detail in nodes if self._steps_left > 0)

    def _node(self, kind: str, detail: Any) -> str:
        if kind in ("LITERAL", "NOT_LITERAL", "ANY", "IN"):
            self._steps_left -= 1
            return self._character(kind, detail)
        if kind == "BRANCH":
            return self.sequence(self._rng.choice(detail[1]))
        if kind == "SUBPATTERN":
            self._groups[detail[0]] = self.sequence(detail[3])
            return self._groups[detail[0]]
        if kind == "GROUPREF":
            self._steps_left -= len(self._groups.get(detail, ""))
            return self._groups.get(detail, "")
        if kind.endswith("_REPEAT"):
            least, most, body = detail
            count = min(self._rng.randint(least, min(most, least + self._stretch)), self._steps_left)
            return "".join(self.sequence(body) for _ in range(count) if self._steps_left > 0)
        return ""

    def _character(self, kind: str, detail: Any) -> str:
        if kind == "LITERAL":
            options = chr(detail)
        elif kind != "IN":
            options = _ALPHABET if kind == "ANY" else _ALPHABET.replace(chr(detail), "")
        elif str(detail[0][0]) == "NEGATE":
            self._steps_left -= len(detail)
            banned = set("".join(_members(*member) for member in detail[1:]))
            options = "".join(each for each in _ALPHABET if each not in banned)
        else:
            options = "".join(_members(*member) for member in self._rng.choices(detail, k=4))
        character = self._rng.choice(options or "é")
        return "é" if "\ud800" <= character <= "\udfff" else character


def _members(kind: object, detail: Any) -> str:
    if str(kind) == "LITERAL":
        return chr(detail)
    if str(kind) == "RANGE":
        return "".join(map(chr, range(detail[0], min(detail[1], detail[0] + 127) + 1)))
    members = _CATEGORIES.get(str(detail).rpartition("_")[2], "")
    return "".join(each for each in _ALPHABET if each not in members) if "NOT" in str(detail) else members
