"""Routes the messages of one connection past a gatekeeper. Bytes and the time come in; no I/O is done."""

from collections import deque
from contextlib import suppress
from typing import Protocol

from msgspec import Struct

from probeid import limits
from probeid.errors import CouldNotRunError
from probeid.model.values import Json, JsonObject
from probeid_orchestrator.proxy.decisions.gatekeeper import Chore, Gatekeeper, Ticket
from probeid_orchestrator.proxy.decisions.policy import CallDecision, Verdicts
from probeid_orchestrator.proxy.routing.disguise import ClientStyle
from probeid_orchestrator.proxy.routing.messages import (
    is_respelt,
    is_unambiguous,
    meta_of,
    read,
    rewrite,
    write,
)
from probeid_orchestrator.proxy.routing.own_requests import OwnRequest
from probeid_orchestrator.proxy.routing.pending import ID_TYPES, Pending, PendingRequests
from probeid_workers.protocol.framing import encode
from probeid_workers.protocol.session import VERSION_KEY

_INVALID_REQUEST, _INVALID_PARAMS, _INTERNAL_ERROR = -32600, -32602, -32603
_SCREENED = frozenset({"initialize", "server/discover", "tools/list"})
_READ_BY_A_MODEL = ("tools", "instructions")


class Wires(Protocol):
    def to_agent(self, data: bytes) -> None: ...

    def to_server(self, data: bytes, message: JsonObject) -> None: ...

    def verify(self) -> None:
        """Starts a verification, which ends in `verified` or `chore_failed`."""

    def called(self, tool: str, arguments: Json) -> None:
        """Told of each call that is let through."""


class _Held(Struct):
    ticket: Ticket
    data: bytes
    call: JsonObject


