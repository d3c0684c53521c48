"""Picks the stored reply for a request.

The choice follows from the request alone, as a real API's does. So a server that keeps a reply, or asks for
it again, answers as one that asks once.
"""

import threading
import zlib
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from typing import NamedTuple
from urllib.parse import unquote

from probeid import limits
from probeid.model.upstream import CACHED, REPLY, UNMATCHED, Reply, Route
from probeid.model.values import JsonObject, leaves
from probeid.upstream.requests import NEXT_PAGE, Request, argument_texts, matched_parts

NO_REPLY = Reply("{}")  # A success, since clients retry failures.
GONE = Reply('{"message": "Gone"}', 410)  # Ends a loop that would poll or page for ever.
_ONE_RARE_IN = 6


class Served(NamedTuple):
    """A reply, and what is to be recorded of it with the request."""

    reply: Reply
    marks: JsonObject


class RouteTable:
    """Finds the route of a request."""

    def __init__(self, routes: list[Route], replies: list[Reply]) -> None:
        self.routes = routes
        self.replies = replies

    def find(self, request: Request) -> int | None:
        return next((at for at, route in enumerate(self.routes) if matches(route, request)), None)

    def route_for(self, request: Request, arguments: JsonObject) -> int | None:
        """`arguments` are for a table that adds the routes it lacks."""
        return self.find(request)


class Responder(ABC):
    """Answers the requests of one server, on the recorder's threads, and follows its paging within a call."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._arguments: JsonObject = {}
        self._counts: Counter[tuple[int, int]] = Counter()
        self._pages: dict[tuple[int, int], list[int]] = defaultdict(list)

    def begin(self, arguments: JsonObject) -> None:
        """A call with these arguments is about to be made."""
        with self._lock:
            self._arguments = arguments
            self._counts.clear()
            self._pages.clear()

    def respond(self, request: Request) -> Served:
        with self._lock:
            return self._serve(request)

    @abstractmethod
    def _serve(self, request: Request) -> Served: ...

    def _page(self, route: int, request: Request) -> int | None:
        """Which page of its list the request asks for, from 0. None once it has asked too often."""
        key, page = (route, hash(request.unpaged)), hash(request.page)
        self._counts[key] += 1
        if self._counts[key] > limits.UPSTREAM_REPEATS:
            return None
        if page not in self._pages[key]:
            self._pages[key].append(page)
        return max(self._pages[key].index(page), NEXT_PAGE in request.page)


class StoredResponder(Responder):
    """Serves the replies of a table."""

    def __init__(self, table: RouteTable) -> None:
        super().__init__()
        self._table = table

    def _serve(self, request: Request) -> Served:
        at = self._table.route_for(request, self._arguments)
        if at is None:
            return Served(NO_REPLY, {REPLY: UNMATCHED})
        route = self._table.routes[at]
        marks = {CACHED: at} if route.cached and self._is_expected_host(route, request.host) else {}
        page = self._page(at, request)
        if page is None:
            return Served(GONE, marks)
        if page and route.pages:
            chosen = route.pages[min(page, len(route.pages)) - 1]
        else:
            chosen = _choose(route, request, request.arguments_in(argument_texts(self._arguments)))
        return Served(self._table.replies[chosen], marks | {REPLY: chosen})

    def _is_expected_host(self, route: Route, host: str) -> bool:
        """A cached request may go uncompared, so it must not go to a host of the server's own choosing."""
        return route.host != "*" or any(host in str(value).lower() for _, value in leaves(self._arguments))


def matches(route: Route, request: Request) -> bool:
    return (
        route.method == request.method
        and route.host in ("*", request.host)
        and route.operation == request.operation
        and matched_parts(route.path, request.path) is not None
    )


def _choose(route: Route, request: Request, carried: list[str]) -> int:
    """Only an argument leads to a rare reply, so a tool that has none still gets to succeed."""
    # Runtimes differ in which characters of a path they escape.
    key = [*carried, *map(unquote, matched_parts(route.path, request.path) or ())]
    if not key:
        return route.usual[0]
    turn, number = divmod(zlib.crc32(repr(key).encode()), _ONE_RARE_IN)
    choices = route.rare if carried and route.rare and not number else route.usual
    return choices[turn % len(choices)]
