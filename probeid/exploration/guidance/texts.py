"""Small changes to a text that worked, which is how the branches of a parser are reached."""

import re
from collections.abc import Callable, Sequence
from random import Random

from probeid.model.calls import WORD

_TOKEN = re.compile(r"\d+|[^\W\d]+|\s+|\W")
_BRACKETED = re.compile(r"(?<=\{).+(?=\})|(?<=\[).+(?=\])|(?<=\().+(?=\))|(?<=\")[^\"]+(?=\")", re.DOTALL)
_DIGITS = re.compile(r"\d{1,15}")
_MARKS = ".,:;-+*/=<>#'\"\\ \n"
_PIECE_CHARACTERS = 400
_SPLICE_CHANCE = 0.35


def changed(text: str, pieces: Sequence[str], rng: Random) -> str:
    """`pieces` are texts that the code looks for, or that other calls held in that place."""
    if pieces and (rng.random() < _SPLICE_CHANCE or not text):
        words = (word.span() for word in WORD.finditer(text))
        start, end = rng.choice([(0, 0), (len(text), len(text)), *words])
        return text[:start] + rng.choice(pieces)[:_PIECE_CHARACTERS] + text[rng.choice((start, end, end)) :]
    results = [change(text, rng) for change in _CHANGES]
    return rng.choice([one for one in results if one != text and not _may_take_long(one, text)] or [text])


def _may_take_long(new: str, old: str) -> bool:
    """A number may be a count or a power, and two of them may have been joined."""
    largest_new, largest_old = (max(map(int, _DIGITS.findall(text)), default=0) for text in (new, old))
    return largest_new > largest_old + 1 or new.count("**") > old.count("**")


def _at(pattern: str | re.Pattern[str], new: Callable[[str, Random], str]) -> Callable[[str, Random], str]:
    def change(text: str, rng: Random) -> str:
        if not (found := list(re.finditer(pattern, text))):
            return text
        one = rng.choice(found)
        return text[: one.start()] + new(one[0], rng) + text[one.end() :]

    return change


def _cut_short(text: str, rng: Random) -> str:
    return text[: rng.choice([one.start() for one in _TOKEN.finditer(text)][1:] or [len(text)])]


def _respaced(text: str, rng: Random) -> str:
    before, after = rng.choice((("  ", ""), ("\t", " "), ("", "\r"), ("", "")))
    return "\n".join(before + line.strip() + after for line in text.split("\n"))


_CHANGES = (
    _at(r"\d+", lambda *_: "0"),
    _at(_DIGITS, lambda old, rng: str(rng.choice((1, -1, int(old) + 1, int(old) - 1)))),
    _at(_TOKEN, lambda *_: ""),
    _at(_TOKEN, lambda old, rng: old + rng.choice(_MARKS)),
    _at(r"[^\w\s]", lambda _, rng: rng.choice(_MARKS)),
    _at(r"[^\W\d]+", lambda old, _: old.swapcase()),
    _at(_BRACKETED, lambda *_: ""),
    _cut_short,
    _respaced,
)
