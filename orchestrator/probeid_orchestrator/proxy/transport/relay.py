"""Serves MCP on our own standard streams, and relays between the client and the live server."""

import os
import sys
import threading
import time
from functools import partial

from probeid import limits
from probeid.errors import CouldNotRunError, ProbeIDError
from probeid.model.launch import Launch
from probeid.model.values import Json, JsonObject
from probeid_orchestrator.proxy.routing.router import Router
from probeid_orchestrator.proxy.state import ProxyState
from probeid_orchestrator.proxy.transport.live import LiveCommand, LiveProcess, LiveRemote
from probeid_orchestrator.proxy.transport.loop import Loop
from probeid_orchestrator.reports.text import printable
from probeid_workers.protocol.transport import NoAnswerError


class Relay:
    """Runs the proxy before `live`: a command, or a remote server's launch with its secrets revealed."""

    def __init__(self, state: ProxyState, live: LiveCommand | Launch) -> None:
        self._state = state
        self._loop = loop = Loop()
        self._router = router = Router(state.decider, self)
        self._agent = loop.writer(sys.stdout.fileno())
        self._verifying: threading.Thread | None = None
        self._warned = False
        self._server_end: str | None = None
        self._wake_at: float | None = None
        links = loop, router, self._server_ended, self._agent
        self._server = LiveRemote(live, *links) if isinstance(live, Launch) else LiveProcess(live, *links)
        loop.read_lines(sys.stdin.fileno(), router.from_agent, router.agent_left, self._server.writer)

    def run(self) -> None:
        """Returns once the client has hung up. Raises `CouldNotRunError` if the server ends first."""
        try:
            self._router.begin()
            while self._server_end is None and (not self._router.agent_has_left or self._router.holds_calls):
                self._step()
            hung_up, deadline = self._router.agent_has_left, time.monotonic() + limits.SHUTDOWN_SECONDS
            while self._has_more_to_deliver() and time.monotonic() < deadline:
                self._step(deadline)
        except NoAnswerError as failure:
            raise CouldNotRunError(f"The client or the server {failure}.") from None
        finally:
            self._close()
        if not hung_up:
            raise CouldNotRunError(f"The server {self._server_end}.")

    def to_agent(self, data: bytes) -> None:
        # Some clients end a line at a carriage return, and would find a second message in this one.
        self._agent.write(data.replace(b"\r", b" ") + b"\n")

    def to_server(self, data: bytes, message: JsonObject) -> None:
        self._server.send(data, message)

    def called(self, tool: str, arguments: Json) -> None:
        self._state.called(tool, arguments)

    def verify(self) -> None:
        self._verifying = threading.Thread(target=self._verify, daemon=True)
        self._verifying.start()

    def _step(self, until: float | None = None) -> None:
        until = until or self._wake_at
        self._loop.run_once(until and max(until - time.monotonic(), 0))
        self._wake_at = self._router.advance(time.monotonic())
        try:
            self._state.flush()
        except CouldNotRunError as error:
            if not self._warned:
                self._warned = True
                _warn(str(error))

    def _has_more_to_deliver(self) -> bool:
        return bool(self._agent.backlog) or (self._server_end is None and self._router.awaits_answers)

    def _verify(self) -> None:
        try:
            self._loop.post(partial(self._router.verified, self._state.verifier.verdicts()))
        except Exception as error:
            internal = f"Internal error: {type(error).__name__}."
            cause = str(error) if isinstance(error, ProbeIDError) else internal
            self._loop.post(partial(self._verification_failed, cause))

    def _verification_failed(self, cause: str) -> None:
        _warn(cause)
        self._router.check_failed(cause)

    def _server_ended(self, how: str) -> None:
        self._server_end = how
        self._router.server_left()

    def _close(self) -> None:
        self._state.verifier.stop()
        os.set_blocking(self._agent.stream, True)  # On a terminal the shell shares it.
        self._server.close()
        if self._verifying:
            self._verifying.join(limits.SHUTDOWN_SECONDS)


def _warn(message: str) -> None:
    print(f"probeid: {printable(message)}", file=sys.stderr)
