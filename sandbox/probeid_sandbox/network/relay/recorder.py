"""Our end of the relay."""

import io
import json
import socket
import threading
import zipfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib.resources import files
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, BinaryIO

from probeid_sandbox.interface import SandboxError, Spec
from probeid_sandbox.limits import CONNECTION_IDLE_SECONDS, ENGINE_REPLY_SECONDS
from probeid_sandbox.network.event_log import Event
from probeid_sandbox.network.recorder import BaseRecorder
from probeid_sandbox.network.relay.channel import Channel, Message

if TYPE_CHECKING:
    from probeid_sandbox.network.authority import CertificateAuthority

StartAgent = Callable[[str, int], None]  # Is given the agent's argument, and its standard input and output.

_AGENT_MODULES = (
    *("bpf", "limits", "network/listener", "network/names", "network/packets", "network/routes"),
    *("network/polling", "network/relay/agent", "network/relay/channel"),
)


def agent_archive() -> bytes:
    """The agent as a zip file that Python runs."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("__main__.py", "from probeid_sandbox.network.relay.agent import main\nmain()\n")
        for package in ("", "network/", "network/relay/"):
            zipped.writestr(f"probeid_sandbox/{package}__init__.py", "")
        for name in _AGENT_MODULES:
            zipped.writestr(
                f"probeid_sandbox/{name}.py", (files("probeid_sandbox") / f"{name}.py").read_bytes()
            )
    return archive.getvalue()


class RelayedRecorder(BaseRecorder):
    """Records DNS, TCP, UDP and HTTP traffic through an agent that runs in the sandbox's namespace."""

    def __init__(
        self, start_agent: StartAgent, authority: "CertificateAuthority", spec: Spec, cleanup: ExitStack
    ) -> None:
        super().__init__(authority, spec)
        self._connections: dict[int, socket.socket] = {}
        self._flushed: SimpleQueue[bool] = SimpleQueue()  # False once the agent has ended.
        self._is_working = True
        ours, theirs = socket.socketpair()
        cleanup.enter_context(ours)
        with theirs:
            start_agent(json.dumps([str(self._addresses), sorted(self._endpoints)]), theirs.fileno())
        reader = ours.makefile("rb")
        self._channel = Channel(reader, ours.sendall)
        threading.Thread(target=self._run, args=(reader,), name="network", daemon=True).start()
        self.take()  # The agent answers once it listens.

    def take(self) -> tuple[Event, ...]:
        """What was attempted since this was last asked. A request that is under way is waited for."""
        self._channel.send(Message.FLUSH)
        try:
            self._is_working = self._is_working and self._flushed.get(timeout=ENGINE_REPLY_SECONDS)
        except Empty:
            self._is_working = False
        if not self._is_working:  # No events must never pass for no attempts.
            raise SandboxError("The container that records the network has stopped. Run `probeid doctor`.")
        return self._log.take()

    def _run(self, reader: BinaryIO) -> None:
        with reader, suppress(OSError, ValueError):  # The agent is gone, or what came is not from it.
            for kind, number, data in self._channel.receive():
                if kind is Message.FLUSH:
                    self._flushed.put(True)
                elif kind is Message.CONTACT:
                    self.add_contact(*json.loads(data))
                elif kind is Message.OPEN:
                    self._open(number, *json.loads(data))
                else:
                    self._pass_on(number, data)
        self._flushed.put(False)
        for number in list(self._connections):
            self._pass_on(number, b"")

    def _open(self, number: int, host: str, port: int) -> None:
        """TLS needs a real socket, so each connection gets a local pair."""
        relayed, served = socket.socketpair()
        served.settimeout(CONNECTION_IDLE_SECONDS)
        self._connections[number] = relayed
        threading.Thread(target=self.serve, args=(served, host, port), daemon=True).start()
        threading.Thread(target=self._reply, args=(number, relayed.dup()), daemon=True).start()

    def _reply(self, number: int, relayed: socket.socket) -> None:
        with relayed:
            self._channel.forward(number, relayed)

    def _pass_on(self, number: int, data: bytes) -> None:
        with suppress(OSError):  # It has had its reply already.
            if data:
                self._connections[number].sendall(data)
            else:
                with self._connections.pop(number) as relayed:
                    relayed.shutdown(socket.SHUT_WR)
