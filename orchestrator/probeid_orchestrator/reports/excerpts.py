"""Finds the words in which two texts differ, and leaves out only what they share."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from itertools import accumulate

from probeid_orchestrator.reports.text import count, printable

_WORD_CHARACTERS = 16  # How far a difference is widened to take in a whole word or number.
_TOKEN = re.compile(rf"\w{{1,{_WORD_CHARACTERS}}} ?|.", re.DOTALL)
_LEAST_SHARED_CHARACTERS = 12  # Fewer between two changes read best as a part of one.
_LEAST_CONTEXT_CHARACTERS = 24  # On each side of a change.
# Pairs of tokens that are tried for one value, since a server can choose a text that takes cubic time.
_MATCHING_STEPS = 2_000_000
_SEARCHES_AFFORDED = 8  # If the steps allow fewer, the commonest tokens begin no match.


class Excerpt:
    """A text in parts, of which every second one differs from its counterpart."""

    def __init__(self, *parts: str) -> None:
        self.parts = parts if len(parts) % 2 else (*parts, "")

    def __str__(self) -> str:
        return "".join(self.parts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Excerpt) and self.parts == other.parts

    def __hash__(self) -> int:
        return hash(self.parts)

    def marked(self) -> Iterator[tuple[str, bool]]:
        """Each part that is not empty, and whether it differs."""
        return ((part, bool(at % 2)) for at, part in enumerate(self.parts) if part)

    def cut(self, width: int, most_changed: int) -> "Excerpt":
        """Printable, with shared text cut to about `width` characters. What differs has its own limit."""
        shared, changed = self.parts[::2], self.parts[1::2]
        if not changed:
            return Excerpt(printable(_ends(shared[0], 0, width)))
        room = max(width - sum(map(len, changed)), width // 3)
        side = max(room // (2 * len(changed)), _LEAST_CONTEXT_CHARACTERS)
        if sum(map(len, shared)) <= room:
            side = room
        parts, left = [_ends(shared[0], 0, side)], most_changed
        for at, part in enumerate(changed, 1):
            if len(part) > left:
                rest = count(sum(map(len, changed)) - most_changed, "more changed character")
                parts += [part[:left], f"… ({rest} in the JSON report)"]
                break
            left -= len(part)
            parts += [part, _ends(shared[at], side, side if at < len(changed) else 0)]
        return Excerpt(*map(printable, parts))


def _ends(text: str, head: int, tail: int) -> str:
    return text if len(text) <= head + tail + 1 else f"{text[:head]}…{text[len(text) - tail :]}"


def contrast(first: str, second: str) -> tuple[Excerpt, Excerpt]:
    """Splits two texts around each run of words in which they differ."""
    start = _shared_length(first, second)
    end = _shared_length(first[start:][::-1], second[start:][::-1])
    if any(text[start : start + 1].isalnum() for text in (first, second)):
        start -= _word_length(first[max(0, start - _WORD_CHARACTERS) : start][::-1])
    if any(text[: len(text) - end][-1:].isalnum() for text in (first, second)):
        end -= _word_length(first[len(first) - end :][:_WORD_CHARACTERS])
    ours, theirs = _split(first[start : len(first) - end], second[start : len(second) - end])
    before, after = first[:start], first[len(first) - end :]
    return Excerpt(before, *ours, after), Excerpt(before, *theirs, after)


class _BoundedMatcher(SequenceMatcher[str]):
    """Finds no more matches once its steps are spent. What is left then counts as changed."""

    def __init__(self, left: list[str], right: list[str]) -> None:
        counts = Counter(right)
        is_repetitive = _SEARCHES_AFFORDED * sum(counts[token] for token in left) > _MATCHING_STEPS
        super().__init__(None, left, right, autojunk=is_repetitive)
        places = self.b2j  # type: ignore[attr-defined]  # Documented, but not in the stubs.
        self._costs = [0, *accumulate(1 + len(places.get(token, ())) for token in left)]
        self._steps_left = _MATCHING_STEPS

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        self._steps_left -= self._costs[-1 if ahi is None else ahi] - self._costs[alo]
        return super().find_longest_match(alo, ahi, blo, bhi) if self._steps_left >= 0 else Match(alo, blo, 0)


def _split(first: str, second: str) -> tuple[list[str], list[str]]:
    """Each text as parts that differ, with what the two share between them."""
    left, right = _TOKEN.findall(first), _TOKEN.findall(second)
    ours, theirs, a, b = [], [], 0, 0
    for block in _BoundedMatcher(left, right).get_matching_blocks():
        shared = "".join(left[block.a : block.a + block.size])
        if len(shared) >= _LEAST_SHARED_CHARACTERS:
            ours += ["".join(left[a : block.a]), shared]
            theirs += ["".join(right[b : block.b]), shared]
            a, b = block.a + block.size, block.b + block.size
    return [*ours, "".join(left[a:])], [*theirs, "".join(right[b:])]


def _shared_length(first: str, second: str) -> int:
    differing = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def _word_length(text: str) -> int:
    return next((index for index, character in enumerate(text) if not character.isalnum()), len(text))
