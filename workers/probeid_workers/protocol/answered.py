"""Holds a server to one answer for each request. Clients differ on which of two they take. No I/O."""

import json
from hashlib import sha256

import msgspec

from probeid.model.values import JsonObject
from probeid_workers.protocol.envelopes import id_number, loose_form
from probeid_workers.protocol.transport import NoAnswerError

_encode = msgspec.json.Encoder(order="sorted").encode


class AnsweredRequests:
    """Remembers what a connection's requests were answered with."""

    def __init__(self) -> None:
        self._digests: dict[float, bytes] = {}
        self._replies: dict[float | None, bytes] = {}  # Ours, to the server's requests.
        self._unconfirmed: dict[float, str] = {}  # The form of each answer that a strict client still awaits.
        self._usual_forms: set[str] = set()

    @property
    def expects_more(self) -> bool:
        return not self._usual_forms.issuperset(self._unconfirmed.values())

    def add(self, number: int, answer: JsonObject) -> None:
        self._digests[number] = _digest(answer)
        if form := loose_form(answer):
            self._unconfirmed[number] = form

    def add_reply(self, reply: JsonObject) -> None:
        self._replies[id_number(reply["id"])] = _digest(reply)

    def is_repeat(self, answer: JsonObject) -> bool:
        """Whether its request has an answer already. Raises unless this is a copy, as a log may hold."""
        if (number := id_number(answer.get("id"))) is None or number not in self._digests:
            return False
        if (digest := _digest(answer)) == self._digests[number]:
            if not loose_form(answer) and (form := self._unconfirmed.pop(number, None)):
                self._usual_forms.discard(form)
            return True
        # The server counts its own requests from the same start, and may log or reject our reply to one.
        if number in self._replies and (digest == self._replies[number] or "result" not in answer):
            return True
        raise _two_answers()

    def stop_expecting(self) -> None:
        """Nothing followed these forms, so they are the server's habit and are not waited on again."""
        self._usual_forms.update(self._unconfirmed.values())


def check_alike(first: JsonObject, second: JsonObject) -> None:
    if _digest(first) != _digest(second):
        raise _two_answers()


def _two_answers() -> NoAnswerError:
    return NoAnswerError("garbage", "sent two different answers to one request")


def _digest(answer: JsonObject) -> bytes:
    outcome = answer.get("result"), answer.get("error")
    try:
        return sha256(_encode(outcome)).digest()
    except (UnicodeEncodeError, TypeError):  # As in `framing.encode`.
        return sha256(json.dumps(outcome, sort_keys=True).encode()).digest()
    except RecursionError:
        raise NoAnswerError("garbage", "sent JSON that is nested too deeply") from None
