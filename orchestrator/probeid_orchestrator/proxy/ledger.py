"""The requests that a server has yet to answer, under the ids that it knows them by. No I/O."""

from dataclasses import dataclass

from probeid.values import Json, JsonObject, JsonPath
from probeid_orchestrator.proxy.disguise import PROGRESS_TOKEN, Ids, RequestId, meta_of, rewritten

_SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"


@dataclass(frozen=True)
class Pending:
    method: str
    agent_id: RequestId | None  # None for a request of our own.
    tool: str | None = None
    token: Json = None  # For progress, as the server knows it.
    agent_token: Json = None


class Ledger:
    def __init__(self) -> None:
        self._ids: Ids | None = None
        self._pending: dict[RequestId, Pending] = {}

    def awaits(self, method: str | None = None) -> bool:
        """Whether a request of the agent's is in flight. A subscription does not count, as it never ends."""
        return any(
            one.agent_id is not None and one.method != "subscriptions/listen" and method in (None, one.method)
            for one in self._pending.values()
        )

    def meet(self, agents: RequestId) -> None:
        """The agent's first id sets the style of all."""
        self._ids = self._ids or Ids(agents)

    def new_id(self, agents: RequestId | None = None) -> RequestId:
        assert self._ids is not None
        number = self._ids.take(agents)
        while number in self._pending:
            number = f"{self._ids.take()}{len(self._pending)}"
        return number

    def enter(self, data: bytes, request: JsonObject, tool: str | None = None) -> tuple[bytes, JsonObject]:
        """Notes a request of the agent's, and returns it as the server is to get it."""
        agent_id, agent_token = request["id"], meta_of(request).get(PROGRESS_TOKEN)
        self.meet(agent_id)
        number, token = self.new_id(agent_id), agent_token
        if agent_token == agent_id or isinstance(
            agent_token, int
        ):  # Most clients count these as they do ids.
            token = number
            data, request = rewritten(data, request, ("params", "_meta", PROGRESS_TOKEN), token)
        self._pending[number] = Pending(request["method"], agent_id, tool, token, agent_token)
        return rewritten(data, request, ("id",), number)

    def enter_own(self, request: JsonObject) -> None:
        self._pending[request["id"]] = Pending(
            request["method"], None, token=meta_of(request).get(PROGRESS_TOKEN)
        )

    def settle(self, number: Json) -> Pending | None:
        """None for an answer to nothing, or a second answer."""
        if (
            isinstance(number, str)
            and number not in self._pending
            and number.isdecimal()
            and len(number) < 20
        ):
            number = int(number)  # Both official SDKs take "7" for 7.
        return self._pending.pop(number, None) if is_id(number) else None

    def cancel(self, agent_id: Json) -> RequestId | None:
        """Forgets a request of the agent's, and returns the server's id for it."""
        for number, one in self._pending.items():
            if one.agent_id is not None and one.agent_id == agent_id:
                del self._pending[number]
                return number
        return None

    def for_agent(self, data: bytes, message: JsonObject, pending: Pending) -> bytes:
        """An answer, under the agent's id."""
        if _SUBSCRIPTION in meta_of(message, "result"):
            data, message = rewritten(data, message, ("result", "_meta", _SUBSCRIPTION), pending.agent_id)
        return rewritten(data, message, ("id",), pending.agent_id)[0]

    def notice_for_agent(self, data: bytes, notice: JsonObject) -> bytes | None:
        """A notification, with the agent's ids in it. None if it is about a request of our own."""
        params = notice.get("params")
        if not isinstance(params, dict):
            return data
        if notice["method"] == "notifications/progress" and (token := params.get(PROGRESS_TOKEN)) is not None:
            about = next((one for one in self._pending.values() if one.token == token), None)
            if about and about.agent_id is None:
                return None
            return (
                rewritten(data, notice, ("params", PROGRESS_TOKEN), about.agent_token)[0] if about else data
            )
        places: dict[JsonPath, Json] = {
            ("params", "_meta", _SUBSCRIPTION): meta_of(notice).get(_SUBSCRIPTION)
        }
        if notice["method"] == "notifications/cancelled":
            places["params", "requestId"] = params.get("requestId")
        for path, number in places.items():
            about = self._pending.get(number) if is_id(number) else None
            if about and about.method == "subscriptions/listen":
                data, notice = rewritten(data, notice, path, about.agent_id)
        return data


def is_id(value: Json) -> bool:
    return type(value) in (int, str, float)
