"""Messages over a process's standard streams, with a deadline on every read and write."""

import fcntl
import os
import select
import termios
import threading
import time

from probeid import limits
from probeid.model.values import JsonObject
from probeid_sandbox.interface import Process
from probeid_workers.protocol.framing import LineFraming, check_flood, encode
from probeid_workers.protocol.transport import NoAnswerError, timed_out

_CHUNK_BYTES = 64 * limits.KIB
_WATCH_SECONDS = 0.25  # How soon an exit is noticed when a child keeps the streams open.


class StdioTransport:
    """Carries messages over the standard streams of a sandboxed process."""

    waited_seconds = 0.0

    def __init__(self, process: Process) -> None:
        self._process = process
        # Copies, so that a number cannot come to mean another file when the sandbox is closed under us.
        self._stdin, self._stdout, self._stderr = map(os.dup, (process.stdin, process.stdout, process.stderr))
        for stream in (self._stdin, self._stdout, self._stderr):
            os.set_blocking(stream, False)
        self._poll = select.poll()
        self._poll.register(self._stdout, select.POLLIN)
        self._poll.register(self._stderr, select.POLLIN)
        self._framing = LineFraming()
        self._in_use = threading.Lock()
        self._closing = self._closed = self._ended = False
        self._has_written = self._has_spoken = False
        self._deadline = 0.0
        self._stderr_tail = b""
        self._stderr_cut = False
        self.received_bytes = 0

    def begin(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self.received_bytes = 0
        self._framing.skipped_json = False

    def send(self, *messages: JsonObject) -> None:
        unsent = memoryview(b"\n".join(map(encode, messages)) + b"\n")
        with self._in_use:
            self._check()
            while unsent := unsent[self._write(unsent) :]:
                self._poll.register(self._stdin, select.POLLOUT)
                try:
                    self._pump()  # It may be unable to read until we do.
                finally:
                    self._poll.unregister(self._stdin)

    def receive(self) -> JsonObject:
        with self._in_use:
            while (message := self._framing.next_message()) is None:
                self._pump()
            self._has_spoken = True
            return message

    def receive_within(self, seconds: float) -> JsonObject | None:
        deadline = time.monotonic() + seconds
        with self._in_use:
            while (message := self._framing.next_message()) is None and not (self._ended or self._closing):
                left = deadline - time.monotonic()
                self._read_streams(min(max(left, 0), _WATCH_SECONDS))
                if left <= 0:
                    return self._framing.next_message()
            return message

    @property
    def exited_on_input(self) -> bool:
        with self._in_use:
            if self._closing or not self._ended:
                return False
            return self._has_spoken or (
                self._has_written and not any(fcntl.ioctl(self._stdin, termios.FIONREAD, bytes(4)))
            )

    def stderr_tail(self) -> str:
        """The end of what the server wrote to stderr."""
        with self._in_use:
            for _ in range(16):  # More than a pipe holds, yet an end to a flood.
                if self._closed or not self._read_stderr():
                    break
        tail = self._stderr_tail
        if self._stderr_cut:  # Half a secret would escape redaction.
            tail = b"".join(tail.split(b"\n" if b"\n" in tail.rstrip() else None, 1)[1:])
        return tail.decode(errors="replace").strip()

    def close(self) -> None:
        self._closing = True
        with self._in_use:
            if not self._closed:
                self._closed = True
                for stream in (self._stdin, self._stdout, self._stderr):
                    os.close(stream)

    def _check(self) -> float:
        """The seconds that are left, if the exchange can go on."""
        if self._closing:
            raise NoAnswerError("crash", "was stopped")
        if self._ended:
            code = self._process.exit_code(_WATCH_SECONDS)
            raise NoAnswerError("crash", "closed its streams" if code is None else f"exited with code {code}")
        seconds = self._deadline - time.monotonic()
        if seconds <= 0 and self._framing.skipped_json:
            raise NoAnswerError("timeout", "sent a line that is not valid JSON-RPC, and no answer")
        if seconds <= 0:
            raise timed_out()
        return seconds

    def _write(self, data: memoryview) -> int:
        try:
            written = os.write(self._stdin, data)
        except BlockingIOError:
            return 0
        except ConnectionError:
            self._ended = True
            return 0
        self._has_written = True
        return written

    def _pump(self) -> None:
        self._read_streams(min(self._check(), _WATCH_SECONDS))

    def _read_streams(self, seconds: float) -> None:
        ready = self._poll.poll(seconds * 1000)
        if seconds and not ready and self._process.exit_code() is not None:
            self._ended = not self._poll.poll(0)  # Its last line may have come in the meantime.
        for stream, _ in ready:
            if stream == self._stdout:
                self._read_stdout()
            elif stream == self._stderr and self._read_stderr() == b"":
                self._poll.unregister(stream)

    def _read_stdout(self) -> None:
        chunk = _read(self._stdout)
        self._ended |= chunk == b""
        if chunk:
            self.received_bytes += len(chunk)
            check_flood(self.received_bytes)
            self._framing.feed(chunk)

    def _read_stderr(self) -> bytes | None:
        if chunk := _read(self._stderr):
            tail = self._stderr_tail + chunk
            self._stderr_cut |= len(tail) > limits.STDERR_TAIL_BYTES
            self._stderr_tail = tail[-limits.STDERR_TAIL_BYTES :]
        return chunk


def _read(stream: int) -> bytes | None:
    """Empty at the end of the stream; None if there is nothing yet."""
    try:
        return os.read(stream, _CHUNK_BYTES)
    except BlockingIOError:
        return None
    except ConnectionError:
        return b""
