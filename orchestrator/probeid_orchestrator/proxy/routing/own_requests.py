"""The requests that a gate's chores take: a live probe, or a listing page by page. No I/O."""

from probeid import limits
from probeid.bank.model import Step
from probeid.errors import CouldNotRunError
from probeid.model.values import Json, JsonObject
from probeid_orchestrator.proxy.decisions.gatekeeper import Chore, Gatekeeper
from probeid_orchestrator.proxy.routing.disguise import ClientStyle, RequestId


class Pages:
    """Gathers a list of tools. It is whole once `add` has left no `cursor`."""

    def __init__(self) -> None:
        self.tools: list[Json] = []
        self.cursor: Json = None
        self._count = self._bytes = 0

    def add(self, page: Json, size: int) -> None:
        """Raises `CouldNotRunError`."""
        tools, cursor = (
            (page.get("tools"), page.get("nextCursor")) if isinstance(page, dict) else (None, None)
        )
        if not isinstance(tools, list) or (cursor and type(cursor) not in (str, int)):
            raise CouldNotRunError("The server did not list its tools.")
        self.tools += tools
        self.cursor = cursor or None
        self._count += 1
        self._bytes += size
        if (
            len(self.tools) > limits.TOOLS_PER_SERVER
            or self._count > limits.LISTING_PAGES
            or self._bytes > limits.EXCHANGE_BYTES
        ):
            raise CouldNotRunError("The server's list of tools has no end.")


class OwnRequest:
    """A chore in progress. There is one at a time, and calls wait for it."""

    def __init__(self, chore: Chore) -> None:
        self.number: RequestId | None = None  # Of our request in flight. A verification makes none.
        self.deadline: float | None = None
        self._chore = chore
        self._pages = Pages()

    def next_request(self, manner: ClientStyle, number: RequestId) -> JsonObject:
        self.number = number
        if isinstance(self._chore, Step):
            return manner.call(number, self._chore.call.tool, self._chore.call.arguments)
        return manner.listing(number, self._pages.cursor)

    def take(self, answer: JsonObject, size: int, gate: Gatekeeper) -> bool:
        """Whether the chore is done, and `gate` has been told. Raises `CouldNotRunError`."""
        result, error = answer.get("result"), answer.get("error")
        if isinstance(self._chore, Step):
            body = result if error is None else error
            gate.probed(self._chore, body if isinstance(body, dict) else {}, rejected=error is not None)
            return True
        self._pages.add(result, size)
        if self._pages.cursor is None:
            gate.listed(self._pages.tools)
        return self._pages.cursor is None
