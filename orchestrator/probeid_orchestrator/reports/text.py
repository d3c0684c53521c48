"""Makes what a server said safe to show, and short enough to read."""

import re
from typing import NamedTuple

# Unicode counts these as printable, yet they draw nothing: fillers, joiners and variation selectors.
_BLANK = "\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef"
_INVISIBLE = re.compile(f"[{_BLANK}]")
_NOT_PLAIN = re.compile(r"[^ -~]")
_WORD_CHARS = 16  # How far a difference is widened to take in a whole word or number.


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


class Excerpt(NamedTuple):
    """A text in three parts, of which the middle differs from its counterpart."""

    before: str
    differing: str = ""
    after: str = ""

    def __str__(self) -> str:
        return "".join(self)

    def cut(self, width: int) -> "Excerpt":
        """Printable and about `width` characters long. What differs is the last to go."""
        before, differing, after = self
        if not differing and not after:
            return Excerpt(printable(before if len(before) <= width else f"…{before[-width:]}"))
        room = max(width - len(differing), width // 3)
        lead = max(room // 2, room - len(after))
        trail = room - min(lead, len(before))
        return Excerpt(
            printable(before if len(before) <= lead else f"…{before[-lead:]}"),
            shorten(differing, max(width - len(before) - len(after), width - room)),
            printable(after if len(after) <= trail else f"{after[:trail]}…"),
        )


def contrast(first: str, second: str) -> tuple[Excerpt, Excerpt]:
    """Splits two texts around the words in which they differ."""
    start = _shared_length(first, second)
    end = _shared_length(first[start:][::-1], second[start:][::-1])
    if any(text[start : start + 1].isalnum() for text in (first, second)):
        start -= _word_length(first[max(0, start - _WORD_CHARS) : start][::-1])
    if any(text[: len(text) - end][-1:].isalnum() for text in (first, second)):
        end -= _word_length(first[len(first) - end :][:_WORD_CHARS])

    def split(text: str) -> Excerpt:
        return Excerpt(text[:start], text[start : len(text) - end], text[len(text) - end :])

    return split(first), split(second)


def _shared_length(first: str, second: str) -> int:
    differing = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def _word_length(text: str) -> int:
    return next((index for index, character in enumerate(text) if not character.isalnum()), len(text))
