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


class Outlet:
    """Never blocks, so a peer that writes before it reads cannot deadlock us."""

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
class _Inlet:
    lines: Lines
    on_line: Callable[[bytes], None]
    on_end: Callable[[], None]
    feeds: Outlet | None  # It is not read while that is full.


class Loop:
    def __init__(self) -> None:
        self._inlets: dict[int, _Inlet] = {}
        self._outlets: list[Outlet] = []
        self._posted: deque[Callable[[], None]] = deque()
        self._bell, self._button = os.pipe()
        os.set_blocking(self._button, False)

    def outlet(self, stream: int) -> Outlet:
        self._outlets.append(Outlet(stream))
        return self._outlets[-1]

    def read_lines(
        self, stream: int, on_line: Callable[[bytes], None], on_end: Callable[[], None], feeds: Outlet | None
    ) -> None:
        self._inlets[stream] = _Inlet(Lines(limits.LIVE_MESSAGE_BYTES), on_line, on_end, feeds)

    def post(self, action: Callable[[], None]) -> None:
        """Has the loop run `action`. Safe from any thread."""
        self._posted.append(action)
        with suppress(BlockingIOError):
            os.write(self._button, b".")

    def turn(self, seconds: float | None) -> None:
        """Waits until something can be done, and does it."""
        for outlet in self._outlets:
            if outlet.backlog:
                self._turn_with_backlog(seconds)
                return
        for stream in select.select([self._bell, *self._inlets], (), (), seconds)[0]:
            self._read(stream)

    def _turn_with_backlog(self, seconds: float | None) -> None:
        clogged = {outlet.stream: outlet for outlet in self._outlets if outlet.backlog}
        full = [outlet for outlet in clogged.values() if outlet.is_full]
        wanted = [stream for stream, inlet in self._inlets.items() if inlet.feeds not in full]
        readable, writable, _ = select.select([self._bell, *wanted], list(clogged), (), seconds)
        for stream in writable:
            clogged[stream].drain()
        for stream in readable:
            self._read(stream)

    def _read(self, stream: int) -> None:
        try:
            chunk = os.read(stream, _CHUNK_BYTES)
        except BlockingIOError:
            return
        except ConnectionError:
            chunk = b""
        if stream == self._bell:
            for _ in range(len(self._posted)):
                self._posted.popleft()()
            return
        inlet = self._inlets[stream]
        for line in inlet.lines.feed(chunk or b"\n"):
            inlet.on_line(line)
        if not chunk:
            del self._inlets[stream]
            inlet.on_end()
