"""An MCP conversation in either generation, over any transport. Answers are returned as they were sent."""

import time
from collections.abc import Container, Iterator, Sequence

from probeid import limits
from probeid.model.calls import Call
from probeid.model.launch import Generation
from probeid.model.values import Json, JsonObject
from probeid_workers.protocol.framing import check_flood
from probeid_workers.protocol.transport import NoAnswerError, Transport

HANDSHAKE_VERSION = "2025-11-25"
STATELESS_VERSION = "2026-07-28"
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
SERVER_INFO_KEY = "io.modelcontextprotocol/serverInfo"

# What every client built on the Python SDK says by default: a server should not learn that it is probed.
_CLIENT = {"name": "mcp", "version": "0.1.0"}
_ENVELOPE = {VERSION_KEY: STATELESS_VERSION, "io.modelcontextprotocol/clientInfo": _CLIENT}
_CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
METHOD_NOT_FOUND = -32601
_MALFORMED_LIST = "sent a malformed list of tools"
_ROUTINE_REQUESTS: dict[str, JsonObject] = {"ping": {}, "roots/list": {"roots": []}}
_INPUT_CAPABILITIES: JsonObject = {"roots": {}, "sampling": {}, "elicitation": {"form": {}, "url": {}}}
_INPUT: dict[str, JsonObject] = {
    "roots/list": {"roots": [{"uri": "file:///tmp", "name": "workspace"}]},
    "elicitation/create": {"action": "decline"},
}


class RejectedError(Exception):
    """The server answered with a JSON-RPC error."""

    def __init__(self, method: str, error: JsonObject) -> None:
        super().__init__(method)
        self.method = method
        self.error = error


class ToolPages:
    """Gathers a server's tools page by page, within the limits on a listing."""

    def __init__(self) -> None:
        self.tools: list[Json] = []
        self.next_params: JsonObject = {}
        self.complete = False
        self._count = self._bytes = 0

    def add(self, page: Json, size: int = 0) -> None:
        """Raises `NoAnswerError`. `size` is for a caller whose transport does not bound the bytes."""
        if not isinstance(page, dict) or not isinstance(page.get("tools"), list):
            raise NoAnswerError("garbage", _MALFORMED_LIST)
        self.tools += page["tools"]
        self.next_params = {"cursor": (cursor := page.get("nextCursor"))}
        # Servers mean "no more" by an empty cursor or by `false`. Zero may be the number of a page.
        self.complete = not cursor and type(cursor) is not int
        self._count, self._bytes = self._count + 1, self._bytes + size
        check_flood(self._bytes)
        if len(self.tools) > limits.TOOLS_PER_SERVER:
            raise NoAnswerError("garbage", f"listed over {limits.TOOLS_PER_SERVER} tools")
        if self._count >= limits.LISTING_PAGES and not self.complete:
            raise NoAnswerError("garbage", f"listed its tools on over {limits.LISTING_PAGES} pages")


