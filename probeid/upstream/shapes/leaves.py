"""Makes up the values of one reply, each fit for its name and unlike every other."""

import base64
import json
import math
import re
import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from random import Random

from probeid.upstream.shapes.names import spaced
from probeid.upstream.shapes.shape import Bounds

_WORDS = "Amber Birch Cedar Delta Ember Fjord Grove Heron Iris Jade Kelp Lotus Maple Nova Opal Pine".split()  # noqa: SIM905
_FIRST_DAY, _DAYS = datetime(2019, 1, 1, tzinfo=UTC), 1_500
_FAR_AHEAD = datetime(2099, 1, 1, tzinfo=UTC)  # So that nothing expires while a bank is in use.
_LONG_TEXT_SENTENCES = 12  # Enough to meet the usual limits at which a server cuts text short.

_FORMATS = {
    "date-time": r"(.* )?(at|time|datetime|timestamp|created|updated|modified|published|expiry|expiration)"
    r"|\w{3,}(?<!up|li|di)(?<!due)date",
    "date": r"(.* )?(date|duedate|day)|date .*",
    "uri": r"(.* )?(url|uri|link|href|permalink|website|homepage|self|avatar|image|thumbnail|favicon)s?",
    "email": r"(.* )?e?mail( address)?s?",
    "uuid": r"(.* )?(uuid|guid)s?",
    "token": r"(access|id|refresh|auth) token|token|jwt",
    "token type": r"token type",
    "digits": r"(.* )?(\w*(?<![aeiou]l)(?<![aor])id|ts|zip)s?",
    "digest": r"(.* )?(sha|hash|oid|checksum|etag)",
    "encoding": r"encoding",
    "prose": r"(.* )?(description|body|content|text|summary|snippet|abstract|extract|markdown|answer)s?",
    "title": r"(.* )?(title|name|label|message|address|subject|caption)s?",
}
_ALIASES = {"datetime": "date-time", "url": "uri", "guid": "uuid", "uri-reference": "uri"}
_RANGES = {
    r"(.* )?lat(itude)?": (-80, 80),
    r"(.* )?(lng|lon|longitude)": (-170, 170),
    r"(.* )?(score|ratio|confidence)": (0, 1),
    r"(.* )?rating": (1, 5),
    r"(.* )?year": (1990, 2020),
    r"(.* )?month": (1, 12),
    r"(.* )?day": (1, 28),
    r"(.* )?expires in": (3_600, 3_600),
    r"(.* )?(exp|expires( at| on)?|expiry|expiration)": (_FAR_AHEAD.timestamp(),) * 2,
    r"(.* )?(time|timestamp|ts|dt|at|created|updated|utc)": (1_550_000_000, 1_680_000_000),
    r"page|current page|page number": (1, 1),
    r"offset|start( at)?": (0, 0),
    r"(.* )?id": (100_000, 999_999),
}


class Leaves:
    """Values by place, the same on every machine. `issued` gathers the numbers that stand in them."""

    def __init__(self, seed: str, host: str, issued: set[str]) -> None:
        self._seed = seed
        self._host = host
        self._issued = issued

    def number(self, name: str, place: str, bounds: Bounds, *, whole: bool) -> float:
        random, words = Random(f"{self._seed} {place}"), spaced(name)
        low, high = next((span for each, span in _RANGES.items() if re.fullmatch(each, words)), (2, 9_999))
        least, most = bounds
        if least is not None and low < least:
            low, high = least, least + high - low
        if most is not None and high > most:
            low, high = min(low, most - 1) if least is None else least, most
        if not whole and high - low < 10**5:
            return round(random.uniform(low, high), 4)
        self._issued.add(str(number := random.randint(*sorted((math.ceil(low), math.floor(high))))))
        return number

    def text(self, name: str, place: str, format: str = "", *, is_long: bool = False) -> str:
        format = _ALIASES.get(format, format)
        format = format if format in _FORMATS else _format_of(name)
        number, text = _text(f"{self._seed} {place}", name, format, self._host, is_long)
        self._issued.add(number)
        return text

    def key(self, place: str) -> str:
        """Of a map. It is the same in every reply, since a server may look it up in the next page."""
        number, _ = _text(place, "id", _format_of("id"), self._host, False)
        self._issued.add(number)
        return number


@lru_cache(maxsize=4096)
def _format_of(name: str) -> str:
    return next((format for format, pattern in _FORMATS.items() if re.fullmatch(pattern, spaced(name))), "")


@lru_cache(maxsize=65_536)  # Each reply is filled again whenever it is served.
def _text(seed: str, name: str, format: str, host: str, is_long: bool) -> tuple[str, str]:
    """The number that stands in it, and the text."""
    random, words = Random(seed), spaced(name) or "item"
    number = str(random.randint(100_000, 999_999))
    slug = f"{words.replace(' ', '-')}-{number}"

    def moment() -> datetime:
        past = _FIRST_DAY + timedelta(seconds=random.randrange(_DAYS * 86_400))
        return _FAR_AHEAD if "expir" in words else past

    def sentence() -> str:
        return f"{random.choice(_WORDS)} {words} {number} tells of {random.choice(_WORDS).lower()} & café."

    makers: dict[str, Callable[[], str]] = {
        "date-time": lambda: f"{moment():%Y-%m-%dT%H:%M:%SZ}",
        "date": lambda: f"{moment():%Y-%m-%d}",
        "uri": lambda: f"https://{host}/{slug}",
        "email": lambda: f"{slug}@example.invalid",
        "uuid": lambda: str(uuid.UUID(int=random.getrandbits(128), version=4)),
        "token": lambda: _web_token(number),
        "token type": lambda: "Bearer",
        "digits": lambda: number,
        "digest": lambda: f"{number}{random.getrandbits(136):034x}",
        "encoding": lambda: "base64",
        "prose": lambda: " ".join(sentence() for _ in range(_LONG_TEXT_SENTENCES if is_long else 1)),
        "title": lambda: f"{random.choice(_WORDS)} {words} {number}",
    }
    return number, makers.get(format, lambda: slug)()


def _web_token(subject: str) -> str:
    """Unsigned, for clients that look inside their token to see when it expires."""
    claims = {"alg": "none"}, {"sub": subject, "exp": int(_FAR_AHEAD.timestamp())}, "made-up"
    return ".".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in claims
    )
