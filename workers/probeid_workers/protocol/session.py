"""An MCP conversation in either generation, over any transport. Answers are returned as they were sent."""

import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from functools import partial

from probeid import limits
from probeid.model.calls import Call
from probeid.model.launch import Client, Generation
from probeid.model.values import Json, JsonObject
from probeid_workers.protocol.answered import AnsweredRequests
from probeid_workers.protocol.envelopes import METHOD_NOT_FOUND, id_number
from probeid_workers.protocol.inputs import ROOTS, Inputs
from probeid_workers.protocol.pages import Pages
from probeid_workers.protocol.tasks import POLL, NoResultError, RunningTask, may_be_a_task, task_in
from probeid_workers.protocol.transport import NoAnswerError, Transport, timed_out
from probeid_workers.protocol.versions import (
    HANDSHAKE_VERSIONS,
    STATELESS_VERSION,
    other_versions,
    versions_named,
)

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
SERVER_INFO_KEY = "io.modelcontextprotocol/serverInfo"

_CLIENT_KEY = "io.modelcontextprotocol/clientInfo"
_CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
_DISCOVER = "server/discover"
_CALLS = ("tools/call", "prompts/get", "resources/read")


class RejectedError(Exception):
    """The server answered with a JSON-RPC error."""

    def __init__(self, method: str, error: JsonObject) -> None:
        super().__init__(method)
        self.method = method
        self.error = error


