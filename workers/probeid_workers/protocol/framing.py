"""From bytes to messages and back. No I/O."""

import json
from codecs import BOM_UTF8
from collections import deque
from typing import TypeAlias

import msgspec

from probeid import limits
from probeid.canonical.form import parse_integer
from probeid.model.values import Json, JsonObject
from probeid_workers.protocol.envelopes import Repaired, message_in
from probeid_workers.protocol.transport import NoAnswerError

Received: TypeAlias = tuple[bytes, JsonObject]  # A message, and bytes in which every client finds just that.

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
_decode_leniently = json.JSONDecoder(parse_int=parse_integer).decode


def encode(message: JsonObject) -> bytes:
    try:
        return _encode(message)
    except (UnicodeEncodeError, TypeError):  # A lone surrogate needs an escape, and a huge integer quotes.
        return json.dumps(message, separators=(",", ":")).encode()


def decode(data: bytes) -> Json:
    """The object or list in `data`, or None for any other text."""
    if not data.lstrip().startswith((b"{", b"[")):
        return None
    try:
        try:
            return _decode(data)
        except ValueError:  # Real servers send NaN, lone surrogates and huge numbers, and clients take them.
            value = _decode_leniently(data.decode())
            return Repaired(value, "not strict JSON") if isinstance(value, dict) else value
    except RecursionError:
        raise NoAnswerError("garbage", "sent JSON that is nested too deeply") from None
    except ValueError:
        return None


def read(data: bytes) -> Received | None:
    """The message in a server's line or event. Clients pass over anything else, whatever it quotes."""
    value = decode(data := _as_utf8(data))
    members = map(message_in, value) if isinstance(value, list) and value else [None]
    if all(one and "method" not in one for one in members):  # To pass over it would hide what some read.
        raise NoAnswerError("garbage", "sent a list in place of a message")
    return _received(value, data)


def read_batch(data: bytes) -> list[Received]:
    """The messages in an HTTP body, where the TypeScript SDK also takes a list of them."""
    value = decode(data := _as_utf8(data))
    if isinstance(value, list):
        check_values(data)
    found = map(_received, value) if isinstance(value, list) else [_received(value, data)]
    return list(filter(None, found))


def _as_utf8(data: bytes) -> bytes:
    """Both official SDKs read a byte that is not UTF-8 as U+FFFD."""
    return data if data.isascii() else data.removeprefix(BOM_UTF8).decode(errors="replace").encode()


def _received(value: Json, data: bytes | None = None) -> Received | None:
    if (message := message_in(value)) is None:
        return None
    try:
        return data if data and message is value else json.dumps(message).encode(), message
    except RecursionError:
        raise NoAnswerError("garbage", "sent JSON that is nested too deeply") from None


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
        self.skipped_json = False  # Whether a line that was passed over began like a message.

    def feed(self, chunk: bytes) -> None:
        self._lines += self._stream.feed(chunk)

    def next_message(self) -> JsonObject | None:
        while self._lines:
            check_values(line := self._lines.popleft())
            if found := read(line):
                return Repaired(found[1], "byte order mark") if line.startswith(BOM_UTF8) else found[1]
            self.skipped_json |= line.startswith(b"{") and b'"jsonrpc"' in line
        return None
