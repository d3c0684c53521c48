"""The live server's end of the relay: a process, or a URL."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from probeid import limits
from probeid.errors import CouldNotRunError, CredentialsError, StartError
from probeid.model.launch import Launch
from probeid.model.values import JsonObject
from probeid_orchestrator.proxy.routing.router import Router
from probeid_orchestrator.proxy.transport.live import LiveCommand
from probeid_orchestrator.proxy.transport.loop import Loop, Outlet
from probeid_sandbox.backends.reaper import Reaper

_POLL_SECONDS = 0.02


class ProcessUpstream:
    """It keeps our stderr, and gets a process group of its own, which ends with us even if we are killed."""

    def __init__(
        self, live: LiveCommand, loop: Loop, board: Router, ended: Callable[[str], None], agent: Outlet
    ) -> None:
        with ExitStack() as cleanup:
            try:
                self._reaper = Reaper(["/bin/sh", "-c", 'kill -s KILL -- "-$0"'], cleanup)
                self._process = subprocess.Popen(
                    live.words,
                    env=live.env,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    bufsize=0,
                    start_new_session=True,
                )
            except OSError as error:
                raise StartError(f"Cannot start {live.words[0]!r}: {error.strerror}.") from None
            self._reaper.watch(str(self._process.pid))
            self._cleanup = cleanup.pop_all()
        assert self._process.stdin and self._process.stdout
        self._streams = self._process.stdin, self._process.stdout
        self.outlet = loop.outlet(self._process.stdin.fileno())
        loop.read_lines(self._process.stdout.fileno(), board.from_server, lambda: ended(self._fate()), agent)

    def send(self, data: bytes, message: JsonObject) -> None:
        self.outlet.write(data.replace(b"\r", b" ") + b"\n")

    def close(self) -> None:
        """A signal from an impatient client cuts short the wait that it interrupts, and skips no step."""
        with self._cleanup as steps:  # They are taken last to first.
            steps.callback(self._kill)
            steps.callback(self._terminate)
            for stream in self._streams:
                stream.close()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(limits.SHUTDOWN_SECONDS)

    def _terminate(self) -> None:
        deadline = time.monotonic() + limits.SHUTDOWN_SECONDS
        self._signal(signal.SIGTERM)
        while (self._process.poll() is None or self._signal(0)) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)

    def _kill(self) -> None:
        self._signal(signal.SIGKILL)
        self._process.wait()
        self._reaper.watch("")

    def _signal(self, number: int) -> bool:
        """Whether any process of the group was left to get it."""
        try:
            os.killpg(self._process.pid, number)
        except (ProcessLookupError, PermissionError):  # macOS gives the latter for a group of zombies.
            return False
        return True

    def _fate(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            return f"exited with code {self._process.wait(limits.SHUTDOWN_SECONDS)}"
        return "closed its output"


class RemoteUpstream:
    outlet = None

    def __init__(
        self, launch: Launch, loop: Loop, board: Router, ended: Callable[[str], None], agent: Outlet
    ) -> None:
        from probeid_workers.remote.endpoint import Endpoint  # Its HTTP stack is slow to import.
        from probeid_workers.remote.transport import HttpChannel

        def arrived(data: bytes, message: JsonObject) -> None:
            while agent.is_full:  # Holding up the channel's thread stops it from reading.
                if self._closed.wait(_POLL_SECONDS):
                    return
            line = data.replace(b"\n", b" ")  # In JSON it can only be white space.
            loop.post(lambda: board.from_server(line, message))

        def failed(message: JsonObject | None, failure: Exception) -> None:
            if message is None:
                loop.post(lambda: ended("closed its stream"))
            else:
                loop.post(lambda: board.undelivered(message, _for_the_agent(failure)))

        self._closed = threading.Event()
        self._channel = HttpChannel(Endpoint(launch, probing=False), arrived, failed)

    def send(self, data: bytes, message: JsonObject) -> None:
        self._channel.send(data, message)

    def close(self) -> None:
        self._closed.set()
        self._channel.close()


def _for_the_agent(failure: Exception) -> str:
    """Our other messages may quote where a server redirects to."""
    if isinstance(failure, CredentialsError):
        return "The server needs credentials."
    if isinstance(failure, CouldNotRunError):
        return "The server is unavailable, or is limiting requests."
    return f"The server {failure}."
