"""Carries messages over HTTP as they were written, in whichever form of MCP the server speaks."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, aclosing, suppress
from typing import Any, TypeAlias
from uuid import uuid4

import httpx2

from probeid import limits
from probeid.errors import CouldNotRunError, CredentialsError, ProbeIDError
from probeid.model.values import JsonObject
from probeid_workers.protocol.answered import check_alike
from probeid_workers.protocol.envelopes import METHOD_NOT_FOUND, Repaired, id_number, loose_form
from probeid_workers.protocol.framing import Received, encode
from probeid_workers.protocol.transport import NoAnswerError
from probeid_workers.protocol.versions import versions_named
from probeid_workers.remote.bodies import (
    EVENTS,
    Resumption,
    body_messages,
    error_in,
    is_events,
    streamed_messages,
    with_id,
)
from probeid_workers.remote.endpoint import Endpoint
from probeid_workers.remote.headers import SESSION, Headers
from probeid_workers.remote.legacy import LegacyStream

Failure: TypeAlias = NoAnswerError | ProbeIDError
OnMessage: TypeAlias = Callable[[bytes, JsonObject], None]
OnFailure: TypeAlias = Callable[[JsonObject | None, Failure], None]  # With None, the connection has ended.

_NO_SESSION = (400, 404)
_INVALID_REQUEST = -32600
_INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}


class Conversation:
    """An MCP connection over HTTP on one event loop. Its caller sets the time limits."""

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
        self._legacy = LegacyStream(endpoint)
        self._listening: asyncio.Task[None] | None = None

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
            await (response := await self._post(data, message)).aclose()
            may_stream = self._headers.session or response.status_code == httpx2.codes.ACCEPTED
            if message.get("method") == _INITIALIZED["method"] and may_stream and not self._legacy.url:
                self._listening = self._spawn(self._listen(), None)

    async def _ask(self, data: bytes, request: JsonObject) -> None:
        async with self._in_order:  # A request does not overtake the notifications before it.
            pass
        if request["method"] == "initialize":
            self._greeting = data, request
        may_be_legacy = request["method"] == "initialize" and not self._legacy.was_tried
        if answer := await (self._greet if may_be_legacy else self._exchange)(data, request):
            self._on_message(*answer)

    async def _greet(self, data: bytes, request: JsonObject) -> Received | None:
        """A server of HTTP with SSE may do anything with a POST to its stream: fail, stream or hang."""
        tasks: list[asyncio.Task[Any]] = [posted := asyncio.create_task(self._exchange(data, request))]
        try:
            await self._wait(posted, limits.LEGACY_FALLBACK_SECONDS)
            if posted.done() and not self._may_be_legacy(posted):
                return posted.result()
            tasks.append(opened := asyncio.create_task(self._legacy.open()))
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            if not opened.done() and self._may_be_legacy(posted):
                await self._wait(opened, limits.LEGACY_ENDPOINT_SECONDS)
            if not self._legacy.url:
                if opened.done() and posted.done() and self._may_be_legacy(posted):
                    opened.result()  # If this failed too, as for want of credentials, that says more.
                return await posted
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        self._headers.session = None
        self._spawn(self._read_legacy_stream(), None)
        return await self._exchange(data, request)

    def _may_be_legacy(self, posted: asyncio.Task[Received | None]) -> bool:
        if isinstance(error := posted.exception(), ProbeIDError):
            # A gateway may forbid the POST alone. But no one is asked twice to sign in.
            return isinstance(error, CredentialsError) and not self._endpoint.signs_in
        answer = None if error else posted.result()
        if answer is None or "result" in answer[1]:
            return answer is None
        return not versions_named(answer[1])  # Whoever names a version has read the request.

    async def _wait(self, task: asyncio.Task[Any], seconds: float) -> None:
        """A pause for a rate limit or a sign-in does not count."""
        delays = self._endpoint.delays
        deadline = time.monotonic() + seconds - delays.seconds
        while not task.done() and (left := deadline + delays.seconds - time.monotonic()) > 0:
            await asyncio.wait([task], timeout=left)

    async def _exchange(self, data: bytes, request: JsonObject) -> Received | None:
        """The answer, or None if it is to come on the server's own stream."""
        async with AsyncExitStack() as opened:
            response = await opened.enter_async_context(aclosing(await self._post(data, request)))
            session = response.request.headers.get(SESSION)
            if session and (response.status_code == 404 or await self._has_lost_its_session(response)):
                await opened.aclose()
                await self._renew(session)
                response = await opened.enter_async_context(aclosing(await self._post(data, request)))
                if await self._has_lost_its_session(response):
                    raise CouldNotRunError(f"{self._endpoint.origin} keeps losing sessions; try again later.")
            if not response.is_success:
                return with_id({"error": await _error_for(request, response)}, request["id"])
            if self._legacy.url or (response.status_code == httpx2.codes.ACCEPTED and self._is_listening):
                return None
            opened.pop_all()
        return await self._answer(request, response)

    @property
    def _is_listening(self) -> bool:
        return bool(self._listening and not self._listening.done())

    async def _post(self, data: bytes, message: JsonObject) -> httpx2.Response:
        response = await self._endpoint.open(
            "POST", self._headers.of_message(message), data, self._legacy.url
        )
        if response.is_success and not self._legacy.url:
            self._headers.learn_session(message, response.request.headers, response.headers)
        return response

    async def _answer(self, request: JsonObject, response: httpx2.Response) -> Received | None:
        """Takes over the closing of the response."""
        answer = await (self._streamed if is_events(response) else self._from_body)(request, response)
        if answer is None:
            return None
        if answer[1].get("id") != request["id"]:
            data, message = with_id(answer[1], request["id"])
            answer = data, Repaired(message, f"another id: {loose_form(answer[1])}")
        self._headers.learn(request, answer[1])
        return answer

    async def _from_body(self, request: JsonObject, response: httpx2.Response) -> Received:
        async with aclosing(response):
            answer, messages = None, await body_messages(response)
        for data, message in messages:
            is_only_error = len(messages) == 1 and "error" in message  # Its id may never have been read.
            if answer is None and (is_only_error or _answers(message, request)):
                answer = data, message
            elif answer and _answers(message, request):
                check_alike(answer[1], message)
            else:
                self._on_message(data, message)
        if answer is None:
            raise NoAnswerError("garbage", "sent something that is not an MCP answer")
        return answer

    async def _streamed(self, request: JsonObject, response: httpx2.Response) -> Received | None:
        """A server may hang up before its answer, for the client to come back for the rest."""
        place, misnumbered = Resumption(), None
        while True:
            async with AsyncExitStack() as opened:
                await opened.enter_async_context(aclosing(response))
                async for data, message in (messages := streamed_messages(response, place)):
                    if not self._is_taken_for(request, message):
                        self._on_message(data, message)
                        continue
                    if misnumbered:
                        check_alike(misnumbered[1], message)
                    if _answers(message, request):
                        self._spawn(self._read_rest(request, messages, opened.pop_all()), None)
                        return data, message
                    misnumbered = data, message
            if misnumbered:
                return misnumbered
            if not (place.event and is_events(response)):
                if place.has_ended and is_events(response) and self._is_listening:
                    return None  # The TypeScript SDK goes on waiting.
                raise NoAnswerError("crash", "hung up without an answer")
            await asyncio.sleep(place.wait_seconds)
            response = await self._get(place)

    def _is_taken_for(self, request: JsonObject, message: JsonObject) -> bool:
        """The Python SDK takes any answer on a request's stream for its own."""
        is_stray = "method" not in message and repr(message["id"]) not in self._requests
        return is_stray or _answers(message, request)

    async def _read_rest(
        self, request: JsonObject, messages: AsyncIterator[Received], opened: AsyncExitStack
    ) -> None:
        """A client that passed over the first answer on a stream takes the next."""
        with suppress(TimeoutError, httpx2.HTTPError):
            async with opened, asyncio.timeout(limits.SECOND_ANSWER_SECONDS):
                async for data, message in messages:
                    is_second = self._is_taken_for(request, message)
                    self._on_message(*with_id(message, request["id"]) if is_second else (data, message))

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
            return (await error_in(pong) or {}).get("code") != METHOD_NOT_FOUND

    async def _renew(self, expired: str) -> None:
        """Replaces a session that the server has forgotten, as it does when it is restarted."""
        async with self._renewing:
            if self._greeting is None or self._headers.session != expired:
                return
            if not (response := await self._post(*self._greeting)).is_success:
                await response.aclose()
                raise CouldNotRunError(f"{self._endpoint.origin} is gone (HTTP {response.status_code}).")
            await self._answer(self._greeting[1], response)
            await self._notify(encode(_INITIALIZED), _INITIALIZED)

    async def _get(self, place: Resumption) -> httpx2.Response:
        headers = {"accept": EVENTS, **self._headers.of_connection()}
        resumed = {"last-event-id": place.event} if place.event else {}
        return await self._endpoint.open("GET", headers | resumed)

    async def _listen(self) -> None:
        """The stream for what a server says unasked. It is optional, so to lose it is no failure."""
        place, listening = Resumption(), asyncio.current_task()
        with suppress(ProbeIDError):
            while self._listening is listening:
                async with aclosing(await self._get(place)) as response:
                    async for data, message in streamed_messages(response, place):
                        self._on_message(data, message)
                if not (is_events(response) and (self._headers.session or place.event)):
                    return
                await asyncio.sleep(max(place.wait_seconds, limits.REMOTE_BACKOFF_SECONDS))

    async def _read_legacy_stream(self) -> None:
        async for data, message in self._legacy.messages():
            self._on_message(data, message)


def _answers(message: JsonObject, request: JsonObject) -> bool:
    given, number = message.get("id"), id_number(message.get("id"))
    is_same = given in (None, request["id"]) or (number is not None and number == id_number(request["id"]))
    return is_same and "method" not in message


async def _error_for(request: JsonObject, response: httpx2.Response) -> JsonObject:
    """What an error status means. A greeting is rejected, so that a client tries another."""
    status = response.status_code
    if status < 500 and (error := await error_in(response)) is not None:
        return error
    if status < 500 and request["method"] in ("initialize", "server/discover"):
        return {"code": _INVALID_REQUEST if status == 400 else METHOD_NOT_FOUND, "message": f"HTTP {status}"}
    raise NoAnswerError("crash", f"answered with HTTP {status}")


def _as_failure(error: BaseException) -> Failure:
    if isinstance(error, NoAnswerError | ProbeIDError):
        return error
    if isinstance(error, httpx2.SSEError | httpx2.DecodingError):
        return NoAnswerError("garbage", "sent a malformed or oversized HTTP body")
    if isinstance(error, httpx2.TransportError | OSError):
        return NoAnswerError("crash", "hung up without an answer")
    return CouldNotRunError(f"The HTTP client failed: {type(error).__name__}.")
