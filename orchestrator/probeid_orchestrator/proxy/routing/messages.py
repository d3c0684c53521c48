"""Reads and edits relayed messages so that the other end finds in them what we did. No I/O."""

import json
from codecs import BOM_UTF8
from collections.abc import Collection

import msgspec

from probeid.model.launch import Generation
from probeid.model.values import Json, JsonObject
from probeid_workers.protocol.envelopes import ENVELOPE
from probeid_workers.protocol.framing import decode
from probeid_workers.protocol.session import VERSION_KEY
from probeid_workers.protocol.transport import NoAnswerError

_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_encode = msgspec.json.Encoder().encode


def read(data: bytes) -> JsonObject | None:
    """An agent's message."""
    try:
        message = decode(data.removeprefix(BOM_UTF8))
    except NoAnswerError:
        return None
    if not isinstance(message, dict):
        return None
    is_answer = "id" in message and ("result" in message or "error" in message)
    return message if is_answer or "jsonrpc" in message else None


def write(message: JsonObject) -> bytes:
    """Slow, but it can spell whatever was read."""
    return json.dumps(message, separators=(",", ":")).encode()


def is_unambiguous(message: JsonObject) -> bool:
    """Whether every parser would take it for the same request, notification or answer."""
    if not message.keys() <= ENVELOPE and any(is_respelt(key, ENVELOPE) for key in message):
        return False
    if "method" not in message:
        return True
    return isinstance(message["method"], str) and "result" not in message and "error" not in message


def is_respelt(key: str, known: Collection[str]) -> bool:
    """Go's parser takes `Result` for `result`."""
    return key not in known and key.casefold() in map(str.casefold, known)


def meta_of(message: JsonObject, part: str = "params") -> JsonObject:
    body = message.get(part)
    meta = body.get("_meta") if isinstance(body, dict) else None
    return meta if isinstance(meta, dict) else {}


def generation_of(request: JsonObject) -> Generation:
    return "stateless" if VERSION_KEY in meta_of(request) else "handshake"


def rewrite(data: bytes, message: JsonObject, value: Json, *path: str) -> bytes:
    """Sets one value in `message`, and returns its bytes with that change. Other values keep theirs.

    Of a key that stands twice on the way there, only the one that we read is left.
    """
    holder = message
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    try:
        return _spliced(data, value, *path)
    except (ValueError, RecursionError):  # NaN or the like, which only a lenient parser reads.
        return write(message)


def _spliced(data: bytes | msgspec.Raw, value: Json, key: str, *rest: str) -> bytes:
    fields: JsonObject = _fields(data)
    fields[key] = msgspec.Raw(_spliced(fields[key], value, *rest)) if rest else value
    return _encode(fields)
