"""Dates, times and zones."""

import re
from datetime import datetime, timedelta

from probeid.exploration.knowledge.draft import ValueContext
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
_DATE_PRIORS = {"%Y-%m-%d": 10.0} | dict.fromkeys(("%d/%m/%Y", "%m/%d/%Y", "%B %d, %Y", "%Y%m%d"), 0.4)
_EDGES = "2000-02-29 2024-02-29 1999-12-31 2021-01-03 2020-12-31 2023-03-26 1970-01-01"
_EDGE_CHANCE = 0.1


def _instant(ctx: ValueContext) -> datetime:
    rng = ctx.rng
    day = datetime(1985, 1, 1) + timedelta(days=rng.randrange(60 * 365))
    if rng.random() < _EDGE_CHANCE:
        day = datetime.fromisoformat(ctx.pick(_EDGES))
    return day + timedelta(seconds=rng.choice((0, 86399, *(rng.randrange(86400),) * 14)))


def date(ctx: ValueContext) -> str:
    instant = _instant(ctx)
    return instant.strftime("%Y-%m-%d" if "format" in ctx.slot.schema else ctx.choose("date", _DATE_PRIORS))


def moment(ctx: ValueContext) -> str:
    zoned = ("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%S+05:30", "%Y-%m-%dT%H:%M:%S.250Z")
    local = ("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M")
    forms = zoned if "format" in ctx.slot.schema else zoned + local
    return _instant(ctx).strftime(ctx.among("moment", *forms))


def time_of_day(ctx: ValueContext) -> str:
    layouts = ("%H:%M:%SZ",) if "format" in ctx.slot.schema else ("%H:%M", "%H:%M:%S", "%I:%M %p")
    return _instant(ctx).strftime(ctx.among("time", *layouts))


def layouts(slot: Slot) -> list[str]:
    """Such as `YYYY-MM-DD HH:mm`, where the slot's description or an error spells one out."""
    return _LAYOUT.findall(" ".join([slot.text, *slot.errors.values]))[:8]


def as_described(ctx: ValueContext) -> str | None:
    def directive(match: re.Match[str]) -> str:
        part = match[0]
        if part == "SSS":
            return f"{ctx.rng.randrange(1000):03}"
        if part.lower() == "mm":  # Case is unreliable, so minutes and months are told apart by their place.
            return "%M" if "h" in match.string[: match.start()].lower() else "%m"
        return _DIRECTIVES.get(part.lower(), part)

    found = layouts(ctx.slot)
    return _instant(ctx).strftime(re.sub(_PART, directive, ctx.among("layout", *found))) if found else None


def duration(ctx: ValueContext) -> str:
    forms = ("P{}D", "PT{}M") if "format" in ctx.slot.schema else ("P{}D", "PT{}M", "{}h", "{}d", "{} days")
    return ctx.among("duration", *forms).format(ctx.rng.randint(1, 90))


def cron(ctx: ValueContext) -> str:
    rng = ctx.rng
    ranges = ((0, 59), (0, 23), (1, 28), (1, 12), (0, 6))
    fields = (("*", "*", str(rng.randint(*each)), f"*/{rng.randint(2, 6)}") for each in ranges)
    return " ".join(map(rng.choice, fields))
