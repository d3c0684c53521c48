"""The live server's end of the relay: a URL, or a process as the user configured it."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from probeid import limits
from probeid.errors import CouldNotRunError, CredentialsError, StartError, UsageError
from probeid.launchers import BundleRequest, ContainerRequest, NpmRequest, PythonRequest, parse
from probeid.model.launch import Launch, Target
from probeid.model.values import JsonObject
from probeid.secrets.dummies import holds_dummy
from probeid.secrets.placeholders import reveal
from probeid_orchestrator.engine.check import Subject
from probeid_orchestrator.proxy.routing.router import Router
from probeid_orchestrator.proxy.transport.loop import Loop, PipeWriter
from probeid_sandbox.backends.reaper import Reaper
from probeid_workers.install import prepare
from probeid_workers.install.pruning import in_use

_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class LiveCommand:
    """The command and environment that start the live server."""

    words: tuple[str, ...] = field(repr=False)
    env: dict[str, str] = field(repr=False)
    packages: dict[str, str] = field(default_factory=dict)  # If it runs from an install of ours.
    install: Path | None = None


def as_typed(words: Sequence[str], env: Mapping[str, str]) -> LiveCommand:
    return LiveCommand(tuple(words), {**os.environ, **env})


def as_stored(subject: Subject, env: Mapping[str, str]) -> LiveCommand:
    """For a proxy that is given no command. A credential that admission had a dummy for is the user's own."""
    launch = reveal(subject.launch, subject.secrets)
    if isinstance(parse(launch.command), ContainerRequest):
        raise UsageError(f"A bank keeps no container options: give {subject.name}'s whole command after --.")
    own = {
        name: value for name, value in launch.env.items() if not holds_dummy(value) or name not in os.environ
    }
    return as_typed(
        launch.command, own | {name: env[name] for name in env if holds_dummy(launch.env.get(name, ""))}
    )


def from_verified_install(live: LiveCommand, target: Target) -> LiveCommand:
    """Left to themselves, `npx` and `uvx` might resolve to another release than the sandbox gets."""
    launch = target.launch
    verified = parse(launch.command)
    if isinstance(verified, BundleRequest):
        raise UsageError("The proxy cannot start a bundle: unpack it, and admit its server's command.")
    if not isinstance(verified, NpmRequest | PythonRequest):
        return live
    typed = next(filter(None, (parse(live.words[at:]) for at in range(len(live.words)))), None)
    if typed is None:  # A wrapper, which may fetch credentials that only it can.
        return live
    target = replace(target, launch=replace(launch, data_paths={}))
    prepared = prepare(target)
    if prepared.runtime_image:  # That install is for Linux. The host gets its own, of the same versions.
        prepared = prepare(replace(target, sandbox="none", packages=prepared.packages))
    ((place, folder),) = prepared.binds.items() or [("", "")]
    program = prepared.command[: len(prepared.command) - len(verified.arguments)]
    added = {name: value for name, value in prepared.env.items() if name not in launch.env}
    programs = prepared.env["PATH"].partition(os.pathsep)[0].replace(place, folder, 1)
    return LiveCommand(
        (*(word.replace(place, folder, 1) for word in program), *typed.arguments),
        _assignments(live) | added | {"PATH": os.pathsep.join((programs, live.env.get("PATH", os.defpath)))},
        prepared.packages,
        prepared.install,
    )


def _assignments(live: LiveCommand) -> dict[str, str]:
    """The environment, with what a leading `env NAME=value` would have set."""
    words = live.words[1:] if live.words[0].rpartition("/")[2] == "env" else ()
    pairs = (word.partition("=") for word in takewhile(lambda word: "=" in word, words))
    return live.env | {name: value for name, _, value in pairs}


class LiveProcess:
    """A live server on our stderr, in a process group of its own that ends with us even if we are killed."""

    def __init__(
        self, live: LiveCommand, loop: Loop, router: Router, ended: Callable[[str], None], agent: PipeWriter
    ) -> None:
        with ExitStack() as cleanup:
            cleanup.enter_context(in_use(live.install))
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
        self.writer = loop.writer(self._process.stdin.fileno())
        loop.read_lines(
            self._process.stdout.fileno(), router.from_server, lambda: ended(self._how_it_ended()), agent
        )

    def send(self, data: bytes, message: JsonObject) -> None:
        self.writer.write(data.replace(b"\r", b" ") + b"\n")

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

    def _how_it_ended(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            return f"exited with code {self._process.wait(limits.SHUTDOWN_SECONDS)}"
        return "closed its output"


class LiveRemote:
    """A live server that is reached over HTTP."""

    writer = None

    def __init__(
        self, launch: Launch, loop: Loop, router: Router, ended: Callable[[str], None], agent: PipeWriter
    ) -> None:
        from probeid_workers.remote.endpoint import Endpoint  # Its HTTP stack is slow to import.
        from probeid_workers.remote.transport import HttpChannel

        def arrived(data: bytes, message: JsonObject) -> None:
            while agent.is_full:  # Holding up the channel's thread stops it from reading.
                if self._closed.wait(_POLL_SECONDS):
                    return
            line = data.replace(b"\n", b" ")  # In JSON it can only be white space.
            loop.post(lambda: router.from_server(line, message))

        def failed(message: JsonObject | None, failure: Exception) -> None:
            if message is None:
                loop.post(lambda: ended("closed its stream"))
            else:
                loop.post(lambda: router.undelivered(message, _for_the_agent(failure)))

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
