"""What carries messages to a server, and the ways in which that fails."""

from typing import Literal, Protocol

from probeid.model.values import JsonObject


class NoAnswerError(Exception):
    """The server's own failure. The message continues "The server ...", and quotes nothing that it said."""

    def __init__(self, status: Literal["timeout", "crash", "garbage"], message: str) -> None:
        super().__init__(message)
        self.status = status


def timed_out() -> NoAnswerError:
    return NoAnswerError("timeout", "did not answer in time")


class Transport(Protocol):
    """Carries messages an exchange at a time: `begin`, then `send` and `receive` within its allowance."""

    def begin(self, seconds: float) -> None:
        """Grants this much time, and `limits.EXCHANGE_BYTES` of output."""

    def send(self, *messages: JsonObject) -> None: ...

    def receive(self) -> JsonObject: ...

    def receive_within(self, seconds: float) -> JsonObject | None:
        """A message that need not come. The end of the connection is left for the next exchange to find."""

    @property
    def exited_on_input(self) -> bool:
        """Whether the server has ended, and not before it read its first request."""

    @property
    def received_bytes(self) -> int:
        """Since `begin`."""

    @property
    def waited_seconds(self) -> float:
        """Since `begin`: time that we held back for a rate limit, and that the server did not take."""

    def close(self) -> None:
        """Safe from any thread, and more than once."""
