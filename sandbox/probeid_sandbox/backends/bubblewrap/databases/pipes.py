"""Talks to a database's own programs through their standard streams."""

import os
import re
import select
import time
from collections.abc import Callable
from typing import Self

from probeid_sandbox.backends.base import Streams
from probeid_sandbox.interface import DatabaseError
from probeid_sandbox.limits import DATABASE_OUTPUT_BYTES, DATABASE_REPLY_SECONDS

_CHUNK_BYTES = 1 << 16
_QUOTED_BYTES = 400


class Pipes:
    """The input and the merged outputs of a program that `spawn` starts."""

    def __init__(self, spawn: Callable[[Streams], object]) -> None:
        (their_in, self._input), (self._output, their_out) = os.pipe(), os.pipe()
        try:
            spawn((their_in, their_out, their_out))
        except BaseException:
            self.__exit__()
            raise
        finally:
            os.close(their_in)
            os.close(their_out)
        os.set_blocking(self._input, False)

    def exchange(self, data: bytes, until: bytes) -> bytes:
        """Sends `data`, and returns the output that comes before the text `until`."""
        unsent, output = memoryview(data), bytearray()
        deadline = time.monotonic() + DATABASE_REPLY_SECONDS
        poller = select.poll()
        poller.register(self._output, select.POLLIN)
        poller.register(self._input, select.POLLOUT)
        while (end := output.find(until, max(0, len(output) - _CHUNK_BYTES - len(until)))) < 0:
            if len(output) > DATABASE_OUTPUT_BYTES:
                raise DatabaseError("it holds too much data")
            if not (ready := poller.poll(max(0.0, deadline - time.monotonic()) * 1000)):
                raise DatabaseError("it did not answer in time")
            for fd, event in ready:
                if fd == self._output:
                    if not (chunk := os.read(fd, _CHUNK_BYTES)):
                        said = re.sub(r"\s+", " ", output[-_QUOTED_BYTES:].decode(errors="replace"))
                        raise DatabaseError(f"it ended: {said.strip()}")
                    output += chunk
                elif unsent and event == select.POLLOUT:
                    unsent = unsent[os.write(fd, unsent[:_CHUNK_BYTES]) :]
                else:
                    poller.unregister(fd)
        return bytes(output[:end])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._input)
        os.close(self._output)
