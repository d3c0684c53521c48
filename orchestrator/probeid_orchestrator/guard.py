"""The proxy's gate, around an `mcp` client that is already connected. See docs/proxy.md."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any, Unpack

from mcp import Client, StdioServerParameters
from mcp_types import CallToolResult, Request, Tool
from pydantic import RootModel

from probeid import limits
from probeid.bank.model import Step
from probeid.errors import CouldNotRunError, ProbeIDError, UsageError
from probeid.model.values import Json, JsonObject
from probeid_orchestrator import api
from probeid_orchestrator.events import ignore
from probeid_orchestrator.proxy.checkpoint import Checkpoint
from probeid_orchestrator.proxy.decisions.gatekeeper import Chore, Ticket
from probeid_orchestrator.proxy.decisions.policy import CallDecision, Policy, Verdicts
from probeid_orchestrator.proxy.routing.own_requests import Pages

__all__ = ["Guard", "Policy", "guard"]

_AsSent = RootModel[JsonObject]


@asynccontextmanager
async def guard(
    client: Client,
    name: str,
    server: api.Server | None = None,
    *,
    policy: Policy | None = None,
    log: str | Path | None = None,
    learn: str | Path | None = None,
    **settings: Unpack[api.CheckSettings],
) -> AsyncIterator["Guard"]:
    """`server` says how to start or reach what `client` talks to. By default it is read off the client."""
    stored, subject, store, options = await asyncio.to_thread(
        api.prepare_check, name, server or _server_of(client), settings
    )
    files = (Path(path) if path else None for path in (log, learn))
    with closing(Checkpoint(stored, subject, store, options, policy or Policy(), *files)) as checkpoint:
        broker, listener = settings.get("broker"), settings.get("on_event", ignore)
        yield Guard(client, checkpoint, partial(checkpoint.verifier.verdicts, broker, listener))


class Guard:
    """Use it in place of the client for tools and instructions, and the client itself for all else."""

    def __init__(self, client: Client, checkpoint: Checkpoint, verdicts: Callable[[], Verdicts]) -> None:
        self._verdicts = verdicts
        self._client = client
        self._checkpoint = checkpoint
        self._gate = checkpoint.gate
        self._deciding = asyncio.Lock()

    @property
    def instructions(self) -> str | None:
        shown: str | None = self._gate.screen_instructions(self._client.instructions)
        self._write_down()
        return shown

    async def list_tools(self) -> list[Tool]:
        """All pages, with changed tools as they were admitted and unknown ones left out."""
        tools = self._gate.screen_tools(await self._listing())
        self._write_down()
        return [Tool.model_validate(tool) for tool in tools]

    async def call_tool(
        self, name: str, arguments: dict[str, Any] | None = None, **options: Any
    ) -> CallToolResult:
        """Takes what `Client.call_tool` does. A call that is blocked gives a result with `is_error`."""
        try:
            if not (ruling := await self._rule(Ticket(name))).allowed:
                return CallToolResult.model_validate(ruling.tool_error())
            self._checkpoint.called(name, arguments)
            result = await self._client.call_tool(name, arguments, **options)
            if not (ruling := self._gate.answered(name)).allowed:
                return CallToolResult.model_validate(ruling.tool_error(after_the_call=True))
            return result
        finally:
            self._write_down()

    def tools_changed(self) -> None:
        """Call this from your `message_handler` on `notifications/tools/list_changed`."""
        self._gate.list_changed()

    async def _rule(self, ticket: Ticket) -> CallDecision:
        async with self._deciding:
            while not isinstance(step := self._gate.next_step(ticket, monotonic()), CallDecision):
                try:
                    await self._do(step)
                except asyncio.CancelledError:
                    self._gate.list_changed()  # A listing that was begun has not been seen.
                    raise
                except Exception as error:
                    cause = str(error) if isinstance(error, ProbeIDError) else type(error).__name__
                    return self._gate.failed([ticket], cause)[0]
            return step

    async def _do(self, chore: Chore) -> None:
        if isinstance(chore, Step):
            # The SDK reports a 429 or an outage as it does a server's error, so neither counts as drift.
            call = {"name": chore.call.tool, "arguments": chore.call.arguments}
            self._gate.probed(chore, await self._request("tools/call", call), rejected=False)
        elif chore == "list":
            self._gate.listed(await self._listing())
        else:
            self._gate.verified(await asyncio.to_thread(self._verdicts))

    async def _listing(self) -> Sequence[Json]:
        pages = Pages()
        while True:
            page = await self._request("tools/list", {"cursor": pages.cursor} if pages.cursor else {})
            text = str(page)
            if "x-mcp-header" in text:  # The SDK sends those headers only for tools that it has listed.
                await self._client.list_tools(cursor=pages.cursor, cache_mode="refresh")
            pages.add(page, len(text))
            if pages.cursor is None:
                return pages.tools

    async def _request(self, method: str, params: JsonObject) -> JsonObject:
        """The SDK's typed methods would drop the fields that it does not know, and answer from a cache."""
        request = Request[JsonObject, str](method=method, params=params)
        return (await self._client.session.send_request(request, _AsSent, limits.LIVE_PROBE_SECONDS)).root

    def _write_down(self) -> None:
        with suppress(CouldNotRunError):  # The gate has then closed, and the next call is told.
            self._checkpoint.write_down()


def _server_of(client: Client) -> api.Server:
    place = client.server
    if isinstance(place, StdioServerParameters) and place.cwd is None:
        return api.Server([place.command, *place.args], env=place.env or {})
    if isinstance(place, str):
        return api.Server(url=place)
    raise UsageError("Give `server`: this client does not say how its server is started.")
