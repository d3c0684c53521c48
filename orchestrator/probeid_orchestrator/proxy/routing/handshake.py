"""Negotiates for the agent with a server that takes one protocol version only. No I/O."""

from probeid.model.values import JsonObject
from probeid_orchestrator.proxy.routing.client_style import RequestId
from probeid_workers.protocol.versions import other_versions


class Handshake:
    """An agent's `initialize`. The agent still decides whether it can speak the version in the answer."""

    def __init__(self, agent_id: RequestId, params: JsonObject) -> None:
        self.agent_id = agent_id
        self.rejection: JsonObject | None = None  # The first, which the agent gets if no version will do.
        self._params = params
        self._untried: list[str] = []

    def after(self, error: JsonObject) -> JsonObject | None:
        """The request to send next, or None if no version is left."""
        if self.rejection is None:
            self.rejection = error
            self._untried = other_versions(self._params.get("protocolVersion"), error)
        if not self._untried:
            return None
        params = self._params | {"protocolVersion": self._untried.pop(0)}
        return {"jsonrpc": "2.0", "id": self.agent_id, "method": "initialize", "params": params}