class Session:
    """The client's side of one MCP connection.

    Methods raise `NoAnswerError`, after which the session is of no more use, or `RejectedError`.
    """

    def __init__(self, transport: Transport, client: Client | None, inputs: Inputs) -> None:
        self.transport = transport
        self.client = client
        self.generation: Generation = "handshake"
        self.greeting: JsonObject = {}  # The result of `initialize` or `server/discover`.
        self.requests: list[JsonObject] = []  # What the server asked of us during the last call.
        self.has_announced = False  # A change to its tools.
        self.opened = 0.0
        self._inputs = inputs
        self._info = {"name": (client or Client()).name, "version": "0.1.0"}
        self._tasked: set[str] = set()  # Tools that are to be called as tasks.
        self._has_given_roots = False
        self._answered = AnsweredRequests()
        self._held: JsonObject | None = None  # It came after an answer, and belongs to the next exchange.
        # Some servers take id 0 for none, which the Python SDK never sends. Older banks began with it.
        self._last_id = 0 if client else -1

    def open(self, generation: Generation | None, version: str, seconds: float) -> None:
        """Offers `version` first, and the other generation too if none is given."""
        self.transport.begin(seconds)
        handshake = HANDSHAKE_VERSIONS[0] if version == STATELESS_VERSION else version
        steps: list[Callable[[], None]] = [partial(self._shake_hands, handshake), self._discover]
        if version == STATELESS_VERSION:
            steps.reverse()
        try:
            steps[0]()
        except RejectedError as rejection:
            if generation:
                raise
            try:
                steps[1]()
            except (RejectedError, NoAnswerError):
                if self.generation == "handshake":  # Its failure says more than that of discovery.
                    raise
                raise rejection from None
        self.opened = time.monotonic()

    def declared(self, capability: str) -> JsonObject | None:
        capabilities = self.greeting.get("capabilities")
        found = capabilities.get(capability) if isinstance(capabilities, dict) else None
        return found if isinstance(found, dict) else None

    def list_tools(self, seconds: float) -> list[JsonObject]:
        tools = self.list_all("tools/list", "tools", seconds)
        if not all(isinstance(tool, dict) and isinstance(tool.get("name"), str) for tool in tools):
            raise Pages().malformed()
        if self._inputs.runs_tasks and self.generation == "handshake" and self.declared("tasks") is not None:
            self._tasked = {tool["name"] for tool in tools if may_be_a_task(tool)}
        return tools

    def list_all(self, method: str, key: str, seconds: float) -> list[Json]:
        self.transport.begin(seconds)
        self.requests.clear()
        pages = Pages(key, follows_empty_cursor=self.client is not None)
        while not pages.complete:
            try:
                pages.add(self._request(method, pages.next_params))
            except RejectedError as rejection:
                is_unknown = rejection.error.get("code") == METHOD_NOT_FOUND and not pages.next_params
                if not (is_unknown or pages.may_be_past_the_end):
                    raise
                break
        return pages.items

    def call_tool(self, tool: str, arguments: JsonObject, seconds: float) -> JsonObject:
        as_task: JsonObject = {"task": {}} if tool in self._tasked else {}
        result = self.call("tools/call", {"name": tool, "arguments": arguments} | as_task, seconds)
        match result:
            case {"task": {"taskId": str(task)}} if as_task:
                return self._request("tasks/result", {"taskId": task})
        return result

    def call(self, method: str, asked: JsonObject, seconds: float) -> JsonObject:
        """A question that this client cannot answer is itself the result."""
        deadline = time.monotonic() + seconds
        self.transport.begin(seconds)
        self.requests.clear()
        params = asked
        for _ in range(limits.INPUT_ROUNDS):
            result = self._request(method, params)
            if self._inputs.runs_tasks and (task := task_in(result)):
                return self._result_of(task, deadline)
            if result.get("resultType") != "input_required" or self._inputs.shows_roots:
                return result
            state = result.pop("requestState", None)  # Opaque, and usually sealed afresh each time.
            answers = self._replies_to(result.get("inputRequests") or {})
            if answers is None:
                return result
            params = asked | ({"inputResponses": answers} if answers else {})
            params |= {} if state is None else {"requestState": state}
        return result

    def call_together(self, calls: Sequence[Call], seconds: float) -> Iterator[tuple[int, JsonObject]]:
        """Sends every call at once, and yields each reply as it comes, with its call's place."""
        self.transport.begin(seconds)
        self.requests.clear()
        sent = [self._numbered("tools/call", {"name": one.tool, "arguments": one.arguments}) for one in calls]
        self.transport.send(*sent)
        awaited = {request["id"]: place for place, request in enumerate(sent)}
        while awaited:
            number, reply = self._reply_to(awaited)
            if number is None:
                raise NoAnswerError("garbage", "sent an error that names no request")
            self._answered.add(number, reply)
            if len(awaited) == 1:
                self._look_for_second_answers()
            yield awaited.pop(number), reply
            self.transport.begin(seconds)

    def idle(self, seconds: float) -> None:
        """Lets the server work undisturbed, while its streams are drained and its requests answered."""
        deadline = time.monotonic() + seconds
        self.transport.begin(seconds)
        try:
            while time.monotonic() < deadline:
                self._take_unasked(self._receive())
        except NoAnswerError as failure:
            if failure.status != "timeout":
                raise

    def _result_of(self, task: RunningTask, deadline: float) -> JsonObject:
        answered: set[str] = set()  # A poll may repeat a question whose reply is on its way.
        while (left := deadline + self.transport.waited_seconds - time.monotonic()) > 0:
            time.sleep(min(task.wait_seconds, left))
            try:
                state = task.after(self._request(POLL, task.params))
            except NoResultError:
                raise NoAnswerError("garbage", "ended a task with no result") from None
            if isinstance(state, RunningTask):
                task = state
                continue
            result, rejected = state
            if rejected:
                raise RejectedError(POLL, result)
            questions = result.get("inputRequests") if result.get("resultType") == "input_required" else None
            if not isinstance(questions, dict):
                return result
            answers = self._replies_to({key: one for key, one in questions.items() if key not in answered})
            if answers is None:
                return result
            if answers:
                self._request("tasks/update", task.params | {"inputResponses": answers})
            answered.update(answers)
        raise timed_out()

    def _shake_hands(self, first: str) -> None:
        self.generation = "handshake"
        try:
            self._initialize(first)
        except RejectedError as rejection:
            with suppress(NoAnswerError):  # The rejection says more than a silence after it.
                for version in other_versions(first, rejection.error):
                    with suppress(RejectedError):
                        return self._initialize(version)
            raise

    def _initialize(self, version: str) -> None:
        capabilities = self._inputs.capabilities(stateless=False)
        params = {"protocolVersion": version, "capabilities": capabilities, "clientInfo": self._info}
        self.greeting = self._request("initialize", params)
        self.transport.send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def _discover(self) -> None:
        self.generation = "stateless"
        try:
            self.greeting = self._request(_DISCOVER, {})
        except RejectedError as rejection:
            if STATELESS_VERSION not in versions_named(rejection.error):
                raise
            self.greeting = self._request(_DISCOVER, {})  # Both official SDKs take it at its word, once.
        versions = self.greeting.get("supportedVersions")
        if not isinstance(versions, list) or STATELESS_VERSION not in versions:
            raise RejectedError(_DISCOVER, {"message": f"MCP {STATELESS_VERSION} is not offered"})

    def _request(self, method: str, params: JsonObject) -> JsonObject:
        self.transport.send(self._numbered(method, params))
        while True:
            number, reply = self._reply_to((self._last_id,))
            # With no id, it could not read the call. At other times that is a reply to a notification.
            if number is not None or method in _CALLS:
                break
        self._answered.add(self._last_id, reply)
        self._look_for_second_answers()
        answer, rejected = answer_in(reply)
        if rejected:
            raise RejectedError(method, answer)
        return answer

    def _numbered(self, method: str, params: JsonObject) -> JsonObject:
        self._last_id += 1
        if self.generation == "stateless":
            capabilities = self._inputs.capabilities(stateless=True)
            meta = {VERSION_KEY: STATELESS_VERSION, _CLIENT_KEY: self._info, _CAPABILITIES_KEY: capabilities}
            params = {**params, "_meta": meta}
        return {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}

    def _reply_to(self, awaited: Container[int]) -> tuple[int | None, JsonObject]:
        """The next reply to one of these, or error with no id. As in any client, others are passed over."""
        replies_sent = 0  # Some servers take a reply for a bad request, and send an error with no id.
        while True:
            message = self._receive()
            if _is_request(message):
                self._serve(message)
                replies_sent += "id" in message
            elif message.get("id") is None and "error" in message:
                if not replies_sent:
                    return None, message
                replies_sent -= 1
            elif (number := id_number(message.get("id"))) is not None and number in awaited:
                return int(number), message
            else:
                self._answered.is_repeat(message)

    def _look_for_second_answers(self) -> None:
        """Waits only after an answer that a strict client would pass over, for the one that it would take."""
        deadline = time.monotonic() + limits.SECOND_ANSWER_SECONDS
        while self._answered.expects_more:
            left = deadline - time.monotonic()
            if left > 0 and (message := self.transport.receive_within(left)):
                self._take_unasked(message)
            else:
                self._answered.stop_expecting()
        while not self._held and (message := self.transport.receive_within(0)):
            if _is_request(message) or not self._answered.is_repeat(message):
                self._held = message

    def _receive(self) -> JsonObject:
        held, self._held = self._held, None
        return held or self.transport.receive()

    def _take_unasked(self, message: JsonObject) -> None:
        if _is_request(message):
            self._serve(message)
        else:
            self._answered.is_repeat(message)

    def _serve(self, request: JsonObject) -> None:
        number = request.get("id")
        self.has_announced |= request["method"] == "notifications/tools/list_changed"
        if not isinstance(number, int | str):
            return
        result = self._inputs.reply_to(request)
        self._note(request)
        error = {"code": METHOD_NOT_FOUND, "message": "Method not found"}
        reply: JsonObject = {"error": error} if result is None else {"result": result}
        reply = {"jsonrpc": "2.0", "id": str(number) if isinstance(number, str) else number} | reply
        self._answered.add_reply(reply)
        self.transport.send(reply)

    def _replies_to(self, questions: Json) -> JsonObject | None:
        if not isinstance(questions, dict):
            return None
        replies = {key: self._inputs.reply_to(question) for key, question in questions.items()}
        if None in replies.values():
            return None
        for question in questions.values():
            self._note(question)
        return replies

    def _note(self, request: JsonObject) -> None:
        """What a server asks of a user or a model is part of its answer."""
        method, params = request["method"], request.get("params")
        # The first request for roots often comes a moment after the handshake. No call is the cause of that.
        is_routine = method == "ping" or (
            method == ROOTS and not (self._inputs.shows_roots and self._has_given_roots)
        )
        self._has_given_roots |= method == ROOTS
        if self.client and isinstance(params, dict):
            params = {key: value for key, value in params.items() if key != "_meta"}  # It has ids alone.
        if not is_routine:
            self.requests.append({"method": method, "params": params})


def _is_request(message: JsonObject) -> bool:
    """A notification counts as one."""
    return "method" in message and "result" not in message


def answer_in(reply: JsonObject) -> tuple[JsonObject, bool]:
    """The result, or the JSON-RPC error and True."""
    result, error = reply.get("result"), reply.get("error")
    if error is None and isinstance(result, dict):
        return result, False
    if result is None and isinstance(error, dict):
        return error, True
    raise NoAnswerError("garbage", "sent an answer that is neither a result nor an error")
