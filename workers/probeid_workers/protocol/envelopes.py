"""Tells a JSON-RPC message from other JSON, and finds the request that it answers. No I/O."""

import re
from contextlib import suppress

from probeid.model.values import Json, JsonObject

ENVELOPE = frozenset({"jsonrpc", "id", "method", "params", "result", "error"})
METHOD_NOT_FOUND = -32601

_RESULT_KEYS = frozenset({"jsonrpc", "id", "result"})
_ERROR_KEYS = frozenset({"jsonrpc", "id", "error"})
_OUTCOMES = ("result", "error")
TASK_KEY = "io.modelcontextprotocol/related-task"


class Repaired(dict[str, Json]):
    """A message that a strict client would pass over as it was written. `form` says how that was."""

    def __init__(self, message: JsonObject, form: str) -> None:
        super().__init__(message)
        self.form = form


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
    if not outcome:
        return None
    return value if message.keys() == value.keys() else Repaired(message, _form(value))


def loose_form(answer: JsonObject) -> str | None:
    """How an answer is written, or None if every client takes it."""
    if isinstance(answer, Repaired):
        return answer.form
    match answer:
        case {"result": {"_meta": dict(meta)}} if TASK_KEY in meta and not _names_task(meta[TASK_KEY]):
            return TASK_KEY  # It is not compared, and the TypeScript SDK drops an answer for a bad one.
        case {"jsonrpc": "2.0", "id": int()} if answer.keys() in (_RESULT_KEYS, _ERROR_KEYS):
            return None
    return _form(answer)


def _names_task(value: Json) -> bool:
    return isinstance(value, dict) and isinstance(value.get("taskId"), str)


def _form(answer: JsonObject) -> str:
    number = re.sub(r"[0-9]+", "0", repr(answer.get("id")))
    return f"{sorted(answer)} {answer.get('jsonrpc')!r} {number}"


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
