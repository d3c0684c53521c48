"""Serves a stdio command as Streamable HTTP, since the suite takes only a URL and the proxy has none."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from uuid import uuid4

from mcp.shared.inbound import ERROR_CODE_HTTP_STATUS
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from probeid import limits
from probeid.model.values import Json, JsonObject
from probeid_orchestrator.proxy.routing.messages import meta_of
from probeid_workers.protocol.session import VERSION_KEY
from probeid_workers.protocol.versions import STATELESS_VERSION
from probeid_workers.remote.headers import SESSION

_LISTEN = "subscriptions/listen"
_SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"
_DISCOVERY = {
    "jsonrpc": "2.0",
    "id": "discovery",
    "method": "server/discover",
    "params": {"_meta": {VERSION_KEY: STATELESS_VERSION, "io.modelcontextprotocol/clientCapabilities": {}}},
}
_OPEN_SESSIONS = 3  # Each is a process, and most scenarios leave theirs open.


@dataclass
class _Exchange:
    request: JsonObject
    messages: asyncio.Queue[JsonObject] = field(default_factory=asyncio.Queue)


class _Process:
    """One run of the command, whose messages each go to the request that they belong to."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process
        self._open: dict[Json, _Exchange] = {}
        self._reading = asyncio.create_task(self._read())

    def send(self, message: JsonObject) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps(message).encode() + b"\n")

    async def ask(self, request: JsonObject) -> AsyncIterator[JsonObject]:
        """What comes for the request, up to its answer. To stop early cancels it."""
        exchange = self._open[request["id"]] = _Exchange(request)
        self.send(request)
        try:
            while "method" in (message := await exchange.messages.get()):
                yield message
            yield message
        finally:
            if self._open.pop(request["id"], None):
                params = {"requestId": request["id"]}
                self.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params})

    async def close(self) -> None:
        with suppress(ProcessLookupError):
            self._process.terminate()
        await self._reading
        await self._process.wait()

    async def _read(self) -> None:
        assert self._process.stdout
        async for line in self._process.stdout:
            message = json.loads(line)
            exchange = self._about(message) if "method" in message else self._open.pop(message["id"], None)
            if exchange:
                exchange.messages.put_nowait(message)

    def _about(self, message: JsonObject) -> _Exchange | None:
        """Stdio does not say which call a message is for. Scenarios make one at a time."""
        if _SUBSCRIPTION in meta_of(message):
            return self._open.get(meta_of(message)[_SUBSCRIPTION])
        return next((one for one in reversed(self._open.values()) if one.request["method"] != _LISTEN), None)


class Bridge:
    """Starts the command for each session, and once for all requests that have none."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        self._command = command
        self._env = env
        self._sessions: dict[str | None, _Process] = {}
        self._starting = asyncio.Lock()
        self.app = Starlette(
            routes=[Route("/mcp", self._serve, methods=["POST", "DELETE"])], lifespan=self._life
        )

    @asynccontextmanager
    async def _life(self, _: Starlette) -> AsyncIterator[None]:
        yield
        await asyncio.gather(*(process.close() for process in self._sessions.values()))

    async def _serve(self, request: Request) -> Response:
        if request.url.hostname != "127.0.0.1":
            return Response(status_code=403)
        session = request.headers.get(SESSION)
        if session and session not in self._sessions:
            return Response(status_code=404)
        if request.method == "DELETE":
            if session:
                await self._sessions.pop(session).close()
            return Response()
        message = await request.json()
        if message.get("method") == "initialize" and not meta_of(message):
            session = uuid4().hex
        process = await self._process(session)
        if "method" not in message or "id" not in message:
            process.send(message)
            return Response(status_code=202)
        replies, headers = process.ask(message), {SESSION: session} if session else {}
        first = await anext(replies)
        if session is None and "method" not in first:
            return JSONResponse(first, ERROR_CODE_HTTP_STATUS.get(first.get("error", {}).get("code"), 200))
        return StreamingResponse(_events(first, replies), headers=headers, media_type="text/event-stream")

    async def _process(self, session: str | None) -> _Process:
        async with self._starting:
            if session not in self._sessions:
                for old in list(filter(None, self._sessions))[:-_OPEN_SESSIONS]:
                    await self._sessions.pop(old).close()
                pipe = asyncio.subprocess.PIPE
                started = await asyncio.create_subprocess_exec(
                    *self._command, env=self._env, stdin=pipe, stdout=pipe, limit=limits.MESSAGE_BYTES
                )
                self._sessions[session] = _Process(started)
                if session is None:  # On stdio the first request settles the generation.
                    _ = [reply async for reply in self._sessions[None].ask(_DISCOVERY)]
            return self._sessions[session]


async def _events(first: JsonObject, rest: AsyncIterator[JsonObject]) -> AsyncIterator[str]:
    yield f"data: {json.dumps(first)}\n\n"
    async for message in rest:
        yield f"data: {json.dumps(message)}\n\n"
