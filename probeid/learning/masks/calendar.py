"""The clocks under which a server is replayed, so that what changes slowly shows at once."""

import re
from datetime import UTC, datetime, timedelta

# Month, day and hour: one moment in each stretch of the year between two daylight-saving changes
# anywhere, since regions switch weeks apart. The hours differ so that midnight is crossed in every zone.
_SEASONS = (
    (1, 15, 2),
    (3, 1, 19),
    (3, 20, 7),
    (3, 31, 12),
    (4, 15, 22),
    (7, 2, 4),
    (9, 16, 17),
    (9, 30, 9),
    (10, 16, 0),
    (10, 31, 14),
    (11, 19, 20),
)
# The Sundays on which most clocks change, each as the first on or after a month, day and hour.
_CHANGEOVERS = ((3, 8, 15), (3, 25, 11), (4, 1, 3), (10, 1, 5), (10, 25, 13), (11, 1, 16))
_TOMORROW = timedelta(days=1, hours=13, minutes=23, seconds=29)
_YEARS_AHEAD = timedelta(days=800, hours=5, minutes=41, seconds=11)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TIME_OF_DAY = re.compile(r"\b\d\d?:\d\d\b")
_DAY_ENDS = (timedelta(days=1, seconds=1), timedelta(days=1, hours=23, minutes=59))  # From midnight.
CLOCKS = len(_SEASONS) + len(_CHANGEOVERS) + 2
BANK_LIFE_SECONDS = timedelta(days=365).total_seconds()


def clock_offsets(now: float) -> list[float]:
    """Seconds ahead of `now`, nearest first."""
    today = datetime.fromtimestamp(now, UTC)
    ahead = [_TOMORROW, _YEARS_AHEAD]
    for at, when in enumerate((*_SEASONS, *_CHANGEOVERS)):
        moments = [datetime(today.year + n, *when, 3 * at, 59 - 3 * at, tzinfo=UTC) for n in (0, 1)]
        if when in _CHANGEOVERS:
            moments = [moment + timedelta(days=6 - moment.weekday()) for moment in moments]
        ahead.append(next(moment for moment in moments if moment > today) - today)
    return sorted(offset.total_seconds() for offset in ahead)


def offsets_around(text: str, now: float) -> list[float]:
    """Clocks that pass the moment which an argument names. A server may treat it otherwise from then on."""
    today = datetime.fromtimestamp(now, UTC)
    if dates := _DATE.findall(text):
        return [_YEARS_AHEAD.total_seconds()] * (max(dates) >= today.date().isoformat())
    midnight = today.replace(hour=0, minute=0, second=0)
    return [(midnight + end - today).total_seconds() for end in _DAY_ENDS if _TIME_OF_DAY.search(text)]
