"""The proxy's checks, around an `mcp` client that is already connected. See docs/proxy.md."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any, Unpack

from mcp import Client, MCPError, StdioServerParameters
from mcp_types import INTERNAL_ERROR, CallToolResult, GetPromptResult, ReadResourceResult, Request, Tool
from pydantic import RootModel

from probeid import limits
from probeid.bank.model import Step
from probeid.errors import CouldNotRunError, ProbeIDError, UsageError
from probeid.model.launch import Generation
from probeid.model.values import JsonObject
from probeid_orchestrator import api
from probeid_orchestrator.events import ignore
from probeid_orchestrator.proxy.decisions.decider import DueCheck, WaitingCall
from probeid_orchestrator.proxy.decisions.policy import CallDecision, Policy, Verdicts
from probeid_orchestrator.proxy.state import ProxyState
from probeid_workers.protocol.pages import Pages
from probeid_workers.protocol.tasks import POLL, RunningTask, task_in
from probeid_workers.protocol.transport import NoAnswerError
from probeid_workers.protocol.versions import STATELESS_VERSION

__all__ = ["Guard", "Policy", "guard"]

_AsSent = RootModel[JsonObject]


class _Poll(Request[JsonObject, str]):
    name_param = "taskId"  # Over HTTP, it is repeated in a header.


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
    with closing(ProxyState(stored, subject, store, options, policy or Policy(), *files)) as state:
        broker, listener = settings.get("broker"), settings.get("on_event", ignore)
        yield Guard(client, state, partial(state.verifier.verdicts, broker, listener))


class Guard:
    """Stands in for those of a client's methods that it has; use the client itself for all else."""

    def __init__(self, client: Client, state: ProxyState, verdicts: Callable[[], Verdicts]) -> None:
        self._verdicts = verdicts
        self._client = client
        self._state = state
        self._decider = state.decider
        self._deciding = asyncio.Lock()
        self._generation: Generation = (
            "handshake" if client.protocol_version < STATELESS_VERSION else "stateless"
        )

    @property
    def instructions(self) -> str | None:
        shown: str | None = self._decider.screen_instructions(self._client.instructions)
        self._flush()
        return shown

    async def list_tools(self) -> list[Tool]:
        """All pages, with changed tools as they were admitted and unknown ones left out."""
        tools = self._decider.screen_tools((await self._listing()).items, self._generation)
        self._flush()
        return [Tool.model_validate(tool) for tool in tools]

    async def call_tool(
        self, name: str, arguments: dict[str, Any] | None = None, **options: Any
    ) -> CallToolResult:
        """Takes what `Client.call_tool` does. A call that is blocked gives a result with `is_error`."""
        try:
            if not (decision := await self._decide(WaitingCall(name))).allowed:
                return CallToolResult.model_validate(decision.tool_error())
            self._state.called(name, arguments)
            result = await self._client.call_tool(name, arguments, **options)
            if not (decision := self._decider.answered(name)).allowed:
                return CallToolResult.model_validate(decision.tool_error(after_the_call=True))
            return result
        finally:
            self._flush()

    async def get_prompt(self, name: str, arguments: dict[str, str] | None = None) -> GetPromptResult:
        """Raises `MCPError` if it is blocked."""
        await self._allow("prompts/get", {"name": name})
        return await self._client.get_prompt(name, arguments)

    async def read_resource(self, uri: str) -> ReadResourceResult:
        """Raises `MCPError` if it is blocked."""
        await self._allow("resources/read", {"uri": uri})
        return await self._client.read_resource(uri)

    def tools_changed(self) -> None:
        """Call this from your `message_handler` on `notifications/tools/list_changed`."""
        self._decider.list_changed()

    async def _allow(self, method: str, params: JsonObject) -> None:
        waiting = self._decider.waiting_for(method, params)
        decision = await self._decide(waiting) if waiting else None
        self._flush()
        if decision and not decision.allowed:
            raise MCPError(INTERNAL_ERROR, decision.explained())

    async def _decide(self, waiting: WaitingCall) -> CallDecision:
        async with self._deciding:
            while not isinstance(step := self._decider.next_step(waiting, monotonic()), CallDecision):
                try:
                    await self._do(step)
                except asyncio.CancelledError:
                    self._decider.list_changed()  # A listing that was begun has not been seen.
                    raise
                except Exception as error:
                    cause = str(error) if isinstance(error, ProbeIDError) else type(error).__name__
                    return self._decider.failed([waiting], cause)[0]
            return step

    async def _do(self, check: DueCheck) -> None:
        if isinstance(check, Step):
            answer, rejected = await self._probe(check)
            self._decider.probed(check, answer, self._generation, rejected=rejected)
        elif check == "list":
            self._decider.listed(await self._listing(), self._generation)
        else:
            self._decider.verified(await asyncio.to_thread(self._verdicts))

    async def _probe(self, step: Step) -> tuple[JsonObject, bool]:
        """The SDK raises for a 429 or an outage as for a server's error, so neither counts as drift."""
        result = await self._request("tools/call", {"name": step.call.tool, "arguments": step.call.arguments})
        state = task_in(result) or (result, False)
        async with asyncio.timeout(limits.LIVE_PROBE_SECONDS):
            while isinstance(state, RunningTask):
                await asyncio.sleep(state.wait_seconds)
                state = state.after(await self._request(POLL, state.params))
        return state

    async def _listing(self) -> Pages:
        pages = Pages()
        while not pages.complete:
            text = str(page := await self._request("tools/list", pages.next_params))
            if "x-mcp-header" in text:  # The SDK sends those headers only for tools that it has listed.
                await self._client.list_tools(cursor=pages.next_params.get("cursor"), cache_mode="refresh")
            try:
                pages.add(page, len(text))
            except NoAnswerError as failure:
                raise CouldNotRunError(f"The server {failure}.") from None
        return pages

    async def _request(self, method: str, params: JsonObject) -> JsonObject:
        """The SDK's typed methods would drop the fields that it does not know, and answer from a cache."""
        request = (_Poll if method == POLL else Request[JsonObject, str])(method=method, params=params)
        return (await self._client.session.send_request(request, _AsSent, limits.LIVE_PROBE_SECONDS)).root

    def _flush(self) -> None:
        with suppress(CouldNotRunError):  # Every call is then blocked, and the next one says so.
            self._state.flush()


def _server_of(client: Client) -> api.Server:
    place = client.server
    if isinstance(place, StdioServerParameters) and place.cwd is None:
        return api.Server([place.command, *place.args], env=place.env or {})
    if isinstance(place, str):
        return api.Server(url=place)
    raise UsageError("Give `server`: this client does not say how its server is started.")
