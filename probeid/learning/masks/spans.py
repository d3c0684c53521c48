"""Learns which stretches of a text vary, and the shape that each keeps."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from probeid.compare.shapes import CLOCK_SHAPES, EXACT_SHAPES, OPEN_SHAPES
from probeid.learning.masks.calendar import CLOCKS
from probeid.learning.masks.pieces import Piece, cut, with_durations
from probeid.learning.masks.present import Present
from probeid.learning.masks.sites import Site, Sites, is_whole_menu
from probeid.model.masks import Cause, Span
from probeid.model.values import Json

_CONTEXT_PIECES = 2
_SEASONAL_KINDS = ("time", "offset", "duration")
_SEASONAL_VALUES = 4  # Each of two zones is on summer time or not.
_DIGITS_THAT_RULE_OUT_HEX = 24  # Hex runs this long without a letter once in 80,000 times.
_DIGITS_THAT_SHOW_HEX = 12  # Fewer may be any id that happens to stop at f.


class ReplayedValue(NamedTuple):
    """What one replay gave at one place."""

    value: Json
    moved: bool  # Seen under a moved clock.


class SpanLearner:
    """Learns which spans vary in the texts of one step, whose arguments read `given`."""

    def __init__(self, sites: Sites, present: Present, given: str, fixture_holds_today: bool) -> None:
        self._sites = sites
        self._present = present
        self._given = given
        self._today_given = fixture_holds_today or present.holds_today(given)

    def learn(self, place: Hashable, text: str, samples: Sequence[ReplayedValue]) -> tuple[Span, ...]:
        versions = [sample.value for sample in samples]
        whole = self._sites.visit([(place, "whole")], [text, *versions])
        if not (whole or set(versions) - {text}):
            return self._of_the_present(text)
        pieces = with_durations(cut(text, versions))
        sites = [self._site(place, pieces, at) if whole else None for at in range(len(pieces))]
        if self._sites.surveying:
            return ()
        if whole and _is_choice(whole, text, {text, *versions}):
            return (Span(0, len(text), "choice", choices=tuple(sorted(whole.witnesses))),)
        now = self._present.find(pieces, self._given, self._today_given)
        spans = []
        for at, (piece, site) in enumerate(zip(pieces, sites, strict=True)):
            seen = Counter(piece.values)
            if site and (piece.varies or _may_vary(piece, site)):
                differing = (s for v, s in zip(piece.values[1:], samples, strict=True) if v != piece.text)
                slow = at in now or (piece.varies and all(sample.moved for sample in differing))
                span = _span(piece, _pooled(seen, site), slow)
                amount = site.bound(piece.values) if span.shape == "number" else None
                spans.append(replace(span, amount=amount))
            elif at not in now and _is_seasonal(piece, samples):
                span = _span(piece, seen, slow=True)
                spans.append(replace(span, shape="choice", choices=tuple(sorted(seen))))
            elif piece.varies or at in now:
                spans.append(_span(piece, seen, slow=True))
        return tuple(spans)

    def _of_the_present(self, text: str) -> tuple[Span, ...]:
        """For a text that never varied."""
        if self._sites.surveying or not self._present.hint.search(text):
            return ()
        pieces = _steady_pieces(text)
        now = sorted(self._present.find(pieces, self._given, self._today_given))
        return tuple(_span(pieces[at], Counter(pieces[at].values), slow=True) for at in now)

    def _site(self, place: Hashable, pieces: Sequence[Piece], at: int) -> Site | None:
        if pieces[at].kind in ("space", "other") and not pieces[at].varies:
            return None
        before, after = _context(pieces[max(at - 4, 0) : at][::-1]), _context(pieces[at + 1 : at + 5])
        places: list[Hashable] = [(place, before, after)]
        # An argument echoed on one side must not hide a place that a word on the other side names.
        if any(map(str.isalpha, before)):
            places.append((place, before, None))
        elif pieces[at].kind == "duration":
            places.append((place, "duration"))
        return self._sites.visit(places, pieces[at].values)


@lru_cache(maxsize=64)  # A document's styles and settings recur in every answer.
def _steady_pieces(text: str) -> list[Piece]:
    return with_durations(cut(text, ()))


def _context(near: Sequence[Piece]) -> tuple[str, ...]:
    return tuple(piece.outline for piece in near if piece.kind != "space")[:_CONTEXT_PIECES]


def _may_vary(piece: Piece, site: Site) -> bool:
    """A time or a duration moves with the day and the machine, however well the input seems to decide it."""
    if piece.kind in (*CLOCK_SHAPES, "duration"):
        return site.could_repeat(piece.text)
    return site.spreads_to(piece.text)


def _is_choice(whole: Site, text: str, versions: set[str]) -> bool:
    if _has_numbers(versions) or not is_whole_menu(whole.witnesses) or not versions <= whole.seen.keys():
        return False
    return len(versions) > 1 or whole.spreads_to(text)


def _has_numbers(values: Iterable[str]) -> bool:
    return any(char.isdigit() for value in values for char in value)


def _is_seasonal(piece: Piece, samples: Sequence[ReplayedValue]) -> bool:
    """Whether daylight saving alone moves it. It is then held to its few values, so a wrong one shows."""
    all_year = sum(sample.moved for sample in samples) >= CLOCKS
    return all_year and piece.kind in _SEASONAL_KINDS and 1 < len(set(piece.values)) <= _SEASONAL_VALUES


def _pooled(seen: Counter[str], site: Site) -> Counter[str]:
    """A time or a UUID shows its shape alone. Other values need the evidence of all the steps."""
    if any(all(map(EXACT_SHAPES[shape].fullmatch, seen)) for shape in ("uuid", "date", "time", "duration")):
        return seen
    return seen | site.witnesses


def _span(piece: Piece, seen: Counter[str], slow: bool) -> Span:
    """The tightest shape that holds the values seen and others that an honest server may give."""
    start, end = piece.start, piece.start + len(piece.text)
    shape = _shape(seen, slow)
    cause: Cause = "jitter"
    if slow or shape in CLOCK_SHAPES:
        cause = "clock"
    elif shape in ("uuid", "address", "hex", "id"):
        cause = "id"
    # A few hashes are no menu: they stand for something that was steady only for a while.
    if shape in OPEN_SHAPES and not slow and is_whole_menu(seen) and not _has_numbers(seen):
        return Span(start, end, "choice", "jitter", choices=tuple(sorted(seen)))
    if shape in EXACT_SHAPES:
        return Span(start, end, shape, cause)
    shortest, longest = min(map(len, seen)), max(map(len, seen))
    if shape in ("hex", "id"):  # Leading and trailing zeros get dropped.
        spread = longest - shortest
        lengths = (max(shortest - spread - 4, min(shortest, 1)), longest + spread + 2)
    else:
        lengths = (min(shortest, 1), max(2 * longest, 24))
    return Span(start, end, shape, cause, lengths)


def _shape(seen: Counter[str], slow: bool) -> str:
    lengths = set(map(len, seen))
    digits = sum(map(len, seen))
    repeats = len(seen) < seen.total()
    for shape, pattern in (EXACT_SHAPES | OPEN_SHAPES).items():
        if not all(map(pattern.fullmatch, seen)):
            continue
        if shape == "number" and not slow and all(map(str.isdigit, seen)) and len(lengths) == 1:
            return "hex" if min(lengths) >= 4 and digits < _DIGITS_THAT_RULE_OUT_HEX else shape
        if shape == "hex" and (digits < _DIGITS_THAT_SHOW_HEX or all(map(str.isalpha, seen))):
            continue
        if shape == "word" and not (slow or repeats) and all(map(str.isascii, seen)):
            continue
        return shape
    return "text"
