"""HTTP with SSE, from 2024: an event says where to post, and all answers follow on the same stream."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing

import httpx2

from probeid_workers.protocol.framing import Received
from probeid_workers.protocol.transport import NoAnswerError
from probeid_workers.remote.bodies import EVENTS, events_in, message_of
from probeid_workers.remote.endpoint import Endpoint


class LegacyStream:
    """The stream of a server that speaks HTTP with SSE. `url` is where to post, once it is open."""

    _response: httpx2.Response
    _events: AsyncIterator[httpx2.ServerSentEvent]

    def __init__(self, endpoint: Endpoint) -> None:
        self.url: httpx2.URL | None = None
        self.was_tried = False
        self._endpoint = endpoint

    async def open(self) -> bool:
        """Whether the server named an address. One that speaks another form may never say anything."""
        self.was_tried = True
        self._response = await self._endpoint.open("GET", {"accept": EVENTS})
        async with AsyncExitStack() as unless_open:
            await unless_open.enter_async_context(aclosing(self._response))
            self._events = events_in(self._response)
            async for event in self._events:
                if self._took_address(event):
                    unless_open.pop_all()
                    return True
        return False

    async def messages(self) -> AsyncIterator[Received]:
        async for event in self._events:
            if not self._took_address(event) and (found := message_of(event)):
                yield found
        raise NoAnswerError("crash", "closed its stream")

    def _took_address(self, event: httpx2.ServerSentEvent) -> bool:
        if event.event == "endpoint":
            self.url = self._endpoint.within_origin(self._response.url, event.data.strip())
        return event.event == "endpoint"
