"""Short codes and identifiers."""

import json
from base64 import urlsafe_b64encode
from collections.abc import Callable
from uuid import UUID

from probeid.exploration.knowledge.draft import Draw

PEOPLE = "Ada Lovelace|Omar Haddad|Mei Chen|José García|Siobhán O'Neill|Ravi|Anna-Lena Müller"
CITIES = "London|Paris|New York|Tokyo|São Paulo|Nairobi|Sydney|Berlin|San Francisco|Mumbai|Zürich"
REVISIONS = "HEAD|HEAD|HEAD~1|HEAD^|HEAD~2|main|master"

_UNITS = (
    "m km cm mm ft in mi",
    "meter kilometer foot inch mile",
    "kg g lb oz",
    "kilogram gram pound ounce",
    "celsius fahrenheit kelvin",
    "C F K",
    "seconds minutes hours days",
    "liter gallon cup",
    "B KB MB GB",
    "metric imperial",
)


def listed(options: str) -> Callable[[Draw], str]:
    return lambda draw: draw.pick(options, "|")


def unit(draw: Draw) -> str:
    """Of the same family as a unit in another argument, if there is one."""
    matching = [family for family in _UNITS if not set(family.split()).isdisjoint(draw.others)]
    return draw.pick(matching[0] if matching else draw.among("family of units", *_UNITS))


def cell(draw: Draw) -> str:
    if draw.among("cell", "near", "far") == "near":
        return f"{draw.pick('A B C D E')}{draw.rng.randint(1, 6)}"
    return f"{draw.pick('G H J K M P AA')}{draw.rng.randint(1, 40)}"


def cell_range(draw: Draw) -> str:
    rng = draw.rng
    shape = draw.among("shape", "corner", "block", "column", "row")
    left, top = (0, 1) if shape == "corner" else (rng.randrange(7), rng.randint(1, 4))
    right = left if shape == "column" else left + rng.randint(1, 4)
    bottom = top if shape == "row" else top + rng.randint(1, 5)
    return f"{chr(65 + left)}{top}:{chr(65 + right)}{bottom}"


def colour(draw: Draw) -> str:
    red, green, blue = channels = draw.rng.randbytes(3)
    forms = {
        "hash": f"#{channels.hex()}",
        "bare": channels.hex().upper(),
        "function": f"rgb({red}, {green}, {blue})",
        "name": draw.pick("red green blue black white orange teal"),
    }
    return forms[draw.choose("colour", dict.fromkeys(forms, 1.0) | {"hash": 4.0})]


def version(draw: Draw) -> str:
    number = ".".join(str(draw.rng.randrange(top)) for top in (5, 20, 12))
    return draw.choose("version", {"{}": 6, "v{}": 1, "{}-beta.1": 1, "^{}": 1, ">={}": 1}).format(number)


def uuid(draw: Draw) -> str:
    return str(UUID(int=draw.rng.getrandbits(128), version=4))


def digest(draw: Draw) -> str:
    return draw.rng.randbytes(int(draw.among("bytes", "4", "16", "20", "32"))).hex()


def web_token(draw: Draw) -> str:
    """Well formed, with a signature that no key made."""
    claims = {"sub": str(draw.rng.randrange(10**6)), "iat": draw.rng.randrange(10**9, 16 * 10**8)}
    parts = (b'{"alg":"HS256","typ":"JWT"}', json.dumps(claims).encode(), draw.rng.randbytes(32))
    return ".".join(urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def numeral(draw: Draw) -> str:
    rng = draw.rng
    return str(rng.choice((rng.randint(1, 20), rng.randrange(10**5), round(rng.uniform(-100, 1000), 2))))


def phone(draw: Draw) -> str:
    """From the range that is kept for fiction."""
    return f"+1{draw.pick('202 212 312 415')}55501{draw.rng.randrange(100):02}"
