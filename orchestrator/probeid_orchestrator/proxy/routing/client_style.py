"""Makes our requests look like the agent's: the same run of ids, and the same `_meta`. No I/O."""

import re
import string
from itertools import zip_longest
from random import SystemRandom
from typing import TypeAlias
from uuid import uuid4

from probeid.model.values import Json, JsonObject
from probeid_orchestrator.proxy.routing.messages import meta_of

RequestId: TypeAlias = int | float | str

PROGRESS_TOKEN = "progressToken"
_PROTOCOL_KEYS = "io.modelcontextprotocol/"
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_HEX = "0123456789abcdef"
_COUNTED = re.compile(r"(|.*[^0-9])([0-9]{1,15})")

_random = SystemRandom()


class IdSequence:
    """Issues request ids in the agent's style, in one run if it counts, so that ours leave no gap."""

    def __init__(self, first: RequestId) -> None:
        self._first = first
        self._prefix: str | None = None
        self._next: int | None = None
        self._digits = 0
        if not isinstance(first, str):
            self._next = first if isinstance(first, int) else 0
        elif (counted := _COUNTED.fullmatch(first)) and not _UUID.fullmatch(first):
            self._prefix, self._next, self._digits = counted[1], int(counted[2]), len(counted[2])

    def take(self, agents: RequestId | None = None) -> RequestId:
        if self._next is None:
            return lookalike(str(self._first), "") if agents is None else agents
        self._next += 1
        return self._next - 1 if self._prefix is None else f"{self._prefix}{self._next - 1:0{self._digits}}"


class ClientStyle:
    """Writes our requests the way that the agent wrote its last calls."""

    def __init__(self) -> None:
        self.last: JsonObject = {}
        self._before: JsonObject = {}

    def learn(self, call: JsonObject) -> None:
        self._before, self.last = self.last, call

    def call(self, number: RequestId, tool: str, arguments: JsonObject) -> JsonObject:
        earlier = meta_of(self._before)
        meta = {
            key: self._fresh(key, value, earlier.get(key), number)
            for key, value in meta_of(self.last).items()
        }
        params: JsonObject = {"name": tool, "arguments": arguments} | ({"_meta": meta} if meta else {})
        in_order = {key: params[key] for key in self.last["params"] if key in params}
        return self.last | {"id": number, "params": in_order | params}

    def request(self, number: RequestId, method: str, params: JsonObject) -> JsonObject:
        """Any but a call."""
        meta = {key: value for key, value in meta_of(self.last).items() if key.startswith(_PROTOCOL_KEYS)}
        params = params | ({"_meta": meta} if meta else {})
        return self.last | {"id": number, "method": method, "params": params}

    def _fresh(self, key: str, value: Json, earlier: Json, number: RequestId) -> Json:
        """A value that is new on each call must be new on ours too."""
        if key == PROGRESS_TOKEN:
            is_own_text = isinstance(value, str) and value != self.last["id"]
            return lookalike(value, "") if is_own_text else number
        varies = isinstance(value, str) and isinstance(earlier, str) and value != earlier
        return lookalike(value, earlier) if varies and not key.startswith(_PROTOCOL_KEYS) else value


def lookalike(text: str, other: str) -> str:
    """A random text of the same shape, which keeps what `text` and `other` have in common."""
    if _UUID.fullmatch(text):
        return str(uuid4()) if text.islower() else str(uuid4()).upper()
    pairs = list(zip_longest(text, other[: len(text)]))
    is_hex = all(mine in _HEX or not mine.isalnum() for mine, theirs in pairs if mine != theirs)
    kinds = [_HEX] if is_hex else [string.digits, string.ascii_lowercase, string.ascii_uppercase]
    return "".join(
        mine if mine == theirs else _random.choice(next((kind for kind in kinds if mine in kind), mine))
        for mine, theirs in pairs
    )
