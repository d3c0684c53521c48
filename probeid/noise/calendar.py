"""The clocks under which a server is replayed, so that what changes slowly shows at once."""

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
_TOMORROW = timedelta(days=1, hours=13, minutes=23, seconds=29)
_YEARS_AHEAD = timedelta(days=800, hours=5, minutes=41, seconds=11)
BANK_LIFE_SECONDS = timedelta(days=365).total_seconds()


def clock_offsets(now: float) -> list[float]:
    """Seconds ahead of `now`, nearest first."""
    today = datetime.fromtimestamp(now, UTC)
    ahead = [_TOMORROW, _YEARS_AHEAD]
    for at, (month, day, hour) in enumerate(_SEASONS):
        moments = (datetime(today.year + n, month, day, hour, 5 * at, 3 * at, tzinfo=UTC) for n in (0, 1))
        ahead.append(next(moment for moment in moments if moment > today) - today)
    return sorted(offset.total_seconds() for offset in ahead)
