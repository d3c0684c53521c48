"""Dates, times and zones."""

import re
from datetime import datetime, timedelta

from probeid.exploration.knowledge.draft import Draw
from probeid.exploration.knowledge.slot import Slot

ZONES = (
    "UTC|Europe/London|Europe/Berlin|Europe/Lisbon|Europe/Moscow|Europe/Istanbul|America/New_York|America/Chicago"
    "|America/Los_Angeles|America/Sao_Paulo|America/St_Johns|America/Mexico_City|America/Anchorage|Asia/Tokyo"
    "|Asia/Kolkata|Asia/Kathmandu|Asia/Shanghai|Asia/Dubai|Asia/Tehran|Asia/Singapore|Asia/Seoul|Africa/Cairo"
    "|Africa/Lagos|Africa/Nairobi|Australia/Sydney|Australia/Adelaide|Australia/Perth|Pacific/Auckland"
    "|Pacific/Chatham|Pacific/Honolulu|Pacific/Kiritimati|Atlantic/Azores|Etc/GMT+5"
)
FORMATS = "%Y-%m-%d|%d/%m/%Y %H:%M|%A %B %d|YYYY-MM-DD|DD.MM.YYYY HH:mm|MMM D, YYYY"

_PART = r"(?:YYYY|yyyy|MM|mm|DD|dd|HH|hh|SSS|SS|ss|%[YmdHMS])"
_LAYOUT = re.compile(rf"(?<![A-Za-z]){_PART}(?:[-/:. T]?{_PART}){{1,7}}Z?")
_DIRECTIVES = {"yyyy": "%Y", "dd": "%d", "hh": "%H", "ss": "%S"}
_EDGES = (
    (2000, 2, 29),
    (2024, 2, 29),
    (1999, 12, 31),
    (2021, 1, 3),
    (2020, 12, 31),
    (2023, 3, 26),
    (1970, 1, 1),
)


def _instant(draw: Draw) -> datetime:
    rng = draw.rng
    day = datetime(1985, 1, 1) + timedelta(days=rng.randrange(60 * 365))
    if rng.random() < 0.1:
        day = datetime(*rng.choice(_EDGES))
    return day + timedelta(seconds=rng.choice((0, 86399, *(rng.randrange(86400),) * 14)))


def date(draw: Draw) -> str:
    layouts = {"%Y-%m-%d": 10.0} | dict.fromkeys(("%d/%m/%Y", "%m/%d/%Y", "%B %d, %Y", "%Y%m%d"), 0.4)
    return _instant(draw).strftime(
        "%Y-%m-%d" if "format" in draw.slot.schema else draw.choose("date", layouts)
    )


def moment(draw: Draw) -> str:
    zoned = ("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%S+05:30", "%Y-%m-%dT%H:%M:%S.250Z")
    local = (
        () if "format" in draw.slot.schema else ("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M")
    )
    return _instant(draw).strftime(draw.among("moment", *zoned, *local))


def time_of_day(draw: Draw) -> str:
    layouts = ("%H:%M:%SZ",) if "format" in draw.slot.schema else ("%H:%M", "%H:%M:%S", "%I:%M %p")
    return _instant(draw).strftime(draw.among("time", *layouts))


def layouts(slot: Slot) -> list[str]:
    """Such as `YYYY-MM-DD HH:mm`, where the slot's description or a complaint spells one out."""
    return _LAYOUT.findall(" ".join([slot.text, *slot.complaints.values]))[:8]


def as_described(draw: Draw) -> str | None:
    def directive(match: re.Match[str]) -> str:
        part = match[0]
        if part == "SSS":
            return f"{draw.rng.randrange(1000):03}"
        if (
            part.lower() == "mm"
        ):  # Minutes and months are told apart by their place, since case is unreliable.
            return "%M" if "h" in match.string[: match.start()].lower() else "%m"
        return _DIRECTIVES.get(part.lower(), part)

    found = layouts(draw.slot)
    return _instant(draw).strftime(re.sub(_PART, directive, draw.among("layout", *found))) if found else None


def duration(draw: Draw) -> str:
    forms = ("P{}D", "PT{}M") if "format" in draw.slot.schema else ("P{}D", "PT{}M", "{}h", "{}d", "{} days")
    return draw.among("duration", *forms).format(draw.rng.randint(1, 90))


def cron(draw: Draw) -> str:
    rng = draw.rng
    ranges = ((0, 59), (0, 23), (1, 28), (1, 12), (0, 6))
    return " ".join(
        rng.choice(("*", "*", str(rng.randint(*each)), f"*/{rng.randint(2, 6)}")) for each in ranges
    )
