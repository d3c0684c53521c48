"""Lines up the tokens of two versions of a text, in time that grows little faster than their length."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher

from probeid.compare.shapes import Token

_MOST_PAIRS_TO_TRY = 100 * 100  # `difflib` takes cubic time on prose, so longer stretches are split first.
_PHRASE_TOKENS = 8

_Marks = Callable[[Sequence[Token]], Sequence[Hashable]]


def _phrases(tokens: Sequence[Token]) -> list[tuple[str, ...]]:
    texts = [token.text for token in tokens]
    return [tuple(texts[at : at + _PHRASE_TOKENS]) for at in range(len(texts) - _PHRASE_TOKENS + 1)]


def _outlines(tokens: Sequence[Token]) -> list[str]:
    return [token.outline for token in tokens]


def partners(
    ours: Sequence[Token], theirs: Sequence[Token], splitters: Sequence[_Marks] = (_phrases, _outlines)
) -> Iterator[tuple[Token, Token]]:
    """The tokens that correspond. `splitters` name, surest first, what a long stretch can be split at."""
    if len(ours) == len(theirs) and all(map(_could_become, ours, theirs)):
        yield from zip(ours, theirs, strict=True)
        return
    left, right = _outlines(ours), _outlines(theirs)
    shortest = min(len(left), len(right))
    head = next((at for at in range(shortest) if left[at] != right[at]), shortest)
    tail = next((at for at in range(shortest - head) if left[-1 - at] != right[-1 - at]), shortest - head)
    yield from ((ours[at], theirs[at]) for at in range(-tail, head))
    ours, theirs = ours[head : len(ours) - tail], theirs[head : len(theirs) - tail]
    if len(ours) * len(theirs) <= _MOST_PAIRS_TO_TRY:
        matcher = SequenceMatcher(None, _outlines(ours), _outlines(theirs), autojunk=False)
        for a, b, size in matcher.get_matching_blocks():
            yield from zip(ours[a : a + size], theirs[b : b + size], strict=True)
    elif splitters:
        a_from = b_from = 0
        for a, b in _anchors(splitters[0](ours), splitters[0](theirs)):
            yield from partners(ours[a_from:a], theirs[b_from:b], splitters[1:])
            yield ours[a], theirs[b]
            a_from, b_from = a + 1, b + 1
        yield from partners(ours[a_from:], theirs[b_from:], splitters[1:])


def _could_become(ours: Token, theirs: Token) -> bool:
    return ours.outline == theirs.outline or {ours.kind, theirs.kind} <= {"word", "number", "month"}


def _anchors(left: Sequence[Hashable], right: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The longest chain, in order on both sides, of the marks that both have equally often."""
    places: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, marks in enumerate((left, right)):
        for at, mark in enumerate(marks):
            places[mark][side].append(at)
    pairs = (pair for a, b in places.values() if len(a) == len(b) for pair in zip(a, b, strict=True))
    ends: list[tuple[int, int]] = []  # Of the best chain of each length.
    before = {}
    for pair in sorted(pairs):
        length = bisect_left(ends, pair[1], key=lambda end: end[1])
        before[pair] = ends[length - 1 : length] if length else []
        ends[length : length + 1] = [pair]
    chain = ends[-1:]
    while chain and before[chain[-1]]:
        chain += before[chain[-1]]
    return chain[::-1]
