"""A small event loop over pipes. It does a fraction of asyncio's work for each message."""

import os
import select
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from probeid import limits
from probeid_workers.protocol.framing import Lines

_CHUNK_BYTES = 64 * limits.KIB


class PipeWriter:
    """Writes to a pipe without blocking, so that a peer that writes before it reads cannot deadlock us."""

    def __init__(self, stream: int) -> None:
        os.set_blocking(stream, False)
        self.stream = stream
        self.backlog = bytearray()

    @property
    def is_full(self) -> bool:
        return len(self.backlog) >= limits.LIVE_BACKLOG_BYTES

    def write(self, data: bytes) -> None:
        try:
            written = 0 if self.backlog else os.write(self.stream, data)
        except (BlockingIOError, ConnectionError):
            written = 0
        if written < len(data):
            self.backlog += memoryview(data)[written:]

    def drain(self) -> None:
        try:
            del self.backlog[: os.write(self.stream, self.backlog)]
        except BlockingIOError:
            pass
        except ConnectionError:  # The end of its output will tell us that it has gone.
            self.backlog.clear()


@dataclass
class _PipeReader:
    lines: Lines
    on_line: Callable[[bytes], None]
    on_end: Callable[[], None]
    feeds: PipeWriter | None  # It is not read while that is full.


class Loop:
    """Reads lines from pipes, drains the writers' backlogs, and runs what other threads post."""

    def __init__(self) -> None:
        self._readers: dict[int, _PipeReader] = {}
        self._writers: list[PipeWriter] = []
        self._posted: deque[Callable[[], None]] = deque()
        self._wake_in, self._wake_out = os.pipe()
        os.set_blocking(self._wake_out, False)

    def writer(self, stream: int) -> PipeWriter:
        self._writers.append(PipeWriter(stream))
        return self._writers[-1]

    def read_lines(
        self,
        stream: int,
        on_line: Callable[[bytes], None],
        on_end: Callable[[], None],
        feeds: PipeWriter | None,
    ) -> None:
        self._readers[stream] = _PipeReader(Lines(limits.LIVE_MESSAGE_BYTES), on_line, on_end, feeds)

    def post(self, action: Callable[[], None]) -> None:
        """Has the loop run `action`. Safe from any thread."""
        self._posted.append(action)
        with suppress(BlockingIOError):
            os.write(self._wake_out, b".")

    def run_once(self, seconds: float | None) -> None:
        """Waits until something can be done, and does it."""
        for writer in self._writers:
            if writer.backlog:
                self._run_with_backlog(seconds)
                return
        for stream in select.select([self._wake_in, *self._readers], (), (), seconds)[0]:
            self._read(stream)

    def _run_with_backlog(self, seconds: float | None) -> None:
        backlogged = {writer.stream: writer for writer in self._writers if writer.backlog}
        full = [writer for writer in backlogged.values() if writer.is_full]
        wanted = [stream for stream, reader in self._readers.items() if reader.feeds not in full]
        readable, writable, _ = select.select([self._wake_in, *wanted], list(backlogged), (), seconds)
        for stream in writable:
            backlogged[stream].drain()
        for stream in readable:
            self._read(stream)

    def _read(self, stream: int) -> None:
        try:
            chunk = os.read(stream, _CHUNK_BYTES)
        except BlockingIOError:
            return
        except ConnectionError:
            chunk = b""
        if stream == self._wake_in:
            for _ in range(len(self._posted)):
                self._posted.popleft()()
            return
        reader = self._readers[stream]
        for line in reader.lines.feed(chunk or b"\n"):
            reader.on_line(line)
        if not chunk:
            del self._readers[stream]
            reader.on_end()
