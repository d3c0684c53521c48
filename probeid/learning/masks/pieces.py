"""Cuts several versions of a text into pieces that either vary or do not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from probeid.compare.shapes import CLOCK_SHAPES, TIME_UNIT, Token, tokens
from probeid.learning.masks.alignment import partners

RAGGED = "ragged"  # The kind of a piece whose versions are not one token each.

_JOINER = re.compile(r"[-_+/]{1,2}")
_LINKING_WORDS = re.compile(r"[^\n\d]{1,12}")  # What unrelated sentences have in common by chance.


@dataclass(frozen=True)
class Piece:
    """One stretch of a recorded text, with what stood there in each replay."""

    kind: str
    start: int
    values: tuple[str, ...]  # The recorded text first, then each sample's.

    @property
    def text(self) -> str:
        return self.values[0]

    @property
    def varies(self) -> bool:
        return any(value != self.text for value in self.values)

    @property
    def outline(self) -> str:
        return Token(self.kind, self.text, 0).outline


def cut(recorded: str, samples: Sequence[str]) -> list[Piece]:
    model = tokens(recorded)
    if all(sample == recorded for sample in samples):
        return [Piece(token.kind, token.start, (token.text,) * (len(samples) + 1)) for token in model]
    texts = [recorded, *samples]
    partner = {text: dict(partners(model, tokens(text))) for text in set(texts)}
    pieces = []
    ends = [0] * len(texts)

    def close_gap(starts: Sequence[int]) -> None:
        if starts != ends:
            values = tuple(text[end:start] for text, end, start in zip(texts, ends, starts, strict=True))
            pieces.append(Piece(RAGGED, ends[0], values))

    for token in model:
        row = [found for text in texts if (found := partner[text].get(token))]
        if len(row) == len(texts):
            close_gap([found.start for found in row])
            kind = token.kind if all(found.kind == token.kind for found in row) else "word"
            pieces.append(Piece(kind, token.start, tuple(found.text for found in row)))
            ends = [found.start + len(found.text) for found in row]
    close_gap([len(text) for text in texts])
    return _joined(pieces)


def join(pieces: Sequence[Piece], kind: str = RAGGED) -> Piece:
    columns = zip(*(piece.values for piece in pieces), strict=True)
    return Piece(kind, pieces[0].start, tuple("".join(column) for column in columns))


def with_durations(pieces: Sequence[Piece]) -> list[Piece]:
    """Makes one piece of a number and its unit of time."""
    result: list[Piece] = []
    for piece in pieces:
        reach = 2 if result and result[-1].text == " " else 1
        if len(result) >= reach and result[-reach].kind == "number" and TIME_UNIT.fullmatch(piece.text):
            result[-reach:] = [join([*result[-reach:], piece], "duration")]
        else:
            result.append(piece)
    return result


def _joined(pieces: Sequence[Piece]) -> list[Piece]:
    """Joins varying pieces that only chance divides, such as the halves of a random id or sentence."""
    result: list[Piece] = []
    last = None
    for piece in pieces:
        result.append(piece)
        if not piece.varies:
            continue
        if last is not None and _belong(result[last], "".join(p.text for p in result[last + 1 : -1]), piece):
            result[last:] = [join(result[last:])]
        last = len(result) - 1
    return result


def _belong(first: Piece, between: str, second: Piece) -> bool:
    kinds = {first.kind, second.kind}
    if kinds & {*CLOCK_SHAPES, "uuid", "address"} or kinds == {"number"}:
        return False
    if not between:
        return True
    if _JOINER.fullmatch(between):
        return any(len({len(value) for value in piece.values}) > 1 for piece in (first, second))
    if "number" in kinds:
        return False
    is_prose = any(" " in value for piece in (first, second) for value in piece.values)
    are_words = all(value.isalpha() for piece in (first, second) for value in piece.values)
    return (is_prose and bool(_LINKING_WORDS.fullmatch(between))) or (are_words and between == " ")
