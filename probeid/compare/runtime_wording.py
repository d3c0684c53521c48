"""Tells what a newer runtime puts into a text from what a changed server could."""

import re
from collections.abc import Set
from urllib.parse import unquote

# Newer releases of Node name themselves without their minor version or machine.
_NODE_AGENT = re.compile(r"(?<=Node\.js/)v?(\d+)(?:\.\d+\.\d+)?(?: \((?:linux|darwin); (?:x64|arm64)\))?")
_ESCAPES = re.compile(r"%(5B|5D|5E|60|7B|7C|7D)")  # Of characters that URL parsers disagree on.
_OWN_FRAME = re.compile(
    r"\n +at (?:async |new )?(?:[\w.<>]{1,60}(?: \[as \w{1,20}\])? \()?node:[a-z_/]{1,60}:\d+:\d+\)?"
)
_POSITION = re.compile(r"(?<=\d) \(line \d+ column \d+\)")  # Where the JSON parser stopped.
_QUOTED_PATH = re.compile(r"(?<=[a-z]) '(/[^'\n]*)'$", re.MULTILINE)  # That a system call failed on.
_WORD = re.compile(r"[A-Za-z]+|\d+|[^\x00-\x7f]")
# Those of the errors that interpreters raise. They are too few to tell an agent anything else.
_ERROR_WORDS = frozenset(
    """a after an and are argument arguments array as assignment at attribute base be before bound
    but by call called cannot character closed column comma convert could decimal defined directory
    division does double end error errors escape exceeded exist expected expecting expression file
    flags float for forgot format from function given got group has here illegal in index input
    instead int integer invalid is iterable json key length line list literal match maximum mean
    modulo must name negative no non not nothing null number object of on operation or out perhaps
    position properties property quoted range read reading received regular repeat size stack str
    string such syntax the time to token trailing type undefined unexpected unknown unmatched
    unsupported unterminated url valid value was with you zero""".split()  # noqa: SIM905
)


def spelled_alike(text: str, known: Set[str]) -> str:
    """Without what some releases of Node add. `known` are the words that a path may have."""
    text = _QUOTED_PATH.sub(
        lambda found: "" if words_of(found[1]) <= known else found[0], _POSITION.sub("", text)
    )
    return _ESCAPES.sub(lambda found: unquote(found[0]), _NODE_AGENT.sub(r"\1", text))


def is_reworded_error(before: str, now: str, known: Set[str]) -> bool:
    """Whether it says nothing new. Only for unchanged code, since other code could still mislead with it."""
    before, now = (_OWN_FRAME.sub("", text) for text in (before, now))
    return words_of(now) <= words_of(before) | known | _ERROR_WORDS


def words_of(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))
