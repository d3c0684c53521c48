"""Records the programs that a command's descendants ask for. The kernel holds each such call until then."""

import fcntl
import os
import select
import struct
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path, PurePosixPath

from probeid_sandbox.backends.bubblewrap import seccomp
from probeid_sandbox.backends.bubblewrap.namespaces import Namespaces
from probeid_sandbox.limits import PROGRAMS
from probeid_sandbox.network.polling import start_polling

_RECEIVE, _RESPOND = 0xC0502100, 0xC0182101  # The ioctls of a seccomp listener.
_NOTICE, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_GO_ON = 1
_PATH_BYTES = 4096
_LAUNCHING_PROCESSES = 2  # bubblewrap, and the command with all that it replaces itself by, as `env` does.


class ProgramRecorder:
    """Listens for every `execve` in one sandbox, whether or not the program exists."""

    def __init__(self, listener: int, cleanup: ExitStack) -> None:
        self._listener = listener
        self._lock = threading.Lock()
        self._launching: set[int] = set()
        self._named: list[str] = []
        self._paths: set[str] = set()
        cleanup.callback(os.close, listener)
        start_polling(self._listen, "programs", cleanup)

    @staticmethod
    def open(namespaces: Namespaces, cleanup: ExitStack) -> "ProgramRecorder | None":
        """None where the kernel cannot report them, or already reports to another."""
        watching = seccomp.program_filter()
        listeners = namespaces.ask("add_filter", *watching)[1] if watching else ()
        return ProgramRecorder(listeners[0], cleanup) if listeners else None

    def expect_launch(self, command: Sequence[str]) -> None:
        """A wrapper may start what its arguments name, until the first report. That too is the launch."""
        self._launching = set()
        self._named = [PurePosixPath(part).name for word in command[1:] for part in word.split()]

    def take(self) -> tuple[str, ...]:
        with self._lock:
            paths, self._paths, self._named = self._paths, set(), []
        return tuple(sorted(paths))

    def _listen(self, stop: int) -> None:
        waiting = select.poll()
        for fd in (stop, self._listener):
            waiting.register(fd, select.POLLIN)
        while waiting.poll() == [(self._listener, select.POLLIN)]:
            with suppress(OSError):  # The caller was killed meanwhile.
                self._answer(fcntl.ioctl(self._listener, _RECEIVE, bytes(_NOTICE.size)))

    def _answer(self, notice: bytes) -> None:
        number, process, _, call, _, _, *arguments = _NOTICE.unpack(notice)
        if len(self._launching) < _LAUNCHING_PROCESSES:
            self._launching.add(process)
        if process not in self._launching and len(self._paths) < PROGRAMS:
            path = _text_at(process, arguments[seccomp.path_argument(call)])
            with self._lock:
                if (name := PurePosixPath(path).name) in self._named:
                    self._named.remove(name)
                    self._launching.add(process)
                else:
                    self._paths.add(path)
        fcntl.ioctl(self._listener, _RESPOND, _RESPONSE.pack(number, 0, 0, _GO_ON))


def _text_at(process: int, address: int) -> str:
    """Empty if the process keeps its memory from us."""
    try:
        with Path(f"/proc/{process}/mem").open("rb", buffering=0) as memory:
            return os.fsdecode(os.pread(memory.fileno(), _PATH_BYTES, address).partition(b"\0")[0])
    except (OSError, OverflowError):
        return ""
