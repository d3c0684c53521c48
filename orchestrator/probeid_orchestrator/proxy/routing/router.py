"""Routes the messages of one connection as the decider allows. Bytes and the time come in; no I/O is done."""

from collections import deque
from contextlib import suppress
from typing import Protocol

from msgspec import Struct, field

from probeid import limits
from probeid.bank.model import Step
from probeid.errors import CouldNotRunError
from probeid.model.launch import Generation
from probeid.model.values import Json, JsonObject
from probeid_orchestrator.proxy.decisions.decider import CallDecider, DueCheck, WaitingCall
from probeid_orchestrator.proxy.decisions.offers import LISTS
from probeid_orchestrator.proxy.decisions.policy import CallDecision, Verdicts
from probeid_orchestrator.proxy.routing import messages
from probeid_orchestrator.proxy.routing.client_style import ClientStyle, RequestId
from probeid_orchestrator.proxy.routing.handshake import Handshake
from probeid_orchestrator.proxy.routing.pending import ID_TYPES, Pending, PendingRequests
from probeid_workers.protocol.framing import encode, read
from probeid_workers.protocol.pages import Pages
from probeid_workers.protocol.tasks import POLL, RunningTask, task_in
from probeid_workers.protocol.transport import NoAnswerError

_INVALID_REQUEST, _INVALID_PARAMS, _INTERNAL_ERROR = -32600, -32602, -32603
_SCREENED = frozenset({"initialize", "server/discover", "tools/list", *LISTS})
_READ_BY_A_MODEL = ("tools", "instructions", "prompts", "resourceTemplates")


class RouterIO(Protocol):
    """What the router needs done for it, since it does no I/O itself."""

    def to_agent(self, data: bytes) -> None: ...

    def to_server(self, data: bytes, message: JsonObject) -> None: ...

    def verify(self) -> None:
        """Starts a verification, which ends in `verified` or `check_failed`."""

    def called(self, tool: str, arguments: Json) -> None:
        """Told of each call that is let through."""


class _Held(Struct):
    waiting: WaitingCall
    data: bytes
    call: JsonObject


class _RunningCheck(Struct):
    """There is one at a time, and calls wait for it."""

    check: DueCheck
    number: RequestId | None = None  # Of our request in flight. A verification makes none.
    deadline: float | None = None
    pages: Pages = field(default_factory=Pages)
    task: RunningTask | None = None  # What a probe has become, while no poll of it is in flight.
    polled: RunningTask | None = None  # The same, while one is.
    poll_at: float | None = None


