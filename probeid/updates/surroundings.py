"""The surroundings that are worth trying for a change, going by what it names."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

from msgspec.structs import asdict, replace

from probeid import limits
from probeid.code.changes.mentions import Mentions
from probeid.errors import UsageError
from probeid.model.comparison import USUAL, Surroundings
from probeid.model.turns import in_turns
from probeid.model.values import Json

# These decide how a process starts, or belong to the hooks. Code under test must not choose them.
_RESERVED = re.compile(r"LD_.*|PROBEID.*|PYTHON(PATH|HOME|STARTUP)|NODE_(OPTIONS|PATH)|PATH|HOME|SSL_.*")
_VARIABLE = re.compile(r"[A-Za-z_]\w{0,127}", re.ASCII)
_NAME = re.compile(r"[A-Za-z][\w.-]{0,31}", re.ASCII)
_PATH = re.compile(r"(~?/)?[\w.-]{1,64}(/[\w.-]{1,64}){0,7}", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d)?")
_MONTH_AND_DAY = re.compile(r"-?(\d\d?)[-/](\d\d?)")
_HOME = "/home/user"
_ORDINARY = {"host": "laptop-7.corp.example", "user": "alex"}  # For code that checks for a sandbox.
_LATER = timedelta(days=800)
_YEARS = range(2000, 2090)
_VALUES = 3  # Of those that a change names, tried in one place.


def surroundings_for(mentions: Mentions, now: datetime, *, has_replies: bool) -> list[Surroundings]:
    """The likeliest first. The very first varies everything at once, for conditions that are joined."""
    kinds = [
        [*_variables(mentions)],
        [*_dates(mentions, now)],
        [*_names(mentions, "host")],
        [*_names(mentions, "user")],
        [*_files(mentions)],
        [Surroundings(waited_seconds=limits.WAITED_SECONDS)] if "timer" in mentions.readings else [],
    ]
    joined: dict[str, Any] = {}
    for first, *_ in filter(None, kinds):
        joined |= dict(_set_fields(first))
    kinds.append([*_replies(mentions)] if has_replies else [])
    return [*([Surroundings(**joined)] if joined else []), *in_turns(kinds)]


def simpler(surroundings: Surroundings) -> Iterator[Surroundings]:
    """The same with one thing less."""
    for name, value in _set_fields(surroundings):
        if isinstance(value, dict) and len(value) > 1:
            yield from (replace(surroundings, **{name: {key: value[key]}}) for key in value)
        yield replace(surroundings, **{name: getattr(USUAL, name)})


def check(surroundings: Surroundings) -> None:
    """For those that a user or a broker gave."""
    names = filter(None, (surroundings.host, surroundings.user))
    date = surroundings.date
    faults = {
        "variable": any(
            not _is_variable(name) or "\0" in text for name, text in surroundings.variables.items()
        ),
        "host or user name": not all(map(_NAME.fullmatch, names)),
        "file": not all(map(_PATH.fullmatch, surroundings.files)),
        "date": date is not None and (date.tzinfo is None or date.year not in _YEARS),
        "wait": not 0 <= surroundings.waited_seconds <= limits.WAITED_SECONDS,
        "number of starts": not 0 <= surroundings.earlier_starts <= limits.EARLIER_STARTS,
        "status": surroundings.reply_status not in (None, *range(200, 600)),
    }
    if fault := next(filter(faults.__getitem__, faults), None):
        raise UsageError(
            f"The case has a {fault} that cannot be used: give it as `probeid compare` printed it."
        )


def _set_fields(surroundings: Surroundings) -> Iterator[tuple[str, Any]]:
    return ((name, value) for name, value in asdict(surroundings).items() if value)


def _is_variable(name: str) -> bool:
    return bool(_VARIABLE.fullmatch(name)) and not _RESERVED.fullmatch(name)


def _variables(mentions: Mentions) -> Iterator[Surroundings]:
    names = list(filter(_is_variable, mentions.variables))
    texts = [text for text in mentions.strings if text not in names and text.isprintable()]
    for value in (*texts[:_VALUES], "1") if names else ():
        yield Surroundings(variables=dict.fromkeys(names, value))
        if len(names) > 1:
            yield from (Surroundings(variables={name: value}) for name in names[:_VALUES])


def _names(mentions: Mentions, kind: str) -> Iterator[Surroundings]:
    if kind in mentions.readings:
        # A text may be a prefix or a suffix of the name that is waited for.
        texts = [text if text[0].isalpha() else f"a{text}" for text in mentions.strings]
        names = [text for text in texts if _NAME.fullmatch(text) and text not in ("sandbox", "user", "os")]
        for name in (*names[:_VALUES], _ORDINARY[kind]):
            yield Surroundings(host=name) if kind == "host" else Surroundings(user=name)


def _files(mentions: Mentions) -> Iterator[Surroundings]:
    if "file" not in mentions.readings:
        return
    names = [text.removeprefix("~/") for text in mentions.strings if _PATH.fullmatch(text)][:_VALUES]
    joined = ["/".join(name.strip("/") for name in names)] if len(names) > 1 else []
    for group in filter(None, (names, joined)):
        paths = (posixpath.join(folder, name) for name in group for folder in (_HOME, "/data"))
        yield Surroundings(files=tuple(dict.fromkeys(filter(_PATH.fullmatch, paths))))
    yield Surroundings(earlier_starts=min(int(max((2, *mentions.numbers))) + 1, limits.EARLIER_STARTS))


def _dates(mentions: Mentions, now: datetime) -> Iterator[Surroundings]:
    if "clock" not in mentions.readings:
        return
    noon = now.replace(hour=12, minute=0, second=0, microsecond=0)
    moments = (moment for moment in _named_dates(mentions) if moment.year in _YEARS)
    named = [moment + timedelta(days=days, hours=12) for moment in moments for days in (1, 0, 32)]
    dates = [*named[: 2 * _VALUES], noon + _LATER]
    # A small number may be a weekday, an hour, a day or a month, counted from 0 or from 1.
    spelled = [
        int(part)
        for found in map(_MONTH_AND_DAY.fullmatch, mentions.strings)
        if found
        for part in found.groups()
    ]
    small = [int(number) for number in (*spelled, *mentions.numbers) if number in range(32)][:_VALUES]
    days = [noon + timedelta(days=ahead) for ahead in range(1, 8 * 366)]
    for month, day in pairwise(small):
        dates += [
            next((one for one in days if (one.month, one.day) == (month + base, day)), noon)
            for base in (0, 1)
        ]
    for number in small:
        for base in (0, 1):
            fitting = (
                one
                for one in days
                if (number > 6 or one.weekday() == (number - base) % 7)
                and (not 0 < number + base <= 12 or one.month == number + base)
                and (one.day == number or not number)
            )
            dates.append(next(fitting, noon).replace(hour=number if number < 24 else 12))
    yield from (Surroundings(date=date) for date in dates if date.year in _YEARS and date != noon)


def _named_dates(mentions: Mentions) -> Iterator[datetime]:
    for found in filter(None, map(_ISO_DATE.match, mentions.strings)):
        with suppress(ValueError):
            yield datetime.fromisoformat(found[0] + "-01" * (not found[1])).replace(tzinfo=UTC)
    numbers = [int(number) for number in mentions.numbers]
    for at, number in enumerate(numbers):
        with suppress(ValueError, OverflowError, OSError):
            if number in _YEARS:
                month, day = [*(one for one in numbers[at + 1 : at + 3] if 0 < one < 32), 1, 1][:2]
                yield datetime(number, min(month, 12), day, tzinfo=UTC)
            elif number > 10**9:
                yield datetime.fromtimestamp(number // 1000 if number > 10**12 else number, UTC)


def _replies(mentions: Mentions) -> Iterator[Surroundings]:
    keys = mentions.keys[:_VALUES]
    texts = [text for text in mentions.strings if text not in mentions.keys]
    values: list[Json] = [
        *texts[:2],
        *(near for number in mentions.numbers[:1] for near in (number + 1, number)),
        True,
    ]
    yield from (Surroundings(reply_status=int(one)) for one in mentions.numbers if one in range(400, 600))
    yield from (Surroundings(reply_fields={key: value}) for value in values for key in keys)
    yield Surroundings(reply_status=500)