class Router:
    """After any input, call `advance`."""

    def __init__(self, gate: Gatekeeper, wires: Wires) -> None:
        self._gate = gate
        self._wires = wires
        self._ledger = PendingRequests()
        self._manner = ClientStyle()
        self._held: deque[_Held] = deque()
        self._errand: OwnRequest | None = None
        self._paused = False  # A chore failed, and is not tried again until a call needs it.
        self.agent_has_left = False

    @property
    def holds_calls(self) -> bool:
        return bool(self._held)

    @property
    def awaits_answers(self) -> bool:
        return self._ledger.awaits()

    def begin(self) -> None:
        self._start("verify")

    def agent_left(self) -> None:
        self.agent_has_left = True

    def from_agent(self, data: bytes) -> None:
        message = read(data)
        if message is None or not is_unambiguous(message):  # The server might read a call in it.
            self._error(None, _INVALID_REQUEST, "ProbeID relays single JSON-RPC messages only.")
        elif "method" not in message:
            self._wires.to_server(data, message)
        elif message["method"] == "tools/call":
            self._hold(data, message)
        elif message["method"] == "notifications/cancelled":
            self._cancel(data, message)
        elif type(message.get("id")) in ID_TYPES:
            self._wires.to_server(self._ledger.enter(data, message), message)
        else:
            self._wires.to_server(data, message)

    def from_server(self, data: bytes, message: JsonObject | None = None) -> None:
        if message is None and (message := read(data)) is None:
            data = data.decode(errors="replace").encode()  # As most clients read what is not UTF-8.
            message = read(data)
        if message is None or not is_unambiguous(message):  # A client might find an unchecked answer in it.
            return
        with suppress(RecursionError):  # It was only just shallow enough to be read.
            self._route(data, message)

    def undelivered(self, request: JsonObject, cause: str) -> None:
        """The transport has given up on a message. `cause` holds nothing that the server wrote."""
        pending = self._ledger.settle(request.get("id")) if "method" in request else None
        if pending and pending.agent_id is None:
            self.chore_failed(cause)
        elif pending:
            self._error(pending.agent_id, _INTERNAL_ERROR, f"ProbeID: {cause}")

    def verified(self, verdicts: Verdicts) -> None:
        self._errand = None
        self._gate.verified(verdicts)

    def chore_failed(self, cause: str) -> None:
        if self._errand:
            self._ledger.settle(self._errand.number)
        held, self._held, self._errand, self._paused = self._held, deque(), None, True
        for one, ruling in zip(held, self._gate.failed([one.ticket for one in held], cause), strict=True):
            self._release(one, ruling)

    def advance(self, now: float) -> float | None:
        """Does what has become possible. Returns the time by which it must be called again, if any."""
        while self._held and self._errand is None:
            step = self._gate.next_step(self._held[0].ticket, now)
            if isinstance(step, CallDecision):
                self._release(self._held.popleft(), step)
            else:
                self._start(step)
        if self._errand is None and not self._paused and (probe := self._gate.probe_due):
            self._start(probe)
        errand = self._errand
        if errand is None or errand.number is None:
            return None
        if not self.agent_has_left and self._ledger.awaits("tools/call"):  # The server may be busy with it.
            errand.deadline = None
        elif errand.deadline is None:
            errand.deadline = now + limits.LIVE_PROBE_SECONDS
        elif now >= errand.deadline:
            self.chore_failed("The server did not answer a check in time.")
            return None
        return errand.deadline

    def _hold(self, data: bytes, call: JsonObject) -> None:
        params = call.get("params")
        tool = params.get("name") if isinstance(params, dict) else None
        if type(call.get("id")) not in ID_TYPES:
            self._error(None, _INVALID_REQUEST, "A call needs an id.")
        elif not isinstance(tool, str):
            self._error(call["id"], _INVALID_PARAMS, "A call needs the name of a tool.")
        else:
            self._manner.learn(call)
            self._held.append(_Held(Ticket(tool), data, call))

    def _release(self, held: _Held, ruling: CallDecision) -> None:
        if ruling.allowed:
            self._wires.to_server(self._ledger.enter(held.data, held.call, held.ticket.tool), held.call)
            self._wires.called(held.ticket.tool, held.call["params"].get("arguments"))
        else:
            self._result(held.call["id"], ruling.tool_error())

    def _cancel(self, data: bytes, notice: JsonObject) -> None:
        params = notice.get("params")
        agent_id = params.get("requestId") if isinstance(params, dict) else None
        self._held = deque(held for held in self._held if held.call["id"] != agent_id)
        if (number := self._ledger.cancel(agent_id)) is not None:
            self._wires.to_server(rewrite(data, notice, number, "params", "requestId"), notice)

    def _route(self, data: bytes, message: JsonObject) -> None:
        if "method" not in message:
            self._answer(data, message)
        elif "id" in message:
            self._wires.to_agent(data)
        else:
            if message["method"] == "notifications/tools/list_changed":
                self._gate.list_changed()
            if notice := self._ledger.notice_for_agent(data, message):
                self._wires.to_agent(notice)

    def _answer(self, data: bytes, answer: JsonObject) -> None:
        pending = self._ledger.settle(answer.get("id"))
        if pending is None:
            return
        if pending.agent_id is None:
            self._errand_answered(answer, len(data))
        elif pending.tool is not None and not (ruling := self._gate.answered(pending.tool)).allowed:
            self._result(pending.agent_id, ruling.tool_error(after_the_call=True))
        elif pending.method in _SCREENED and "result" in answer:
            self._screen(pending, answer)
        else:
            self._wires.to_agent(self._ledger.for_agent(data, answer, pending))

    def _screen(self, pending: Pending, answer: JsonObject) -> None:
        """Always written afresh, so that the client cannot find in the bytes what our parser did not."""
        given = answer["result"] if isinstance(answer["result"], dict) else {}
        result = {key: value for key, value in given.items() if not is_respelt(key, _READ_BY_A_MODEL)}
        if pending.method == "tools/list":
            tools = result.get("tools")
            result["tools"] = self._gate.screen_tools(tools if isinstance(tools, list) else [])
        elif "instructions" in result:
            result["instructions"] = self._gate.screen_instructions(result["instructions"])
        self._wires.to_agent(write(answer | {"id": pending.agent_id, "result": result}))

    def _start(self, chore: Chore) -> None:
        self._errand, self._paused = OwnRequest(chore), False
        if chore == "verify":
            self._wires.verify()
        else:
            self._ask(self._errand)

    def _ask(self, errand: OwnRequest) -> None:
        request = errand.next_request(self._manner, self._ledger.new_id(self._manner.last["id"], own=True))
        self._ledger.enter_own(request)
        self._wires.to_server(encode(request), request)

    def _errand_answered(self, answer: JsonObject, size: int) -> None:
        assert self._errand is not None
        try:
            if self._errand.take(answer, size, self._gate):
                self._errand = None
            else:
                self._ask(self._errand)
        except CouldNotRunError as error:
            self.chore_failed(str(error))

    def _result(self, number: Json, result: JsonObject) -> None:
        if VERSION_KEY in meta_of(self._manner.last):
            result = result | {"resultType": "complete"}
        self._wires.to_agent(write({"jsonrpc": "2.0", "id": number, "result": result}))

    def _error(self, number: Json, code: int, text: str) -> None:
        self._wires.to_agent(
            write({"jsonrpc": "2.0", "id": number, "error": {"code": code, "message": text}})
        )
