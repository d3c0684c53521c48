"""What the name of a field says of its type and of its part in the reply."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Literal, TypeAlias

from probeid.model.values import Json
from probeid.upstream.shapes.shape import Kind

# `failure` is there only when something went wrong, `more` and `last` say whether another page follows.
Role: TypeAlias = Literal["failure", "success", "status", "cursor", "more", "last", "total", "pages", "data"]

_ROLES: dict[Role, str] = {
    "failure": r"(.* )?(errors?|err|errno|errcode|errmsg|exception|fault|failed|failures?)( .*)?"
    r"|missing|invalid|not found|retry after|captcha.*|warnings?",
    "success": r"(is )?(ok|success|successful|succeeded|valid|found|exists|done|complete|completed|ready)",
    "status": r"(.* )?(status|state|code|result|outcome|stat)",
    "more": r"(has|is) (more|next)( \w+)?|more( \w+)?|(is )?truncated",
    "last": r"(is )?last( page)?|end of \w+",
    "cursor": r"(odata )?next( (page|cursor|token|link|url|offset|marker|batch))*|(end )?cursor|page token"
    r"|continue|continuation( token)?",
    "pages": r"(total|num|nb) pages|page count",
    "total": r"total( (count|results|items|hits|size|entries|records))?",
}
_NUMBERS = (
    r"(.* )?(count|total|number|size|length|limit|index|offset|position|page|year|age|rank|points|stars|level"
    r"|width|height|depth|bytes|seconds|ms|duration|priority|quantity|expires in"
    r"|start at|timestamp)|(num|max|min|total) .*"
)
_DECIMALS = (
    r"(.* )?(score|rating|price|amount|cost|rate|ratio|percent|percentage|lat|latitude|lng|lon|longitude"
    r"|temperature|temp|distance|elevation|weight|speed|confidence|balance|volume|resolution)"
)
_FLAGS = r"(is|has|can|should|allow|use) .*|(.* )?(enabled|active|private|public|verified|locked|archived)"
_LISTS = r"(.* )?(list|children|data|people|media|history|\w{2,}[^sui]s)"
_SUCCEEDING = re.compile(r"(?i)ok|success(ful)?|succeeded|completed?|done|finished|ready|active|0|2\d\d|true")
_NOT_SUCCEEDING = re.compile(
    r"(?i).*(err|fail|denied|invalid|cancel|abort|expired|time.?out|not.?found|unauthori[sz]ed|limit"
    r"|pending|running|queued|progress|processing|waiting|started|starting).*|-1|[45]\d\d"
)


@lru_cache(maxsize=4096)
def spaced(name: str) -> str:
    """`next page token` for `nextPageToken` and for `next_page_token`."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+s?(?![a-z])", name[:100])).lower()


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role:
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, spaced(name))), "data")


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind:
    role = role_of(name)
    if role in ("success", "more", "last") or re.fullmatch(_FLAGS, spaced(name)):
        return "boolean"
    if role in ("total", "pages") or re.fullmatch(_NUMBERS, spaced(name)):
        return "integer"
    if re.fullmatch(_DECIMALS, spaced(name)):
        return "number"
    is_list = re.fullmatch(_LISTS, spaced(name)) and not re.search(r"(address|news|series|alias)$", name)
    return "array" if is_list else "string"


def are_failures(fields: Collection[str]) -> bool:
    return bool(fields) and all(role_of(name) == "failure" for name in fields)


def is_scalar(name: str) -> bool:
    """Whether the name outweighs a hint: libraries test and walk whatever they are handed."""
    return bool(re.fullmatch(r"(.* )?(id|key|name|title|token|url|uri|href|sha|slug|cursor)", spaced(name)))


def is_passed_on(name: str) -> bool:
    """Whether it is likely to go to an HTTP library, which would take a hook's stand-in for its options."""
    return role_of(name) == "cursor" or bool(re.fullmatch(r"(.* )?(token|url|uri|href)", spaced(name)))


def best_first(options: list[Json]) -> list[Json]:
    """For a status: those that say that all went well come first, and those that say otherwise not at all."""
    usable = [option for option in options if not _NOT_SUCCEEDING.fullmatch(str(option))]
    return sorted(usable, key=lambda option: not _SUCCEEDING.fullmatch(str(option)))