class Router:
    """Passes, holds or answers each message of a connection; after any input, call `advance`."""

    def __init__(self, decider: CallDecider, io: RouterIO) -> None:
        self._decider = decider
        self._io = io
        self._pending = PendingRequests()
        self._style = ClientStyle()
        self._handshake: Handshake | None = None
        self._held: deque[_Held] = deque()
        self._running: _RunningCheck | None = None
        self._paused = False  # A check failed, and is not tried again until a call needs it.
        self.agent_has_left = False

    @property
    def holds_calls(self) -> bool:
        return bool(self._held)

    @property
    def awaits_answers(self) -> bool:
        return self._pending.awaits()

    def begin(self) -> None:
        self._start("verify")

    def agent_left(self) -> None:
        self.agent_has_left = True

    def server_left(self) -> None:
        if self._pending.awaits("initialize"):
            self._end_handshake()

    def from_agent(self, data: bytes) -> None:
        message = messages.read(data)
        if message is None or not messages.is_unambiguous(message):  # The server might read a call in it.
            self._error(None, _INVALID_REQUEST, "ProbeID relays single JSON-RPC messages only.")
        elif "method" not in message:
            self._io.to_server(data, message)
        elif message["method"] == "tools/call":
            self._hold(data, message)
        elif message["method"] == "notifications/cancelled":
            self._cancel(data, message)
        elif type(message.get("id")) in ID_TYPES:
            params = message["params"] if isinstance(message.get("params"), dict) else {}
            if message["method"] == "initialize":
                self._handshake = Handshake(message["id"], params)
            if waiting := self._decider.waiting_for(message["method"], params):
                self._held.append(_Held(waiting, data, message))
            else:
                self._io.to_server(self._pending.enter(data, message), message)
        else:
            self._io.to_server(data, message)

    def from_server(self, data: bytes, message: JsonObject | None = None) -> None:
        # What is dropped here never reaches the agent, whose client might find an unchecked answer in it.
        with suppress(NoAnswerError, RecursionError):  # It may be only just shallow enough to be read.
            found = read(data) if message is None else (data, message)
            if found and messages.is_unambiguous(found[1]):
                self._route(*found)

    def undelivered(self, request: JsonObject, cause: str) -> None:
        """The transport has given up on a message. `cause` holds nothing that the server wrote."""
        pending = self._pending.settle(request.get("id")) if "method" in request else None
        if pending and pending.agent_id is None:
            self.check_failed(cause)
        elif pending:
            self._error(pending.agent_id, _INTERNAL_ERROR, f"ProbeID: {cause}")

    def verified(self, verdicts: Verdicts) -> None:
        self._running = None
        self._decider.verified(verdicts)

    def check_failed(self, cause: str) -> None:
        if self._running:
            self._pending.settle(self._running.number)
        held, self._held, self._running, self._paused = self._held, deque(), None, True
        decisions = self._decider.failed([one.waiting for one in held], cause)
        for one, decision in zip(held, decisions, strict=True):
            self._release(one, decision)

    def advance(self, now: float) -> float | None:
        """Does what has become possible. Returns the time by which it must be called again, if any."""
        while self._held and self._running is None:
            step = self._decider.next_step(self._held[0].waiting, now)
            if isinstance(step, CallDecision):
                self._release(self._held.popleft(), step)
            else:
                self._start(step)
        if self._running is None and not self._paused and (probe := self._decider.probe_due):
            self._start(probe)
        running = self._running
        if running is None or running.number is None:
            return None
        if not self.agent_has_left and self._pending.awaits("tools/call"):  # The server may be busy with it.
            running.deadline = None
        elif running.deadline is None:
            running.deadline = now + limits.LIVE_PROBE_SECONDS
        elif now >= running.deadline:
            self.check_failed("The server did not answer a check in time.")
            return None
        return min(filter(None, (running.deadline, self._poll(running, now))), default=None)

    def _hold(self, data: bytes, call: JsonObject) -> None:
        params = call.get("params")
        tool = params.get("name") if isinstance(params, dict) else None
        if type(call.get("id")) not in ID_TYPES:
            self._error(None, _INVALID_REQUEST, "A call needs an id.")
        elif not isinstance(tool, str):
            self._error(call["id"], _INVALID_PARAMS, "A call needs the name of a tool.")
        else:
            self._style.learn(call)
            self._held.append(_Held(WaitingCall(tool), data, call))

    def _release(self, held: _Held, decision: CallDecision) -> None:
        if held.waiting.offers and decision.allowed:
            self._io.to_server(self._pending.enter(held.data, held.call), held.call)
        elif held.waiting.offers:
            code = _INVALID_PARAMS if decision.ground == "unknown" else _INTERNAL_ERROR  # As a server would.
            self._error(held.call["id"], code, decision.explained())
        elif decision.allowed:
            self._io.to_server(self._pending.enter(held.data, held.call, held.waiting.tool), held.call)
            self._io.called(held.waiting.tool, held.call["params"].get("arguments"))
        else:
            self._result(held.call["id"], decision.tool_error())

    def _cancel(self, data: bytes, notice: JsonObject) -> None:
        params = notice.get("params")
        agent_id = params.get("requestId") if isinstance(params, dict) else None
        self._held = deque(held for held in self._held if held.call["id"] != agent_id)
        if (number := self._pending.cancel(agent_id)) is not None:
            self._io.to_server(messages.rewrite(data, notice, number, "params", "requestId"), notice)

    def _route(self, data: bytes, message: JsonObject) -> None:
        if "method" not in message:
            self._answer(data, message)
        elif "id" in message:
            self._io.to_agent(data)
        else:
            if message["method"] == "notifications/tools/list_changed":
                self._decider.list_changed()
            if notice := self._pending.notice_for_agent(data, message):
                self._io.to_agent(notice)

    def _answer(self, data: bytes, answer: JsonObject) -> None:
        pending = self._pending.settle(answer.get("id"))
        if pending is None:
            return
        if pending.agent_id is None:
            try:
                self._check_answered(answer, len(data), pending.generation)
            except (CouldNotRunError, NoAnswerError) as error:
                self.check_failed(f"The server {error}." if isinstance(error, NoAnswerError) else str(error))
        elif pending.method == "initialize" and self._handshake and isinstance(answer.get("error"), dict):
            if again := self._handshake.after(answer["error"]):
                self._io.to_server(self._pending.enter(messages.write(again), again), again)
            else:
                self._end_handshake()
        elif pending.tool is not None and not (decision := self._decider.answered(pending.tool)).allowed:
            self._result(pending.agent_id, decision.tool_error(after_the_call=True))
        elif pending.method in _SCREENED and "result" in answer:
            self._screen(pending, answer)
        else:
            self._io.to_agent(self._pending.for_agent(data, answer, pending))

    def _end_handshake(self) -> None:
        handshake, self._handshake = self._handshake, None
        if handshake and handshake.rejection is not None:
            answer = {"jsonrpc": "2.0", "id": handshake.agent_id, "error": handshake.rejection}
            self._io.to_agent(messages.write(answer))

    def _screen(self, pending: Pending, answer: JsonObject) -> None:
        """Always written afresh, so that the client cannot find in the bytes what our parser did not."""
        given = answer["result"] if isinstance(answer["result"], dict) else {}
        result = {key: given[key] for key in given if not messages.is_respelt(key, _READ_BY_A_MODEL)}
        if pending.method == "tools/list":
            tools = result.get("tools")
            listed = tools if isinstance(tools, list) else []
            result["tools"] = self._decider.screen_tools(listed, pending.generation)
        elif pending.method in LISTS:
            key, prefix = LISTS[pending.method]
            listed = given[key] if isinstance(given.get(key), list) else []
            result[key] = self._decider.screen_offers(prefix, listed, pending.generation)
        elif "instructions" in result:
            result["instructions"] = self._decider.screen_instructions(result["instructions"])
        self._io.to_agent(messages.write(answer | {"id": pending.agent_id, "result": result}))

    def _start(self, check: DueCheck) -> None:
        self._running, self._paused = _RunningCheck(check), False
        if check == "verify":
            self._io.verify()
        else:
            self._ask(self._running)

    def _ask(self, running: _RunningCheck) -> None:
        running.number = number = self._pending.new_id(self._style.last["id"], own=True)
        if running.polled:
            request = self._style.request(number, POLL, running.polled.params)
        elif isinstance(running.check, Step):
            request = self._style.call(number, running.check.call.tool, running.check.call.arguments)
        else:
            request = self._style.request(number, "tools/list", running.pages.next_params)
        self._pending.enter_own(request)
        self._io.to_server(encode(request), request)

    def _poll(self, running: _RunningCheck, now: float) -> float | None:
        """Asks about a probe's task if that is due, or says when it will be."""
        if running.task is None:
            return None
        running.poll_at = running.poll_at or now + running.task.wait_seconds
        if now >= running.poll_at:
            running.polled, running.task, running.poll_at = running.task, None, None
            self._ask(running)
        return running.poll_at

    def _check_answered(self, answer: JsonObject, size: int, generation: Generation) -> None:
        running, result, error = self._running, answer.get("result"), answer.get("error")
        assert running is not None
        if isinstance(running.check, Step):
            body, rejected = (result, False) if error is None else (error, True)
            body = body if isinstance(body, dict) else {}
            state = running.polled.after(body) if running.polled else task_in(body) or (body, rejected)
            if isinstance(state, RunningTask):
                running.task = state
                return
            self._decider.probed(running.check, state[0], generation, rejected=state[1])
        else:
            running.pages.add(result, size)
            if not running.pages.complete:
                if type(running.pages.next_params["cursor"]) not in (str, int):  # We must write it back.
                    raise CouldNotRunError("The server did not list its tools.")
                self._ask(running)
                return
            self._decider.listed(running.pages, generation)
        self._running = None

    def _result(self, number: Json, result: JsonObject) -> None:
        if messages.generation_of(self._style.last) == "stateless":
            result = result | {"resultType": "complete"}
        self._io.to_agent(messages.write({"jsonrpc": "2.0", "id": number, "result": result}))

    def _error(self, number: Json, code: int, text: str) -> None:
        error = {"code": code, "message": text}
        self._io.to_agent(messages.write({"jsonrpc": "2.0", "id": number, "error": error}))
