"""The requests that a server has yet to answer, under the ids that it knows them by. No I/O."""

from msgspec import Struct

from probeid.model.launch import Generation
from probeid.model.values import Json, JsonObject
from probeid_orchestrator.proxy.routing.client_style import PROGRESS_TOKEN, IdSequence, RequestId
from probeid_orchestrator.proxy.routing.messages import generation_of, meta_of, rewrite
from probeid_workers.protocol.envelopes import id_number

ID_TYPES = (int, str, float)

_SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"
_LISTEN = "subscriptions/listen"


class Pending(Struct, frozen=True):
    """A request that the server has yet to answer."""

    method: str
    agent_id: RequestId | None  # None for a request of our own.
    generation: Generation
    tool: str | None = None
    token: Json = None  # For progress, as the server knows it.
    agent_token: Json = None


class PendingRequests:
    """Maps the ids and progress tokens of requests in flight between the agent and the server."""

    def __init__(self) -> None:
        self._ids: IdSequence | None = None
        self._pending: dict[RequestId, Pending] = {}

    def awaits(self, method: str | None = None) -> bool:
        """Whether a request of the agent's is in flight. A subscription does not count, as it never ends."""
        return any(
            one.agent_id is not None and one.method != _LISTEN and method in (None, one.method)
            for one in self._pending.values()
        )

    def new_id(self, like: RequestId, *, own: bool) -> RequestId:
        """`like` is an id of the agent's. Its first sets the style of all."""
        ids = self._ids = self._ids or IdSequence(like)
        number = ids.take(None if own else like)
        while number in self._pending:
            number = f"{ids.take()}{len(self._pending)}"
        return number

    def enter(self, data: bytes, request: JsonObject, tool: str | None = None) -> bytes:
        """Notes a request of the agent's, and makes it what the server is to get."""
        agent_id = request["id"]
        number = self.new_id(agent_id, own=False)
        token = agent_token = meta_of(request).get(PROGRESS_TOKEN)
        if token == agent_id or type(token) is int:  # Most clients count these as they do ids.
            token = number
            data = rewrite(data, request, token, "params", "_meta", PROGRESS_TOKEN)
        self._pending[number] = Pending(
            request["method"], agent_id, generation_of(request), tool, token, agent_token
        )
        return rewrite(data, request, number, "id")

    def enter_own(self, request: JsonObject) -> None:
        token = meta_of(request).get(PROGRESS_TOKEN)
        self._pending[request["id"]] = Pending(request["method"], None, generation_of(request), token=token)

    def settle(self, number: Json) -> Pending | None:
        """None for an answer to nothing, or a second answer."""
        pending = self._pending.pop(number, None) if type(number) in ID_TYPES else None
        if pending is None and (counted := id_number(number)) is not None:
            return self._pending.pop(counted, None)
        return pending

    def cancel(self, agent_id: Json) -> RequestId | None:
        """Forgets a request of the agent's, and returns the server's id for it."""
        for number, one in self._pending.items():
            if one.agent_id is not None and one.agent_id == agent_id:
                del self._pending[number]
                return number
        return None

    def for_agent(self, data: bytes, answer: JsonObject, pending: Pending) -> bytes:
        if pending.method == _LISTEN and _SUBSCRIPTION in meta_of(answer, "result"):
            data = rewrite(data, answer, pending.agent_id, "result", "_meta", _SUBSCRIPTION)
        return rewrite(data, answer, pending.agent_id, "id")

    def notice_for_agent(self, data: bytes, notice: JsonObject) -> bytes | None:
        """A notification, with the agent's ids in it. None if it is about a request of our own."""
        params = notice.get("params")
        if not isinstance(params, dict):
            return data
        if notice["method"] == "notifications/progress" and (token := params.get(PROGRESS_TOKEN)) is not None:
            about = next((one for one in self._pending.values() if one.token == token), None)
            if about and about.agent_id is None:
                return None
            return rewrite(data, notice, about.agent_token, "params", PROGRESS_TOKEN) if about else data
        if about := self._subscription(meta_of(notice).get(_SUBSCRIPTION)):
            data = rewrite(data, notice, about.agent_id, "params", "_meta", _SUBSCRIPTION)
        is_cancellation = notice["method"] == "notifications/cancelled"
        if is_cancellation and (about := self._subscription(params.get("requestId"))):
            data = rewrite(data, notice, about.agent_id, "params", "requestId")
        return data

    def _subscription(self, number: Json) -> Pending | None:
        pending = self._pending.get(number) if type(number) in ID_TYPES else None
        return pending if pending and pending.method == _LISTEN else None
