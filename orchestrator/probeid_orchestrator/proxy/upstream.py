"""The live server's end of the relay: a process, or a URL."""

import subprocess
from collections.abc import Callable
from contextlib import suppress

from probeid import limits
from probeid.errors import CouldNotRunError, CredentialsError, StartError
from probeid.launch import Launch
from probeid.values import JsonObject
from probeid_orchestrator.proxy.live import LiveCommand
from probeid_orchestrator.proxy.loop import Loop, Outlet
from probeid_orchestrator.proxy.switchboard import Switchboard


class ProcessUpstream:
    """It stays in our process group and keeps our stderr, so a client treats it as it would without us."""

    def __init__(
        self, live: LiveCommand, loop: Loop, board: Switchboard, ended: Callable[[str], None], agent: Outlet
    ) -> None:
        try:
            self._process = subprocess.Popen(
                live.words, env=live.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
            )
        except OSError as error:
            raise StartError(f"Cannot start {live.words[0]!r}: {error.strerror}.") from None
        assert self._process.stdin and self._process.stdout
        self._streams = self._process.stdin, self._process.stdout
        self.outlet = loop.outlet(self._process.stdin.fileno())
        loop.read_lines(self._process.stdout.fileno(), board.from_server, lambda: ended(self._fate()), agent)

    def send(self, data: bytes, message: JsonObject) -> None:
        self.outlet.write(data.replace(b"\r", b" ") + b"\n")

    def close(self) -> None:
        for stream in self._streams:
            stream.close()
        for end in (self._process.terminate, self._process.kill):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(limits.SHUTDOWN_SECONDS)
            end()
        self._process.wait()

    def _fate(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            return f"exited with code {self._process.wait(limits.SHUTDOWN_SECONDS)}"
        return "closed its output"


class RemoteUpstream:
    outlet = None

    def __init__(self, launch: Launch, loop: Loop, board: Switchboard, ended: Callable[[str], None]) -> None:
        from probeid_workers.remote.endpoint import Endpoint  # Its HTTP stack is slow to import.
        from probeid_workers.remote.transport import HttpChannel

        def arrived(data: bytes, message: JsonObject) -> None:
            line = data.replace(b"\n", b" ")  # In JSON it can only be white space.
            loop.post(lambda: board.from_server(line, message))

        def failed(message: JsonObject | None, failure: Exception) -> None:
            if message is None:
                loop.post(lambda: ended("closed its stream"))
            else:
                loop.post(lambda: board.undelivered(message, _for_the_agent(failure)))

        self._channel = HttpChannel(Endpoint(launch, probing=False), arrived, failed)

    def send(self, data: bytes, message: JsonObject) -> None:
        self._channel.send(data, message)

    def close(self) -> None:
        self._channel.close()


def _for_the_agent(failure: Exception) -> str:
    """Our other messages may quote where a server redirects to."""
    if isinstance(failure, CredentialsError):
        return "The server needs credentials."
    if isinstance(failure, CouldNotRunError):
        return "The server is unavailable, or is limiting requests."
    return f"The server {failure}."
