"""What the back ends share: the order of things, the disk, and safety between threads."""

import os
import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, Self

from probeid_sandbox.clock import Clock
from probeid_sandbox.disk.disk import Disk
from probeid_sandbox.interface import Effects, Process, SandboxError, Spec

Wait = Callable[[float], int | None]  # Waits up to so many seconds for an exit code.
Streams = tuple[int, int, int]


class RunningProcess:
    """Our ends of a command's streams."""

    def __init__(self, streams: Streams, wait: Wait) -> None:
        self.stdin, self.stdout, self.stderr = streams
        self._wait = wait
        self._code: int | None = None

    def exit_code(self, wait_seconds: float = 0.0) -> int | None:
        if self._code is None:
            code = self._wait(wait_seconds)
            self._code = code if self._code is None else self._code
        return self._code

    def mark_killed(self) -> None:
        if self._code is None:
            self._code = 128 + 9


class BaseSandbox(ABC):
    """The life cycle that every back end shares.

    A back end builds its parts in `_open`, and hands each one's undoing to `_cleanup`.
    """

    _disk: Disk
    unwatched: tuple[str, ...] = ()

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._lock = threading.RLock()
        self._cleanup = ExitStack()
        self._running: RunningProcess | None = None
        self._clock: Clock | None = None
        self._closed = False
        with self._cleanup, self._in_use():
            self._open()
            if spec.watches_programs and self._take_programs() is None:
                self.unwatched += ("programs",)
            self._cleanup = self._cleanup.pop_all()

    @abstractmethod
    def _open(self) -> None: ...

    @abstractmethod
    def _spawn(self, streams: Streams) -> Wait: ...

    @abstractmethod
    def _kill(self) -> None:
        """Returns once no process of the command is left."""

    def _take_network_events(self) -> tuple[Mapping[str, Any], ...]:
        return ()

    def _take_programs(self) -> tuple[str, ...] | None:
        """None if they are not watched."""
        return None

    def start(self) -> Process:
        with self._in_use():
            self._stop()
            (their_in, our_in), (our_out, their_out), (our_err, their_err) = os.pipe(), os.pipe(), os.pipe()
            ours, theirs = (our_in, our_out, our_err), (their_in, their_out, their_err)
            try:
                self._running = RunningProcess(ours, self._spawn(theirs))
            except BaseException:
                _close_all(ours)
                raise
            finally:
                _close_all(theirs)
            return self._running

    def effects(self) -> Effects:
        with self._in_use():
            files, decoys = self._disk.take_changes()
            return Effects(files, self._take_network_events(), decoys, self._take_programs() or ())

    def remove(self, path: str) -> None:
        with self._in_use():
            self._disk.remove(path)

    def checkpoint(self) -> None:
        with self._in_use():
            self._disk.checkpoint()

    def restore(self) -> None:
        with self._in_use():
            self._disk.restore()

    def wipe(self) -> None:
        with self._in_use():
            self._stop()
            self._disk.wipe()
            self._take_network_events()

    def move_clock(self, seconds: float, step: float = 0.0) -> bool:
        with self._in_use():
            if self._clock:
                self._clock.move(seconds, step)
            return self._clock is not None

    def close(self) -> None:
        with self._lock:
            if not self._closed:
                self._closed = True
                with self._cleanup:
                    self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _stop(self) -> None:
        running, self._running = self._running, None
        if running:
            try:
                running.exit_code()
                running.mark_killed()
                self._kill()
            finally:
                _close_all((running.stdin, running.stdout, running.stderr))

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        with self._lock:
            if self._closed:
                raise SandboxError("The sandbox is closed.")
            try:
                yield
            except OSError as error:
                raise SandboxError(f"The sandbox failed: {error}. Run `probeid doctor`.") from error


def _close_all(fds: Streams) -> None:
    for fd in fds:
        os.close(fd)


def wait_for(process: "subprocess.Popen[bytes]", seconds: float) -> int | None:
    try:
        code = process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    return code if code >= 0 else 128 - code
