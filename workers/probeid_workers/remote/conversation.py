"""Carries messages over HTTP as they were written, in whichever form of MCP the server speaks."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import dataclass
from typing import Any, TypeAlias
from uuid import uuid4

import httpx2

from probeid import limits
from probeid.errors import CouldNotRunError, ProbeIDError
from probeid.model.values import Json, JsonObject
from probeid_workers.protocol.framing import check_size, decode, encode
from probeid_workers.protocol.session import METHOD_NOT_FOUND
from probeid_workers.protocol.transport import NoAnswerError
from probeid_workers.remote.endpoint import Endpoint
from probeid_workers.remote.headers import SESSION, Headers

Failure: TypeAlias = NoAnswerError | ProbeIDError
OnMessage: TypeAlias = Callable[[bytes, JsonObject], None]
OnFailure: TypeAlias = Callable[[JsonObject | None, Failure], None]  # With None, the connection has ended.

_EVENTS = "text/event-stream"
_NO_SESSION = (400, 404)
_INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}


@dataclass
class _Resumption:
    """Where a stream of events can be taken up again."""

    event: str = ""
    wait_seconds: float = limits.REMOTE_BACKOFF_SECONDS


class Conversation:
    """An MCP connection over HTTP on one event loop; each request is answered, fails or is cancelled."""

    def __init__(self, endpoint: Endpoint, on_message: OnMessage, on_failure: OnFailure) -> None:
        self._endpoint = endpoint
        self._on_message = on_message
        self._on_failure = on_failure
        self._headers = Headers()
        self._tasks: set[asyncio.Task[None]] = set()
        self._requests: dict[str, asyncio.Task[None]] = {}
        self._in_order = asyncio.Lock()
        self._renewing = asyncio.Lock()
        self._greeting: tuple[bytes, JsonObject] | None = None
        self._legacy_url: httpx2.URL | None = None

    def send(self, data: bytes, message: JsonObject) -> None:
        if message.get("method") == "notifications/cancelled" and self._headers.stateless:
            # In this generation a request is cancelled by hanging up on it.
            params = message.get("params")
            if isinstance(params, dict) and (task := self._requests.get(repr(params.get("requestId")))):
                task.cancel()
        elif "method" in message and "id" in message:
            key = repr(message["id"])
            self._requests[key] = self._spawn(self._ask(data, message), message)
            self._requests[key].add_done_callback(lambda _: self._requests.pop(key, None))
        else:
            self._spawn(self._notify(data, message), message)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        with suppress(httpx2.HTTPError, OSError, ProbeIDError):
            async with asyncio.timeout(limits.REMOTE_GOODBYE_SECONDS):
                await asyncio.gather(*self._tasks, return_exceptions=True)
                if self._headers.session:
                    await self._endpoint.send_once("DELETE", self._headers.of_connection())
        await self._endpoint.close()

    def _spawn(self, work: Coroutine[Any, Any, None], message: JsonObject | None) -> asyncio.Task[None]:
        def finished(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._on_failure(message, _as_failure(error))

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(finished)
        return task

    async def _notify(self, data: bytes, message: JsonObject) -> None:
        async with self._in_order:
            await (await self._post(data, message)).aclose()
        if message.get("method") == _INITIALIZED["method"] and self._headers.session:
            self._spawn(self._listen(), None)

    async def _ask(self, data: bytes, request: JsonObject) -> None:
        async with self._in_order:  # A request does not overtake the notifications before it.
            pass
        if request["method"] == "initialize":
            self._greeting = data, request
        async with AsyncExitStack() as opened:
            response = await opened.enter_async_context(aclosing(await self._post(data, request)))
            session = response.request.headers.get(SESSION)
            if session and (response.status_code == 404 or await self._has_lost_its_session(response)):
                await self._renew(session)
                response = await opened.enter_async_context(aclosing(await self._post(data, request)))
                if await self._has_lost_its_session(response):
                    raise CouldNotRunError(f"{self._endpoint.origin} keeps losing sessions; try again later.")
            if not response.is_success:
                await self._handle_error_status(data, request, response)
            elif self._legacy_url is None:
                self._on_message(*await self._answer(request, response))

    async def _post(self, data: bytes, message: JsonObject) -> httpx2.Response:
        return await self._endpoint.open("POST", self._headers.of_message(message), data, self._legacy_url)

    async def _answer(self, request: JsonObject, response: httpx2.Response) -> tuple[bytes, JsonObject]:
        if request["method"] == "initialize":
            self._headers.session = response.headers.get(SESSION)
        found = await (self._streamed(request, response) if _is_events(response) else _body(response))
        if found is None or "method" in found[1]:
            raise NoAnswerError("garbage", "sent something that is not an MCP answer")
        data, answer = found
        if answer.get("id") is None:
            data, answer = _with_id(answer, request["id"])
        self._headers.learn(request, answer)
        return data, answer

    async def _streamed(self, request: JsonObject, response: httpx2.Response) -> tuple[bytes, JsonObject]:
        """A server may hang up before its answer, for the client to come back for the rest."""
        place = _Resumption()
        while True:
            async with aclosing(response):
                with suppress(httpx2.NetworkError, httpx2.RemoteProtocolError):
                    async for data, message in _messages(response, place):
                        if "method" not in message and str(message.get("id")) in (str(request["id"]), "None"):
                            return data, message
                        self._on_message(data, message)
            if not (place.event and _is_events(response)):
                raise NoAnswerError("crash", "hung up without an answer")
            await asyncio.sleep(place.wait_seconds)
            response = await self._get(place)

    async def _handle_error_status(self, data: bytes, request: JsonObject, response: httpx2.Response) -> None:
        status, found = response.status_code, None
        if status < 500:
            with suppress(NoAnswerError):
                found = await _body(response)
        greets = request["method"] in ("initialize", "server/discover") and status < 500
        if found and isinstance(found[1].get("error"), dict):
            self._on_message(*_with_id(found[1], request["id"]))
        elif request["method"] == "initialize" and greets and await self._open_legacy_stream():
            await self._ask(data, request)
        elif greets:  # As a rejection, which makes a client try the other generation.
            error = {"code": METHOD_NOT_FOUND, "message": f"HTTP {status}"}
            self._on_message(*_with_id({"jsonrpc": "2.0", "error": error}, request["id"]))
        else:
            raise NoAnswerError("crash", f"answered with HTTP {status}")

    async def _has_lost_its_session(self, response: httpx2.Response) -> bool:
        """Many servers say so with a 400, as for a bad request. If a ping gets one too, it is the session."""
        session = response.request.headers.get(SESSION)
        if not session or response.status_code not in _NO_SESSION:
            return False
        ping = {"jsonrpc": "2.0", "id": str(uuid4()), "method": "ping"}
        headers = self._headers.of_message(ping) | {SESSION: session}
        async with aclosing(await self._endpoint.open("POST", headers, encode(ping))) as pong:
            if pong.status_code not in _NO_SESSION:
                return False
            with suppress(NoAnswerError):
                match await _body(pong):
                    case (_, {"error": {"code": code}}):
                        return bool(code != METHOD_NOT_FOUND)
        return True

    async def _renew(self, expired: str) -> None:
        """Replaces a session that the server has forgotten, as it does when it is restarted."""
        async with self._renewing:
            if self._greeting is None or self._headers.session != expired:
                return
            async with aclosing(await self._post(*self._greeting)) as response:
                if not response.is_success:
                    raise CouldNotRunError(f"{self._endpoint.origin} is gone (HTTP {response.status_code}).")
                await self._answer(self._greeting[1], response)
            await self._notify(encode(_INITIALIZED), _INITIALIZED)

    async def _get(self, place: _Resumption) -> httpx2.Response:
        headers = {"accept": _EVENTS, **self._headers.of_connection()}
        resumed = {"last-event-id": place.event} if place.event else {}
        return await self._endpoint.open("GET", headers | resumed)

    async def _listen(self) -> None:
        """The stream for what a server says unasked. It is optional, so to lose it is no failure."""
        place, session = _Resumption(), self._headers.session
        with suppress(ProbeIDError):
            while self._headers.session == session:
                async with aclosing(await self._get(place)) as response:
                    if not _is_events(response):
                        return
                    with suppress(httpx2.NetworkError, httpx2.RemoteProtocolError):
                        async for data, message in _messages(response, place):
                            self._on_message(data, message)
                await asyncio.sleep(max(place.wait_seconds, limits.REMOTE_BACKOFF_SECONDS))

    async def _open_legacy_stream(self) -> bool:
        """HTTP with SSE: the first event says where to post, and all answers follow on the same stream."""
        if self._legacy_url is not None:
            return False
        response = await self._get(_Resumption())
        events = aiter(httpx2.EventSource(response, limits.MESSAGE_BYTES))
        first = await anext(events, None) if _is_events(response) else None
        if first is None or first.event != "endpoint":
            await response.aclose()
            return False
        self._legacy_url = self._endpoint.within_origin(response.url, first.data)
        self._spawn(self._read_legacy_stream(events), None)
        return True

    async def _read_legacy_stream(self, events: AsyncIterator[httpx2.ServerSentEvent]) -> None:
        async for event in events:
            if found := _message_in(event):
                self._on_message(*found)
        raise NoAnswerError("crash", "closed its stream")


def _is_events(response: httpx2.Response) -> bool:
    return response.is_success and response.headers.get("content-type", "").lower().startswith(_EVENTS)


async def _messages(response: httpx2.Response, place: _Resumption) -> AsyncIterator[tuple[bytes, JsonObject]]:
    if _is_events(response):
        async for event in httpx2.EventSource(response, limits.MESSAGE_BYTES):
            place.event = event.id or place.event
            if event.retry is not None:
                place.wait_seconds = min(event.retry, 1000 * limits.RETRY_AFTER_SECONDS) / 1000
            if found := _message_in(event):
                yield found


def _message_in(event: httpx2.ServerSentEvent) -> tuple[bytes, JsonObject] | None:
    data = event.data.encode()
    message = decode(data) if event.event == "message" else None
    return None if message is None else (data, message)


async def _body(response: httpx2.Response) -> tuple[bytes, JsonObject] | None:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        check_size(len(body))
    message = decode(data := bytes(body))
    return None if message is None else (data, message)


def _with_id(answer: JsonObject, number: Json) -> tuple[bytes, JsonObject]:
    """An error that a server sends before it has read the id still answers that request."""
    answer = answer | {"id": number}
    return encode(answer), answer


def _as_failure(error: BaseException) -> Failure:
    if isinstance(error, NoAnswerError | ProbeIDError):
        return error
    if isinstance(error, httpx2.SSEError | httpx2.DecodingError):
        return NoAnswerError("garbage", "sent a malformed or oversized HTTP body")
    if isinstance(error, httpx2.TransportError | OSError):
        return NoAnswerError("crash", "hung up without an answer")
    return CouldNotRunError(f"The HTTP client failed: {type(error).__name__}.")
