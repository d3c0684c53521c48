"""From bytes to messages and back. No I/O."""

import json
from collections import deque

import msgspec

from probeid import limits
from probeid.canonical.form import parse_integer
from probeid.model.values import Json, JsonObject
from probeid_workers.protocol.transport import NoAnswerError

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
_decode_leniently = json.JSONDecoder(parse_int=parse_integer).decode


def encode(message: JsonObject) -> bytes:
    try:
        return _encode(message)
    except (UnicodeEncodeError, TypeError):  # A lone surrogate needs an escape, and a huge integer quotes.
        return json.dumps(message, separators=(",", ":")).encode()


def decode(data: bytes) -> JsonObject | None:
    """The message in `data`, or None for a banner or a log line."""
    data = data.removeprefix(_BYTE_ORDER_MARK).strip()
    if not data.startswith((b"{", b"[")):
        return None
    try:
        value = _parse(data)
    except RecursionError:
        raise NoAnswerError("garbage", "sent JSON that is nested too deeply") from None
    except UnicodeDecodeError:
        fault = "sent a message that is not UTF-8"
    except ValueError:
        fault = "sent a message that is not JSON"
    else:
        if isinstance(value, dict):
            is_answer = "id" in value and ("result" in value or "error" in value)
            return value if is_answer or "jsonrpc" in value else None
        fault = "sent a list in place of a message"
    if b'"jsonrpc"' in data:
        raise NoAnswerError("garbage", fault)
    return None


def _parse(data: bytes) -> Json:
    try:
        return _decode(data)
    except ValueError:  # Real servers send NaN, lone surrogates and huge numbers, and real clients take them.
        return _decode_leniently(data.decode())


def check_size(size: int, most_bytes: int | None = None) -> None:
    if size > (most_bytes := most_bytes or limits.MESSAGE_BYTES):
        raise NoAnswerError("garbage", f"sent a message of over {most_bytes // limits.MIB} MiB")


def check_values(data: bytes) -> None:
    """Counts them without building any. Punctuation inside a string does not count."""
    most = limits.MESSAGE_VALUES
    if len(data) > most:
        unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
        outside = b"".join(unescaped.split(b'"', 4 * most)[::2])  # A value has at most a key and a text.
        if sum(map(outside.count, (b",", b"[", b"{"))) > most:
            raise NoAnswerError("garbage", f"sent a message of over {most:,} values")


def check_flood(size: int) -> None:
    if size > limits.EXCHANGE_BYTES:
        raise NoAnswerError("garbage", f"sent over {limits.EXCHANGE_BYTES // limits.MIB} MiB and no answer")


class Lines:
    """Cuts a stream into its lines that are not empty."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._partial = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        lines = chunk.split(b"\n")
        rest = lines.pop()
        if self._partial or rest or len(chunk) > self._most_bytes:
            if lines:
                lines[0] = bytes(self._partial) + lines[0]
                self._partial.clear()
            self._partial += rest
            check_size(max(map(len, (self._partial, *lines))), self._most_bytes)
        return [line for line in lines if line] if b"" in lines else lines


class LineFraming:
    """The framing of stdio: a message on each line."""

    def __init__(self) -> None:
        self._stream = Lines(limits.MESSAGE_BYTES)
        self._lines: deque[bytes] = deque()

    def feed(self, chunk: bytes) -> None:
        self._lines += self._stream.feed(chunk)

    def next_message(self) -> JsonObject | None:
        while self._lines:
            check_values(line := self._lines.popleft())
            if (message := decode(line)) is not None:
                return message
        return None
