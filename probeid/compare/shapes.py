"""The shapes that a varying stretch of text can be held to, and the tokens that text is cut into."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from probeid.model.masks import Span

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905

_MONTH = "(?:{})".format("|".join([*MONTHS, "Sept", *(name[:3] for name in MONTHS)]))
_WEEKDAY = "(?:{})".format("|".join([*WEEKDAYS, *(name[:3] for name in WEEKDAYS)]))
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_DATE = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.]\d{4}|\d{1,2}/\d{1,2}/\d\d"
    rf"|{_MONTH}\.? {{1,2}}{_DAY}(?:,? \d{{4}})?|{_DAY}[ /-]{_MONTH}(?:,?[ /-]\d{{4}})?"
)
_TIME = r"\d{1,2}:\d\d(?::\d\d(?:\.\d{1,9}|,\d{3})?)?(?:[ \u202f]?[AaPp][Mm]\b)?"
_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_DIGITS = r"(?:\d{1,3}(?:,\d{3}){1,8}|\d{1,32})(?:\.\d{1,32})?(?:[eE][-+]\d{1,3})?"
_UNIT = r"(?:[nµum]?s|[mhdx]|[kKMGT]i?[bB]|B)"
TIME_UNIT = re.compile(r"(?:[nµum]?s|[mh]|(?:(?:milli)?second|sec|minute|min|hour)s?)")

# Shapes of bounded length, in the order in which they are tried on the values that were seen.
EXACT_SHAPES = {
    "uuid": re.compile(_UUID),
    "date": re.compile(_DATE),
    "time": re.compile(_TIME),
    "offset": re.compile(r"Z|[-+]\d\d:\d\d"),
    "weekday": re.compile(_WEEKDAY),
    "month": re.compile(_MONTH),
    "address": re.compile(r"0x[0-9a-fA-F]{1,16}"),
    "number": re.compile(rf"[-+]?{_DIGITS}"),
    # A slower machine turns 900ms into 1.2s.
    "duration": re.compile(rf"(?:{_DIGITS} ?{TIME_UNIT.pattern} ?){{1,3}}"),
}
# Shapes that a span's `lengths` bound.
OPEN_SHAPES = {
    "hex": re.compile(r"[0-9a-fA-F]*"),
    "word": re.compile(r"[^\W\d_]*"),
    "id": re.compile(r"[\w+/=.-]*", re.ASCII),
    "line": re.compile(r".*"),
    "text": re.compile(r".*", re.DOTALL),
}
CLOCK_SHAPES = frozenset({"date", "time", "offset", "weekday", "month"})
_LONGEST_EXACT = 72
_ROUNDING = 1e-9  # So that 0.4 is within 0.1 of 0.3.

_TOKEN = re.compile(
    rf"(?P<uuid>{_UUID})|(?P<date>(?:{_DATE})(?![\d]|:\d\d(?!:\d\d:)))"
    rf"|(?P<offset>(?:(?<=:\d\d)|(?<=\.\d{{3}})|(?<=\.\d{{6}})|(?<=\.\d{{9}})|(?<=UTC)|(?<=GMT))"
    r"(?:Z\b|[-+]\d\d:\d\d(?!:)))"
    rf"|(?P<time>{_TIME}(?!\d))|(?P<mark>(?<=\d)T(?=\d\d[:-]))"
    rf"|(?P<weekday>{_WEEKDAY}\b)|(?P<month>{_MONTH}\b)|(?P<address>0x[0-9a-fA-F]{{1,16}}\b)"
    rf"|(?P<number>(?:(?<![^\s(\[=:,])[-+])?{_DIGITS}(?=(?:{_UNIT}|Z)?(?![^\W_])))"
    r"|(?P<word>[^\W_]+)|(?P<space>[ \t]+)|(?P<other>.)",
    re.DOTALL,
)
_HAS_DIGIT = re.compile(r"\d")


class Token(NamedTuple):
    """A stretch of text of one kind, such as a word or a number."""

    kind: str
    text: str
    start: int

    @property
    def outline(self) -> str:
        """The text, or only its kind where it is the sort of thing that varies."""
        if self.kind in EXACT_SHAPES:
            return f"<{self.kind}>"
        return "<number>" if self.kind == "word" and _HAS_DIGIT.search(self.text) else self.text


@lru_cache(maxsize=32)  # Learning reads each text several times over.
def tokens(text: str) -> tuple[Token, ...]:
    return tuple([Token(found.lastgroup or "", found[0], found.start()) for found in _TOKEN.finditer(text)])


@lru_cache(maxsize=1024)  # Keys and replayed answers recur.
def outline(text: str) -> str:
    """What stays of a text when its times, numbers and ids change."""
    return "".join(token.outline for token in tokens(text))


def fits(expected: str, spans: Sequence[Span], observed: str) -> bool:
    """Whether `observed` is `expected` with each span replaced by something of its shape.

    It keeps the set of positions reached and never backtracks, so no answer can make it slow.
    """
    if not spans:
        return expected == observed
    if not observed.startswith(expected[: spans[0].start]):
        return False
    reached = {spans[0].start}
    stops = [*(span.start for span in spans[1:]), len(expected)]
    for span, stop in zip(spans, stops, strict=True):
        literal = expected[span.end : stop]
        if span.shape in OPEN_SHAPES and span.lengths:
            reached = after_runs(OPEN_SHAPES[span.shape], span.lengths, literal, observed, reached)
            continue
        reached = {
            end + len(literal)
            for start in reached
            for end in _ends(span, literal, observed, start)
            if span.amount is None
            or within(_value(expected[span.start : span.end]), span.amount, _value(observed[start:end]))
        }
    return len(observed) in reached


def after_runs(
    run: re.Pattern[str], lengths: tuple[int, int], literal: str, text: str, starts: Collection[int]
) -> set[int]:
    """The positions reached from `starts` by a run of such characters and then `literal`, in one sweep."""
    shortest, longest = lengths
    horizon = max(starts, default=0) + longest
    reached: set[int] = set()
    run_end = searched = -1
    for start in sorted(starts):
        if start > run_end and (found := run.match(text, start, horizon)):
            run_end = found.end()
        last = min(run_end, start + longest)
        reached.update(_places(literal, text, max(start + shortest, searched + 1), last))
        searched = last
    return {end + len(literal) for end in reached}


def within(expected: float, amount: float, observed: float) -> bool:
    return expected - amount - _ROUNDING <= observed <= expected + amount + _ROUNDING


def _value(number: str) -> float:
    return float(number.replace(",", ""))


def _ends(span: Span, literal: str, text: str, start: int) -> list[int]:
    """Where a value that begins at `start` can end, given that `literal` follows it."""
    if span.shape == "choice":
        return [start + len(choice) for choice in span.choices if text.startswith(choice + literal, start)]
    ends = _places(literal, text, start + 1, start + _LONGEST_EXACT)
    return [end for end in ends if EXACT_SHAPES[span.shape].fullmatch(text, start, end)]


def _places(literal: str, text: str, first: int, last: int) -> Iterator[int]:
    while (found := text.find(literal, first, last + len(literal))) >= 0:
        yield found
        first = found + 1
