"""Tells what a newer runtime puts into a text from what a changed server could."""

import re
from urllib.parse import unquote

# Newer releases of Node name themselves without their minor version or machine.
_NODE_AGENT = re.compile(r"(?<=Node\.js/)v?(\d+)(?:\.\d+\.\d+)?(?: \((?:linux|darwin); (?:x64|arm64)\))?")
_ESCAPES = re.compile(r"%(5B|5D|5E|60|7B|7C|7D)")  # Of characters that URL parsers disagree on.
_OWN_FRAME = re.compile(
    r"\n +at (?:async |new )?(?:[\w.<>]{1,60}(?: \[as \w{1,20}\])? \()?node:[a-z_/]{1,60}:\d+:\d+\)?"
)
_ERROR_LINE = re.compile(r"\bE[A-Z]{3,}:|Error\b|\bErrno \d")
_WORD = re.compile(r"[A-Za-z]+|[^\x00-\x7f]")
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


def spelled_alike(text: str) -> str:
    """With one spelling for Node's name and for a URL."""
    return _ESCAPES.sub(lambda found: unquote(found[0]), _NODE_AGENT.sub(r"\1", text))


def without_own_frames(text: str) -> str:
    return _OWN_FRAME.sub("", text)


def is_reworded_error(before: str, now: str, arguments: str, *, has_failed: bool) -> bool:
    """Whether only errors differ, and say nothing new. A call that succeeded may list some."""
    old, new = before.split("\n"), now.split("\n")
    if not has_failed:
        changed = [pair for pair in zip(old, new, strict=False) if pair[0] != pair[1]]
        if len(old) != len(new) or not all(_ERROR_LINE.search(line) for pair in changed for line in pair):
            return False
    return _words(now) <= _words(before) | _words(arguments) | _ERROR_WORDS


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))
