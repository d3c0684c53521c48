"""Makes what a server said safe to show, and short enough to read."""

import re

# Unicode counts these as printable, yet they draw nothing: fillers, joiners and variation selectors.
_BLANK = "\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef"
_INVISIBLE = re.compile(f"[{_BLANK}]")
_NOT_PLAIN = re.compile(r"[^ -~]")


def printable(text: str) -> str:
    """One line that shows every character: controls, bidi marks and invisibles become escapes."""
    return _NOT_PLAIN.sub(_spell, text)


def _spell(match: re.Match[str]) -> str:
    character = match[0]
    if character.isprintable() and not _INVISIBLE.match(character):
        return character
    return character.encode("unicode_escape").decode()


def shorten(text: str, width: int) -> str:
    """Printable, with the middle left out if it is over `width` characters."""
    if len(text) > width:
        tail = width // 3
        text = f"{text[: width - tail - 1]}…{text[len(text) - tail :]}"
    return printable(text)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
