"""Negotiates for the agent with a server that takes one protocol version only. No I/O."""

from probeid.model.values import JsonObject
from probeid_orchestrator.proxy.routing.client_style import RequestId
from probeid_workers.protocol.versions import other_versions


class Handshake:
    """An agent's `initialize`. The agent still decides whether it can speak the version in the answer."""

    def __init__(self, agent_id: RequestId, params: JsonObject) -> None:
        self._agent_id = agent_id
        self._params = params
        self._untried: list[str] | None = None

    def after(self, answer: JsonObject) -> JsonObject | None:
        """The request to send next, or None if this answer is the agent's."""
        if not isinstance(error := answer.get("error"), dict):
            return None
        if self._untried is None:
            self._untried = other_versions(self._params.get("protocolVersion"), error)
        if not self._untried:
            return None
        params = self._params | {"protocolVersion": self._untried.pop(0)}
        return {"jsonrpc": "2.0", "id": self._agent_id, "method": "initialize", "params": params}