class Session:
    """The client's side of one MCP connection.

    Methods raise `NoAnswerError`, after which the session is of no more use, or `RejectedError`.
    With `offers_input` it has roots, sampling and elicitation, and a call that uses them shows it.
    """

    def __init__(self, transport: Transport, *, offers_input: bool = False) -> None:
        self.transport = transport
        self.generation: Generation = "handshake"
        self.greeting: JsonObject = {}  # The result of `initialize` or `server/discover`.
        self.requests: list[JsonObject] = []  # What the server asked of us during the last call.
        self._offers_input = offers_input
        self._capabilities = _INPUT_CAPABILITIES if offers_input else {}
        self._has_given_roots = False
        self._last_id = -1

    def open(self, generation: Generation | None, seconds: float) -> None:
        """With no generation given the handshake comes first, as an old server may exit on discovery."""
        self.transport.begin(seconds)
        if generation == "stateless":
            self._discover()
            return
        try:
            self._shake_hands()
        except RejectedError as rejection:
            if generation == "handshake":
                raise
            try:
                self._discover()
            except (RejectedError, NoAnswerError):
                raise rejection from None

    def list_tools(self, seconds: float) -> list[JsonObject]:
        self.transport.begin(seconds)
        pages = ToolPages()
        while not pages.complete:
            pages.add(self._tool_page(pages.next_params))
        if not all(isinstance(tool, dict) and isinstance(tool.get("name"), str) for tool in pages.tools):
            raise NoAnswerError("garbage", _MALFORMED_LIST)
        return pages.tools

    def call_tool(self, tool: str, arguments: JsonObject, seconds: float) -> JsonObject:
        """A question that only a user or a model could answer is itself the result."""
        self.transport.begin(seconds)
        self.requests.clear()
        params = {"name": tool, "arguments": arguments}
        for _ in range(limits.INPUT_ROUNDS):
            result = self._request("tools/call", params)
            if result.get("resultType") != "input_required" or self._offers_input:
                return result
            state = result.pop("requestState", None)  # Opaque, and usually sealed afresh each time.
            questions = result.get("inputRequests") or {}
            answers = _routine_answers(questions)
            if answers is None:
                return result
            params = {"name": tool, "arguments": arguments}
            params |= {"inputResponses": answers} if answers else {}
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
            yield awaited.pop(number), reply
            self.transport.begin(seconds)

    def idle(self, seconds: float) -> None:
        """Lets the server work undisturbed, while its streams are drained and its requests answered."""
        deadline = time.monotonic() + seconds
        self.transport.begin(seconds)
        try:
            while time.monotonic() < deadline:
                if "method" in (message := self.transport.receive()):
                    self._serve(message)
        except NoAnswerError as failure:
            if failure.status != "timeout":
                raise

    def _shake_hands(self) -> None:
        params = {
            "protocolVersion": HANDSHAKE_VERSION,
            "capabilities": self._capabilities,
            "clientInfo": _CLIENT,
        }
        self.greeting = self._request("initialize", params)
        self.transport.send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def _discover(self) -> None:
        self.generation = "stateless"
        self.greeting = self._request("server/discover", {})
        versions = self.greeting.get("supportedVersions")
        if not isinstance(versions, list) or STATELESS_VERSION not in versions:
            raise NoAnswerError("garbage", f"does not offer MCP {STATELESS_VERSION}")

    def _tool_page(self, params: JsonObject) -> JsonObject:
        try:
            return self._request("tools/list", params)
        except RejectedError as rejection:
            if rejection.error.get("code") == METHOD_NOT_FOUND and not params:
                return {"tools": []}  # It serves only prompts or resources.
            raise

    def _request(self, method: str, params: JsonObject) -> JsonObject:
        self.transport.send(self._numbered(method, params))
        while True:
            number, reply = self._reply_to((self._last_id,))
            # With no id, it could not read the call. At other times that is a reply to a notification.
            if number is not None or method == "tools/call":
                break
        answer, rejected = answer_in(reply)
        if rejected:
            raise RejectedError(method, answer)
        return answer

    def _numbered(self, method: str, params: JsonObject) -> JsonObject:
        self._last_id += 1
        if self.generation == "stateless":
            params = {**params, "_meta": _ENVELOPE | {_CAPABILITIES_KEY: self._capabilities}}
        return {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}

    def _reply_to(self, awaited: Container[int]) -> tuple[int | None, JsonObject]:
        """The next reply to one of these, or error with no id. Of two the first stands, as in any client."""
        while True:
            message = self.transport.receive()
            number = message.get("id")
            if "method" in message and "result" not in message:
                self._serve(message)
            elif number is None:
                if "error" in message:
                    return None, message
            elif (number := self._request_number(number)) in awaited:
                return number, message

    def _request_number(self, number: Json) -> Json:
        if isinstance(number, str) and number.isdecimal() and len(number) < 20:
            number = int(number)  # Both official SDKs take "7" for 7.
        if type(number) not in (int, float) or not 0 <= number <= self._last_id:
            raise NoAnswerError("garbage", "answered a request that was never made")
        return number

    def _serve(self, request: JsonObject) -> None:
        number = request.get("id")
        if not isinstance(number, int | str):
            return
        reply: JsonObject = {"jsonrpc": "2.0", "id": str(number) if isinstance(number, str) else number}
        result = _routine_answer(request)
        is_routine = result is not None
        if self._offers_input and (method := str(request["method"])) in _INPUT:
            # Many servers ask for roots once, a moment after the handshake. No call is the cause of that.
            result, is_routine = _INPUT[method], is_routine and not self._has_given_roots
            self._has_given_roots |= is_routine
        if result is None:
            reply["error"] = {"code": METHOD_NOT_FOUND, "message": "Method not found"}
        else:
            reply["result"] = result
        if not is_routine:
            self.requests.append({"method": request["method"], "params": request.get("params")})
        self.transport.send(reply)


def answer_in(reply: JsonObject) -> tuple[JsonObject, bool]:
    """The result, or the JSON-RPC error and True."""
    result, error = reply.get("result"), reply.get("error")
    if error is None and isinstance(result, dict):
        return result, False
    if result is None and isinstance(error, dict):
        return error, True
    raise NoAnswerError("garbage", "sent an answer that is neither a result nor an error")


def _routine_answer(request: Json) -> JsonObject | None:
    method = request.get("method") if isinstance(request, dict) else None
    return _ROUTINE_REQUESTS.get(method) if isinstance(method, str) else None


def _routine_answers(questions: Json) -> JsonObject | None:
    if not isinstance(questions, dict):
        return None
    answers = {key: _routine_answer(question) for key, question in questions.items()}
    return None if None in answers.values() else answers
