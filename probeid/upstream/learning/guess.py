"""The current guess at what one route replies."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Literal, TypeAlias

from probeid.model.upstream import JSON_TYPE, KnownReply, Reply, Route
from probeid.upstream.guesses.graphql import selection_schema
from probeid.upstream.guesses.markup import html_page, xml_document
from probeid.upstream.requests import NEXT_PAGE, Request, matched_parts
from probeid.upstream.shapes import names
from probeid.upstream.shapes.filler import Filler
from probeid.upstream.shapes.leaves import Leaves
from probeid.upstream.shapes.render import Renderer, Variant
from probeid.upstream.shapes.shape import Shape

Format: TypeAlias = Literal["json", "html", "xml", "text"]
Choice: TypeAlias = Variant | int  # A way to fill a successful reply, or the status of an error.

PLAIN, OPEN = Variant(), Variant(is_open=True)
OPEN_LAST_PAGE = Variant(is_open=True, is_last_page=True)
OTHER_SUCCESSES = (Variant(1), Variant(2, items=4), Variant(3, is_sparse=True))
EMPTY = Variant(4, items=0, is_last_page=True)
ERRORS = (404, 401, 500, 429)
RETRIED_ERRORS = {500, 429}  # A client that retries one of these retries both.
PAGES = (Variant(5, is_last_page=True), EMPTY)

_CONTENT_TYPES: dict[Format, str] = {
    "json": JSON_TYPE,
    "html": "text/html; charset=utf-8",
    "xml": "application/xml; charset=utf-8",
    "text": "text/plain; charset=utf-8",
}
_FORMAT_CUES: dict[Format, str] = {
    "json": r"json",
    "xml": r"xml|atom|rss|soap",
    "html": r"html",
    "text": r"\.txt|\.md|csv|text/plain|markdown|diff|patch|\braw\b",
}
_ROBOTS = Reply("User-agent: *\nAllow: /\n", content_type=_CONTENT_TYPES["text"])


class RouteGuess:
    """One route while it is being learned. `request` is the first that it got."""

    def __init__(
        self,
        route: Route,
        request: Request,
        filler: Filler,
        issued: set[str],
        sources: Callable[[], Sequence[str]],
    ) -> None:
        self.route = route
        self.shape = Shape()
        self.formats = _likely_formats(route, request)  # The first is in use.
        self.usual: list[Choice] = [PLAIN]
        self.rare: list[Choice] = []
        self.is_new = True  # It has not been served yet.
        self.is_used = False  # By a call that got no open reply, which may lead anywhere.
        self.is_traced = self.is_cached = self.is_paged = False
        self.is_filled = False  # Not at first: a guessed field could hide that the server needs another kind.
        self._request = request
        self._filler = filler
        self._issued = issued
        self._sources = sources
        self._example: Reply | None = None
        self._made: dict[tuple[Choice, bool], Reply] = {}
        self._made_from: object = None
        if request.graphql and (schema := selection_schema(request.graphql)):
            self.shape.add_schema(schema)

    def start_from(self, known: KnownReply) -> None:
        self.formats.sort(key=lambda format: not re.search(_FORMAT_CUES[format], known.content_type))
        self.shape.add_schema(known.schema or {})
        if known.body is not None and "json" not in known.content_type:
            self._example = Reply(known.body, content_type=known.content_type)
        elif known.body is not None:
            with suppress(ValueError, RecursionError):
                self.shape.add_example(json.loads(known.body))

    def fits(self, known: KnownReply) -> bool:
        request, length = self._request, known.path.count("/")
        tail = "/" + "/".join(request.path.split("/")[-length:])
        return known.method == request.method and matched_parts(known.path, tail) is not None

    def reply(self, choice: Choice, *, hooked: bool = False) -> Reply:
        state = self.shape.snapshot(), tuple(self.formats), self.is_traced, self.is_filled
        if state != self._made_from:
            self._made, self._made_from = {}, state
        if (choice, hooked) not in self._made:
            self._made[choice, hooked] = self._make(choice, hooked)
        return self._made[choice, hooked]

    def _make(self, choice: Choice, hooked: bool) -> Reply:
        if self.route.path == "/robots.txt":
            return _ROBOTS
        host = self._request.host
        number = choice if isinstance(choice, int) else choice.number
        leaves = Leaves(
            f"{self.route.method} {self.route.path} {self.route.operation} {number}", host, self._issued
        )
        if isinstance(choice, int):
            return _error(choice, leaves.text("id", ""))
        if self._example:
            return self._example
        format = self.formats[0]
        if self.route.path == "/*" and not self.is_traced and choice.number % 2:
            format = self.formats[
                1 + choice.number // 2 % 3
            ]  # An address that the caller gives may hold anything.
        if format == "json":
            next_url = f"https://{host}{self._request.path}?cursor={NEXT_PAGE}"
            filler = self._filler if self.is_filled else Filler(self._filler.lists)
            value = Renderer(choice, leaves, next_url, filler, hooked=hooked).value(self.shape)
            return Reply(json.dumps(value, ensure_ascii=False))
        return Reply(self._document(format, choice, leaves), content_type=_CONTENT_TYPES[format])

    def _document(self, format: Format, variant: Variant, leaves: Leaves) -> str:
        def value(name: str, at: int) -> str:
            if names.kind_of(name) in ("integer", "number"):
                return str(leaves.number(name, f"{name} {at}", (None, None), whole=True))
            return leaves.text(name, f"{name} {at}")

        if format == "text":
            return "".join(f"{value('title', at)}\n{value('text', at)}\n\n" for at in range(variant.items))
        return (html_page if format == "html" else xml_document)(self._sources(), value, variant.items)


def _likely_formats(route: Route, request: Request) -> list[Format]:
    accepted = request.headers.get("accept", "").partition(",")[0]
    asked = f"{route.path.rpartition('/')[2]} {route.operation} {accepted} {'html' * (route.path == '/*')}"
    return sorted(_FORMAT_CUES, key=lambda format: not re.search(_FORMAT_CUES[format], asked.lower()))


def _error(status: int, reference: str) -> Reply:
    """In the forms that APIs commonly use, all at once."""
    message = f"{HTTPStatus(status).phrase} (reference {reference})"
    detail = {"code": status, "message": message}
    return Reply(json.dumps({"ok": False, "message": message, "error": detail, "errors": [detail]}), status)
