"""The messages in an HTTP response: a JSON body, or a stream of events."""

from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass

import httpx2

from probeid import limits
from probeid.model.values import Json, JsonObject
from probeid_workers.protocol.framing import Received, check_size, encode, read, read_batch
from probeid_workers.protocol.transport import NoAnswerError

EVENTS = "text/event-stream"


@dataclass
class Resumption:
    """Where a stream of events can be taken up again."""

    event: str = ""
    wait_seconds: float = limits.REMOTE_BACKOFF_SECONDS
    has_ended: bool = False  # As opposed to broken off.


def is_events(response: httpx2.Response) -> bool:
    return response.is_success and response.headers.get("content-type", "").lower().startswith(EVENTS)


async def events_in(response: httpx2.Response) -> AsyncIterator[httpx2.ServerSentEvent]:
    if is_events(response):
        if response.charset_encoding in (None, "utf-8"):
            response.encoding = "utf-8-sig"  # A byte order mark would hide the first field.
        async for event in httpx2.EventSource(response, limits.MESSAGE_BYTES):
            yield event


def message_of(event: httpx2.ServerSentEvent) -> Received | None:
    return read(event.data.encode()) if event.event == "message" else None


async def streamed_messages(response: httpx2.Response, place: Resumption) -> AsyncIterator[Received]:
    """Up to the end of the stream, or to where the connection broke."""
    place.has_ended = False
    with suppress(httpx2.NetworkError, httpx2.RemoteProtocolError):
        async for event in events_in(response):
            place.event = event.id or place.event
            if event.retry is not None:
                place.wait_seconds = min(event.retry, 1000 * limits.RETRY_AFTER_SECONDS) / 1000
            if event.event == "endpoint" and response.request.method == "POST":
                raise NoAnswerError("garbage", "sent an endpoint in place of an answer")
            if found := message_of(event):
                yield found
        place.has_ended = True


async def body_messages(response: httpx2.Response) -> list[Received]:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        check_size(len(body))
    return read_batch(bytes(body))


async def error_in(response: httpx2.Response) -> JsonObject | None:
    """The JSON-RPC error that comes with an error status."""
    with suppress(NoAnswerError):
        match await body_messages(response):
            case [(_, {"error": dict(error)})]:
                return error
    return None


def with_id(answer: JsonObject, number: Json) -> Received:
    answer = {"jsonrpc": "2.0"} | answer | {"id": number}
    return encode(answer), answer
