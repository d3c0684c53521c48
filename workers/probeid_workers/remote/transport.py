"""A conversation over HTTP for code that has no event loop."""

import asyncio
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue

from probeid import limits
from probeid.errors import CouldNotRunError
from probeid.model.values import JsonObject
from probeid_workers.protocol.framing import check_flood, check_values, encode
from probeid_workers.protocol.transport import timed_out
from probeid_workers.remote.conversation import Conversation, Failure, OnFailure, OnMessage
from probeid_workers.remote.endpoint import Endpoint


class HttpChannel:
    """Runs a conversation on a thread of its own, from which it calls back. Safe from any other thread."""

    def __init__(self, endpoint: Endpoint, on_message: OnMessage, on_failure: OnFailure) -> None:
        self._conversation = Conversation(endpoint, on_message, on_failure)
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def send(self, data: bytes, message: JsonObject) -> None:
        with suppress(RuntimeError):  # It has been closed.
            self._loop.call_soon_threadsafe(self._conversation.send, data, message)

    def close(self) -> None:
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(2 * limits.REMOTE_GOODBYE_SECONDS)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())
            runner.run(self._conversation.close())


class HttpTransport:
    """HTTP as a `Transport`; `receive` also raises `CouldNotRunError`, for an outage or no credentials."""

    exited_on_input = False

    def __init__(self, endpoint: Endpoint) -> None:
        self.received_bytes = 0
        self._delays = endpoint.delays
        self._inbox: SimpleQueue[JsonObject | Failure] = SimpleQueue()
        self._deadline = self._delays_before = 0.0
        self._channel = HttpChannel(endpoint, self._arrived, lambda _, failure: self._inbox.put(failure))

    @property
    def waited_seconds(self) -> float:
        return self._delays.seconds - self._delays_before

    def begin(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._delays_before = self._delays.seconds
        self.received_bytes = 0

    def send(self, *messages: JsonObject) -> None:
        for message in messages:
            self._channel.send(encode(message), message)

    def receive(self) -> JsonObject:
        while (seconds := self._deadline + self.waited_seconds - time.monotonic()) > 0:
            with suppress(Empty):
                arrival = self._inbox.get(timeout=seconds)
                if isinstance(arrival, Exception):
                    raise arrival
                return arrival
        raise timed_out()

    def receive_within(self, seconds: float) -> JsonObject | None:
        with suppress(Empty):
            if not isinstance(arrival := self._inbox.get(timeout=max(seconds, 0)), Exception):
                return arrival
            self._inbox.put(arrival)
        return None

    def close(self) -> None:
        self._inbox.put(CouldNotRunError("The check was stopped before it had finished."))
        self._channel.close()

    def _arrived(self, data: bytes, message: JsonObject) -> None:
        self.received_bytes += len(data)
        check_flood(self.received_bytes)
        check_values(data)
        self._inbox.put(message)
