"""Makes the template of a route from one request, given the values that went into it."""

import re
from collections.abc import Collection
from urllib.parse import unquote

from probeid.model.values import JsonObject, leaves
from probeid.upstream.requests import WILDCARD, Request

_SUFFIX = re.compile(r"(?<=.)\.(?:json|xml|atom|rss|html|txt|csv)$")
_GENERATED = re.compile(r"\d+|.*(?:\d.*){3}|.*[^\w.:@$~-].*|.{41,}", re.ASCII | re.DOTALL)
_WILDCARDS = re.compile(r"/+[*?](?:/+[*?])*(?:/+(?=/|$))?")
_WELL_KNOWN = re.compile(r"/robots\.txt|/\.well-known/.*")
_SHORTEST_PART = 4


def template_of(request: Request, arguments: JsonObject, issued: Collection[str]) -> tuple[str, str]:
    """The host and the path. `issued` are the numbers that stand in the values of replies."""
    given = [str(value) for _, value in leaves(arguments) if type(value) in (str, int, float)]
    is_chosen_host = any(request.host in text.lower() for text in given)
    path = unquote(request.path)
    if is_chosen_host and _WELL_KNOWN.fullmatch(path):
        return "*", path
    if is_chosen_host and any(f"{request.host}{path}".rstrip("/") in unquote(text) for text in given):
        return "*", "/*"
    parts = {_plain(part) for text in given for part in (text, *text.split("/"))} - {""}
    template = "/".join(_segment(segment, parts, issued) for segment in request.path.split("/"))
    # An argument may be empty or hold slashes, so neighbours are one wildcard.
    template = _WILDCARDS.sub(lambda run: "/?" if "?" in run[0] else "/*", template)
    return "*" if is_chosen_host else request.host, template


def specificity(host: str, path: str) -> tuple[int, bool]:
    """Of two templates that match a request, the greater is the better."""
    return sum(bool(each) and not WILDCARD.match(f"/{each}") for each in path.split("/")), host != "*"


def _segment(segment: str, given: Collection[str], issued: Collection[str]) -> str:
    if not segment:
        return segment
    suffix = "".join(_SUFFIX.findall(segment))
    text = unquote(segment.removesuffix(suffix))
    plain = _plain(text)
    is_given = plain in given or any(len(each) >= _SHORTEST_PART and each in plain for each in given)
    if is_given or any(number in issued for number in re.findall(r"\d{3,}|^\d+$", text)):
        return f"*{suffix}"
    return f"?{suffix}" if _GENERATED.fullmatch(text) else segment


def _plain(text: str) -> str:
    """Servers change the case and the separators of what they put in a path."""
    return re.sub(r"[\W_]+", "", text).casefold()
