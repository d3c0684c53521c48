"""Recognises the admission's own date and time, which a quick replay repeats but next month will not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property

from probeid.compare.shapes import CLOCK_SHAPES, MONTHS, WEEKDAYS, tokens
from probeid.learning.masks.pieces import Piece

_DAY_SECONDS = 86_400
_ZONE_REACH_SECONDS = 14 * 3_600
_ZONE_STEP_SECONDS = 15 * 60
_SLACK_SECONDS = 61  # A time may be cut to the minute.
_EPOCH_SCALES = (1, 10**3, 10**6, 10**9)
_INSIDE_A_TIMESTAMP = frozenset({" ", "  ", ",", "T", "at", "_", "-", "UTC", "GMT"})


@dataclass(frozen=True)
class Present:
    """When the answers were collected, in seconds since the epoch."""

    start: float
    end: float
    clock_moves: bool = True  # If not, nothing else will find what depends on the clock: suspect more.

    @cached_property
    def days(self) -> set[date]:
        """Today, anywhere on Earth."""
        moments = (self.start - _ZONE_REACH_SECONDS, self.start, self.end, self.end + _ZONE_REACH_SECONDS)
        return {datetime.fromtimestamp(moment, UTC).date() for moment in moments}

    @cached_property
    def hint(self) -> re.Pattern[str]:
        """Finds every text that is worth a closer look."""
        names = {str(day.year) for day in self.days} | {MONTHS[day.month - 1][:3] for day in self.days}
        return re.compile("|".join([r"\d:\d\d|\d{10}|\d/\d|day\b", *names]))

    def holds_today(self, text: str) -> bool:
        return bool(self.hint.search(text)) and any(self._is_today(t.kind, t.text) for t in tokens(text))

    def is_epoch(self, number: float) -> bool:
        """Whether it counts from 1970 to about now, in seconds or a smaller unit."""
        low, high = self.start - _DAY_SECONDS, self.end + _DAY_SECONDS
        return any(low * scale <= number <= high * scale for scale in _EPOCH_SCALES)

    def find(self, pieces: Sequence[Piece], given: str, today_given: bool) -> set[int]:
        """The pieces that tell the present. `given` is the text of the arguments."""
        found = {
            at
            for at, piece in enumerate(pieces)
            if (not today_given and self._is_today(piece.kind, piece.text))
            or (self._is_now(piece) and piece.text not in given)
        }
        running = {at for at, piece in enumerate(pieces) if piece.kind == "time" and piece.varies}
        reached = 0
        for at in sorted(found | (set() if self.clock_moves else running)):
            if at >= reached and pieces[at].kind in CLOCK_SHAPES:
                timestamp = _timestamp(pieces, at)
                found |= {near for near in timestamp if self._goes_with_now(pieces[near])}
                reached = timestamp.stop
        return found

    def _is_today(self, kind: str, text: str) -> bool:
        if kind in ("number", "word"):
            return len(text) >= 8 and any(f"{day:%Y%m%d}" in text for day in self.days)
        if kind != "date":
            return False
        numbers = [int(digits) for digits in re.findall(r"\d+", text)]
        numbers += [at + 1 for at, name in enumerate(MONTHS) if name[:3] in text]
        return any(
            sorted(numbers) == sorted([day.month, day.day, *year])
            for day in self.days
            for year in ([day.year], [day.year % 100], [])
        )

    def _is_now(self, piece: Piece) -> bool:
        if piece.kind == "number":
            return piece.text[:10].isdigit() and self.is_epoch(float(piece.text.replace(",", "")))
        if piece.kind == "weekday" and not self.clock_moves:
            return piece.text in {WEEKDAYS[day.weekday()] for day in self.days}
        return (
            piece.kind == "time" and piece.text.count(":") == 2 and self._reads_now(piece.text, _DAY_SECONDS)
        )

    def _reads_now(self, time: str, period: int) -> bool:
        hours, minutes, *seconds = (int(digits) for digits in re.findall(r"\d+", time))
        if time[-1] in "Mm":
            hours = hours % 12 + (12 if time[-2] in "Pp" else 0)
        since = (hours * 3_600 + minutes * 60 + sum(seconds[:1]) - self.start + _SLACK_SECONDS) % period
        return since <= self.end - self.start + 2 * _SLACK_SECONDS

    def _goes_with_now(self, piece: Piece) -> bool:
        if piece.kind == "time":
            return self._reads_now(piece.text, _DAY_SECONDS if self.clock_moves else _ZONE_STEP_SECONDS)
        if piece.kind == "number":
            return piece.text in {str(day.year) for day in self.days}
        if piece.kind == "weekday":
            return True
        return piece.kind in CLOCK_SHAPES and not self.clock_moves


def _timestamp(pieces: Sequence[Piece], inside: int) -> range:
    """The run of pieces around `inside` that spell out one moment."""

    def belongs(at: int) -> bool:
        if not 0 <= at < len(pieces):
            return False
        piece = pieces[at]
        is_year = piece.kind == "number" and len(piece.text) == 4
        return piece.kind in CLOCK_SHAPES or is_year or piece.text in _INSIDE_A_TIMESTAMP

    first = last = inside
    while belongs(first - 1):
        first -= 1
    while belongs(last + 1):
        last += 1
    return range(first, last + 1)
