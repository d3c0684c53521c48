"""Turns the guesses into the replies of a bank."""

import threading
from difflib import SequenceMatcher

from msgspec.structs import replace

from probeid import limits
from probeid.model.launch import Target, Throttle
from probeid.model.upstream import Reply, Route, Upstream
from probeid.model.values import JsonObject
from probeid.upstream.learning.guess import PAGES, RouteGuess
from probeid.upstream.learning.responder import GuessingResponder
from probeid.upstream.learning.templates import specificity
from probeid.upstream.requests import Request
from probeid.upstream.serving import RouteTable


class GrowingTable(RouteTable):
    """The learned routes, for exploration. One that it lacks is added last, so no earlier reply changes."""

    def __init__(
        self,
        responder: GuessingResponder,
        throttle: Throttle,
        *,
        hides_extra_ca: bool,
        kept: Upstream | None = None,
    ) -> None:
        """The routes and replies of `kept` come first, so that entries which name them still hold."""
        super().__init__(list(kept.routes if kept else ()), list(kept.replies if kept else ()))
        self._responder = responder
        self._throttle = throttle
        self._hides_extra_ca = hides_extra_ca
        self._numbers: dict[Reply, int] = {}
        self._lock = threading.Lock()
        used = [guess for guess in responder.guesses if guess.is_used]
        used.sort(key=lambda guess: specificity(guess.route.host, guess.route.path), reverse=True)
        self._learned = list(map(self._stored, used))
        self.routes += self._learned

    def added_to(self, target: Target) -> Target:
        """With the replies, and the pause under which they were learned."""
        upstream = replace(
            target.upstream or Upstream(),
            routes=tuple(self.routes),
            replies=tuple(self.replies),
            hides_extra_ca=self._hides_extra_ca and bool(self._learned),
        )
        return replace(target, upstream=upstream, watch=replace(target.watch, throttle=self._throttle))

    def route_for(self, request: Request, arguments: JsonObject) -> int | None:
        with self._lock:
            if self.find(request) is None and len(self.routes) < limits.UPSTREAM_ROUTES:
                self.routes.append(self._new_route(self._responder.new_guess(request, arguments)))
            return self.find(request)

    def _new_route(self, guess: RouteGuess) -> Route:
        """Most are a learned route that an odd argument has bent, and they take its replies."""
        new = guess.route

        def likeness(route: Route) -> float:
            return SequenceMatcher(None, route.path, new.path).ratio() + (route.operation == new.operation)

        nearest = max(
            (each for each in self._learned if each.method == new.method), key=likeness, default=None
        )
        if nearest is None or guess.shape.kind:
            return self._stored(guess)
        return replace(nearest, host=new.host, path=new.path, operation=new.operation, traced=False)

    def _stored(self, guess: RouteGuess) -> Route:
        usual, rare, pages = (
            tuple(self._number(guess.reply(choice)) for choice in choices)
            for choices in (guess.usual, guess.rare, PAGES if guess.is_paged else ())
        )
        # A hooked server that does not parse the reply to a write has nothing to read in it.
        traced = guess.is_traced or (self._responder.is_hooked and guess.route.method != "GET")
        return replace(
            guess.route, usual=usual, rare=rare, pages=pages, cached=guess.is_cached, traced=traced
        )

    def _number(self, reply: Reply) -> int:
        if reply not in self._numbers:
            self._numbers[reply] = len(self.replies)
            self.replies.append(reply)
        return self._numbers[reply]
