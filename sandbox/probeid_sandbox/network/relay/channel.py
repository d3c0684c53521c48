"""Carries messages, and the bytes of many connections, over one pair of streams."""

import socket
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import IntEnum
from typing import BinaryIO

_HEADER = struct.Struct("!BQH")  # The kind of message, its connection's number, the size of its data.
_READ_BYTES = 1 << 15


class Message(IntEnum):
    """The kinds of message between the recorder and its agent."""

    CONTACT = 1  # From the agent: the kind, host and port of an attempt, as JSON.
    OPEN = 2  # From the agent: the host and port of a new connection, as JSON.
    DATA = 3  # A connection's next bytes. None at all say that this direction has ended.
    FLUSH = 4  # To the agent, which sends it back after all that has been attempted so far.


class Channel:
    """One end of the relay. Any thread may send, and one receives."""

    def __init__(self, reader: BinaryIO, write_all: Callable[[bytes], None]) -> None:
        self._reader, self._write_all = reader, write_all
        self._sending = threading.Lock()

    def send(self, kind: Message, number: int = 0, data: bytes = b"") -> None:
        with self._sending, suppress(OSError):  # The receiving thread sees that it has closed.
            self._write_all(_HEADER.pack(kind, number, len(data)) + data)

    def forward(self, number: int, connection: socket.socket) -> None:
        """Sends what arrives on a connection, to its end."""
        with suppress(OSError):
            while data := connection.recv(_READ_BYTES):
                self.send(Message.DATA, number, data)
        self.send(Message.DATA, number)

    def receive(self) -> Iterator[tuple[Message, int, bytes]]:
        while len(header := self._reader.read(_HEADER.size)) == _HEADER.size:
            kind, number, size = _HEADER.unpack(header)
            yield Message(kind), number, self._reader.read(size)
