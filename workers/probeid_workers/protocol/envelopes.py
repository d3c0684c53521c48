"""Tells a JSON-RPC message from other JSON, and finds the request that it answers. No I/O."""

from contextlib import suppress

from probeid.model.values import Json, JsonObject

ENVELOPE = frozenset({"jsonrpc", "id", "method", "params", "result", "error"})
METHOD_NOT_FOUND = -32601

_RESULT_KEYS = frozenset({"jsonrpc", "id", "result"})
_OUTCOMES = ("result", "error")


def message_in(value: Json) -> JsonObject | None:
    """The message in a form that every client takes, which is `value` itself if it is in that form.

    Some servers write unused fields as null, and a logger may add its own to an answer.
    """
    if not isinstance(value, dict):
        return None
    if value.keys() == _RESULT_KEYS:
        return value
    if value.get("method") is not None:
        message = {key: one for key, one in value.items() if one is not None or key not in ENVELOPE}
        return None if "jsonrpc" not in value else value if len(message) == len(value) else message
    if "jsonrpc" not in value and not _is_bare_answer(value):
        return None
    # A key in another case is kept, so that the answer is a fault. Some clients would read that key.
    outcome = {key: one for key, one in value.items() if key.casefold() in _OUTCOMES}
    outcome = {key: one for key, one in outcome.items() if one is not None} or outcome
    message = {"jsonrpc": "2.0", "id": value.get("id")} | outcome
    return None if not outcome else value if message.keys() == value.keys() else message


def _is_bare_answer(value: JsonObject) -> bool:
    """With any other field, it is a log line."""
    has_outcome = any(isinstance(value.get(key), dict) for key in _OUTCOMES)
    return has_outcome and value.keys() - _OUTCOMES == {"id"}


def id_number(given: Json) -> int | float | None:
    """The number that either official SDK takes an answer's id for, as 7 for "7", " 7.0" or "0x7"."""
    if not isinstance(given, str):
        return given if type(given) in (int, float) else None
    text = given.replace("\ufeff", " ").strip()
    with suppress(ValueError):
        return float(text)
    with suppress(ValueError):
        return int(text, 0)
    return None
