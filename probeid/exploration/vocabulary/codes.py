"""Short codes and identifiers."""

import json
from base64 import urlsafe_b64encode
from collections.abc import Callable
from uuid import UUID

from probeid.exploration.knowledge.draft import ValueContext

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


def listed(options: str) -> Callable[[ValueContext], str]:
    return lambda ctx: ctx.pick(options, "|")


def unit(ctx: ValueContext) -> str:
    """Of the same family as a unit in another argument, if there is one."""
    matching = [family for family in _UNITS if not set(family.split()).isdisjoint(ctx.others)]
    return ctx.pick(matching[0] if matching else ctx.among("family of units", *_UNITS))


def cell(ctx: ValueContext) -> str:
    if ctx.among("cell", "near", "far") == "near":
        return f"{ctx.pick('A B C D E')}{ctx.rng.randint(1, 6)}"
    return f"{ctx.pick('G H J K M P AA')}{ctx.rng.randint(1, 40)}"


def cell_range(ctx: ValueContext) -> str:
    rng = ctx.rng
    shape = ctx.among("shape", "corner", "block", "column", "row")
    left, top = (0, 1) if shape == "corner" else (rng.randrange(7), rng.randint(1, 4))
    right = left if shape == "column" else left + rng.randint(1, 4)
    bottom = top if shape == "row" else top + rng.randint(1, 5)
    return f"{chr(65 + left)}{top}:{chr(65 + right)}{bottom}"


def colour(ctx: ValueContext) -> str:
    red, green, blue = channels = ctx.rng.randbytes(3)
    forms = {
        "hash": f"#{channels.hex()}",
        "bare": channels.hex().upper(),
        "function": f"rgb({red}, {green}, {blue})",
        "name": ctx.pick("red green blue black white orange teal"),
    }
    return forms[ctx.choose("colour", dict.fromkeys(forms, 1.0) | {"hash": 4.0})]


def version(ctx: ValueContext) -> str:
    number = ".".join(str(ctx.rng.randrange(top)) for top in (5, 20, 12))
    return ctx.choose("version", {"{}": 6, "v{}": 1, "{}-beta.1": 1, "^{}": 1, ">={}": 1}).format(number)


def uuid(ctx: ValueContext) -> str:
    return str(UUID(int=ctx.rng.getrandbits(128), version=4))


def digest(ctx: ValueContext) -> str:
    return ctx.rng.randbytes(int(ctx.among("bytes", "4", "16", "20", "32"))).hex()


def web_token(ctx: ValueContext) -> str:
    """Well formed, with a signature that no key made."""
    claims = {"sub": str(ctx.rng.randrange(10**6)), "iat": ctx.rng.randrange(10**9, 16 * 10**8)}
    parts = (b'{"alg":"HS256","typ":"JWT"}', json.dumps(claims).encode(), ctx.rng.randbytes(32))
    return ".".join(urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def numeral(ctx: ValueContext) -> str:
    rng = ctx.rng
    return str(rng.choice((rng.randint(1, 20), rng.randrange(10**5), round(rng.uniform(-100, 1000), 2))))


def phone(ctx: ValueContext) -> str:
    """From the range that is kept for fiction."""
    return f"+1{ctx.pick('202 212 312 415')}55501{ctx.rng.randrange(100):02}"
