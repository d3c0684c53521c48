"""Serves MCP on our own standard streams, with a checkpoint between the client and the live server."""

import os
import sys
import threading
import time
from functools import partial

from probeid import limits
from probeid.errors import CouldNotRunError, ProbeIDError
from probeid.model.launch import Launch
from probeid.model.values import Json, JsonObject
from probeid_orchestrator.proxy.checkpoint import Checkpoint
from probeid_orchestrator.proxy.routing.router import Router
from probeid_orchestrator.proxy.transport.live import LiveCommand
from probeid_orchestrator.proxy.transport.loop import Loop
from probeid_orchestrator.proxy.transport.upstream import ProcessUpstream, RemoteUpstream
from probeid_orchestrator.reports.text import printable
from probeid_workers.protocol.transport import NoAnswerError


class Relay:
    """`live` is a command, or the launch of a remote server with its secrets revealed."""

    def __init__(self, checkpoint: Checkpoint, live: LiveCommand | Launch) -> None:
        self._checkpoint = checkpoint
        self._loop = loop = Loop()
        self._board = board = Router(checkpoint.gate, self)
        self._agent = loop.outlet(sys.stdout.fileno())
        self._verifying: threading.Thread | None = None
        self._complained = False
        self._server_fate: str | None = None
        self._wake_at: float | None = None
        self._server: ProcessUpstream | RemoteUpstream
        if isinstance(live, Launch):
            self._server = RemoteUpstream(live, loop, board, self._server_ended, self._agent)
        else:
            self._server = ProcessUpstream(live, loop, board, self._server_ended, self._agent)
        loop.read_lines(sys.stdin.fileno(), board.from_agent, board.agent_left, self._server.outlet)

    def run(self) -> None:
        """Returns once the client has hung up. Raises `CouldNotRunError` if the server ends first."""
        try:
            self._board.begin()
            while self._server_fate is None and (not self._board.agent_has_left or self._board.holds_calls):
                self._turn()
            hung_up, deadline = self._board.agent_has_left, time.monotonic() + limits.SHUTDOWN_SECONDS
            while self._has_more_to_deliver() and time.monotonic() < deadline:
                self._turn(deadline)
        except NoAnswerError as failure:
            raise CouldNotRunError(f"The client or the server {failure}.") from None
        finally:
            self._close()
        if not hung_up:
            raise CouldNotRunError(f"The server {self._server_fate}.")

    def to_agent(self, data: bytes) -> None:
        # Some clients end a line at a carriage return, and would find a second message in this one.
        self._agent.write(data.replace(b"\r", b" ") + b"\n")

    def to_server(self, data: bytes, message: JsonObject) -> None:
        self._server.send(data, message)

    def called(self, tool: str, arguments: Json) -> None:
        self._checkpoint.called(tool, arguments)

    def verify(self) -> None:
        self._verifying = threading.Thread(target=self._verify, daemon=True)
        self._verifying.start()

    def _turn(self, until: float | None = None) -> None:
        until = until or self._wake_at
        self._loop.turn(until and max(until - time.monotonic(), 0))
        self._wake_at = self._board.advance(time.monotonic())
        try:
            self._checkpoint.write_down()
        except CouldNotRunError as error:
            if not self._complained:
                self._complained = True
                _tell(str(error))

    def _has_more_to_deliver(self) -> bool:
        return bool(self._agent.backlog) or (self._server_fate is None and self._board.awaits_answers)

    def _verify(self) -> None:
        try:
            self._loop.post(partial(self._board.verified, self._checkpoint.verifier.verdicts()))
        except Exception as error:
            cause = (
                str(error) if isinstance(error, ProbeIDError) else f"Internal error: {type(error).__name__}."
            )
            self._loop.post(partial(self._verification_failed, cause))

    def _verification_failed(self, cause: str) -> None:
        _tell(cause)
        self._board.chore_failed(cause)

    def _server_ended(self, fate: str) -> None:
        self._server_fate = fate

    def _close(self) -> None:
        self._checkpoint.verifier.stop()
        os.set_blocking(self._agent.stream, True)  # On a terminal the shell shares it.
        self._server.close()
        if self._verifying:
            self._verifying.join(limits.SHUTDOWN_SECONDS)


def _tell(message: str) -> None:
    print(f"probeid: {printable(message)}", file=sys.stderr)
