"""Serves the current guesses, and grows them from what the server does with them."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice

from msgspec.structs import replace

from probeid import limits
from probeid.model.upstream import KnownReply, Route
from probeid.model.values import JsonObject
from probeid.upstream.learning.guess import OPEN, OPEN_LAST_PAGE, PAGES, PLAIN, Choice, RouteGuess
from probeid.upstream.learning.templates import specificity, template_of
from probeid.upstream.requests import Request
from probeid.upstream.serving import GONE, NO_REPLY, Responder, Served, matches
from probeid.upstream.shapes.errors import complaints_in, mend, zod_complaints
from probeid.upstream.shapes.filler import field_names, filler_for
from probeid.upstream.shapes.reads import Read, apply_reads, marked, parse_reads, settle_rejected


class GuessingResponder(Responder):
    """Has a guess for every route that the server has asked for. `sources` gives the server's own code."""

    def __init__(self, known: Sequence[KnownReply], sources: Callable[[], Sequence[str]]) -> None:
        super().__init__()
        self.guesses: list[RouteGuess] = []
        self.issued = {"1"}  # What a hook's stand-in for an unknown value reads as.
        self.is_hooked = False
        self.served: list[RouteGuess] = []  # In this run, one for each request.
        self.repeats = 0  # Requests of this run that were just like an earlier one: retries and polls.
        self._known = known
        self._sources = sources
        self._definitions: Mapping[str, JsonObject] = {}
        self._field_names: list[str] = []
        self._tool = ""
        self._is_open = False
        self._choices: Mapping[RouteGuess, Choice] = {}
        self._reads: list[Read] = []
        self._asked: set[tuple[int, str, str]] = set()

    def set_tools(self, definitions: Mapping[str, JsonObject]) -> None:
        self._definitions, self._field_names = definitions, field_names(definitions, self._sources())

    def prepare(self, tool: str, choices: Mapping[RouteGuess, Choice], *, is_open: bool = False) -> None:
        """Begins a run. The routes that `choices` leaves out get their plain reply, or their open one."""
        with self._lock:
            self._tool, self._choices, self._is_open = tool, choices, is_open
            self.served, self._reads, self._asked, self.repeats = [], [], set(), 0

    def add_report(self, report: bytes) -> None:
        self.is_hooked = True
        # The server can write a report itself.
        known = (read for read in parse_reads(report) if 0 <= read.route < len(self.guesses))
        self._reads += islice(known, limits.REPLY_READS - len(self._reads))

    def learn(self, error: str) -> bool:
        """Ends a run, and says whether any guess has changed. `error` is the text of a failure."""
        with self._lock:
            read = [self.guesses[at] for at in {each.route for each in self._reads}]
            touched = list(dict.fromkeys([*read, *self.served]))
            before = [guess.shape.snapshot() for guess in touched]
            for guess in read:
                guess.is_traced = True
                guess.formats.sort(key=lambda format: format != "json")
                apply_reads(guess.shape, [each for each in self._reads if self.guesses[each.route] is guess])
            last = next((each for each in reversed(self._reads) if each.use == "read"), None)
            if last and last.path:
                settle_rejected(self.guesses[last.route].shape, last.path, error)
            for route, path, use, issue in self._reads:
                if use == "issue" and isinstance(issue, dict):
                    for complaint in zod_complaints(issue if path is None else issue | {"path": path}):
                        mend([self.guesses[route].shape], complaint)
            served = list(dict.fromkeys(self.served))
            was_new = any(guess.is_new for guess in served)
            # An error that a stand-in or an error reply has led to says nothing of the real shape.
            is_plain = not (self._is_open or self._choices or was_new)
            if served and is_plain and before == [guess.shape.snapshot() for guess in touched]:
                shapes = [guess.shape for guess in served]
                for complaint in list(complaints_in(error, shapes, traced=served[-1].is_traced)):
                    mend(shapes, complaint)
            for guess in served:
                guess.is_used |= not (self._is_open or was_new)
                guess.is_new = False
            return was_new or before != [guess.shape.snapshot() for guess in touched]

    def new_guess(self, request: Request, arguments: JsonObject) -> RouteGuess:
        host, path = template_of(request, arguments, self.issued)
        route = Route(request.method, host, path, request.operation)
        filler = filler_for(self._definitions.get(self._tool, {}), path, self._field_names)
        guess = RouteGuess(route, request, filler, self.issued, self._sources)
        fitting = [known for known in self._known if guess.fits(known)]
        if fitting:
            guess.start_from(max(fitting, key=lambda k: (k.host == request.host, specificity("", k.path))))
        return guess

    def _serve(self, request: Request) -> Served:
        guess = self._guess_for(request)
        if guess is None:
            return Served(NO_REPLY, {})
        self.served.append(guess)
        at = self.guesses.index(guess)
        asked = at, request.unpaged, request.page
        is_repeat = asked in self._asked
        self._asked.add(asked)
        self.repeats += is_repeat
        page = self._page(at, request)
        if page is None:
            return Served(GONE, {})
        choice = self._choices.get(guess, PLAIN)
        if is_repeat and isinstance(choice, int):  # One retry tells enough, and the next would wait longer.
            choice = PLAIN
        guess.is_paged |= page > 0
        if self.is_hooked and (guess.is_new or (self._is_open and guess.is_traced)) and page < len(PAGES):
            choice = OPEN_LAST_PAGE if page else OPEN  # A server may join its pages before it reads an item.
        elif page:
            choice = PAGES[min(page, len(PAGES)) - 1]
        reply = guess.reply(choice, hooked=guess.is_traced)
        if reply.status == 200 and reply.body.startswith(("{", "[")):
            reply = replace(reply, body=marked(reply.body, at))
        return Served(reply, {})

    def _guess_for(self, request: Request) -> RouteGuess | None:
        wanted = specificity(*template_of(request, self._arguments, self.issued))
        fitting = [guess for guess in self.guesses if matches(guess.route, request)]
        best = max(fitting, key=lambda guess: specificity(guess.route.host, guess.route.path), default=None)
        is_too_wide = best is None or specificity(best.route.host, best.route.path) < wanted
        if is_too_wide and len(self.guesses) < limits.UPSTREAM_ROUTES:
            self.guesses.append(best := self.new_guess(request, self._arguments))
        return best
