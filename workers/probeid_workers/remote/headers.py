"""The HTTP headers that go with a message. No I/O."""

from collections.abc import Mapping

from probeid.model.values import JsonObject
from probeid_workers.protocol.session import VERSION_KEY

SESSION = "mcp-session-id"
_VERSION = "mcp-protocol-version"


class Headers:
    """Makes a connection's headers, which repeat what the handshake and the tools' schemas have said."""

    def __init__(self) -> None:
        self.session: str | None = None
        self._stateless_version: str | None = None
        self._version: str | None = None
        self._schemas: dict[str, JsonObject] = {}

    @property
    def stateless(self) -> bool:
        return self._stateless_version is not None

    def of_connection(self) -> dict[str, str]:
        return {name: value for name, value in ((SESSION, self.session), (_VERSION, self._version)) if value}

    def of_message(self, message: JsonObject) -> dict[str, str]:
        headers = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
        method, params = message.get("method"), _field(message, "params")
        version = _field(params, "_meta").get(VERSION_KEY)
        if method == "initialize":
            self._stateless_version = None
            return headers
        if not isinstance(version, str) and self.session is None:
            version = self._stateless_version  # Or the server would take it for the older generation.
        if not (isinstance(version, str) and isinstance(method, str)):
            return headers | self.of_connection()
        self._stateless_version = version
        return headers | self._routing(version, method, params)

    def learn_session(
        self, message: JsonObject, sent: Mapping[str, str], received: Mapping[str, str]
    ) -> None:
        """A server may name its session late, or rename it. A reply from an earlier session does neither."""
        if message.get("method") == "initialize":
            self.session = received.get(SESSION)
        elif sent.get(SESSION) == self.session and not self.stateless:
            self.session = received.get(SESSION) or self.session

    def learn(self, request: JsonObject, answer: JsonObject) -> None:
        result = _field(answer, "result")
        version, tools = result.get("protocolVersion"), result.get("tools")
        if request["method"] == "initialize" and isinstance(version, str):
            self._version = version if version.isascii() and version.isprintable() else None
        elif request["method"] == "tools/list" and isinstance(tools, list):
            named = (tool for tool in tools if isinstance(tool, dict))
            self._schemas |= {str(tool.get("name")): _field(tool, "inputSchema") for tool in named}

    def _routing(self, version: str, method: str, params: JsonObject) -> dict[str, str]:
        from mcp.shared import inbound  # The SDK takes seconds to import.

        headers = {_VERSION: version, inbound.MCP_METHOD_HEADER: method}
        name = params.get(
            "taskId" if method.startswith("tasks/") else inbound.NAME_BEARING_METHODS.get(method, "")
        )
        try:
            if isinstance(name, str):
                headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            schema = self._schemas.get(str(name)) if method == "tools/call" else None
            if schema and inbound.find_invalid_x_mcp_header(schema) is None:
                mapped = inbound.x_mcp_header_map(schema)
                headers |= inbound.mcp_param_headers(mapped, _field(params, "arguments"))
        except UnicodeEncodeError:
            pass  # No header can carry a lone surrogate, so it is for the server to reject the request.
        return headers


def _field(value: JsonObject, key: str) -> JsonObject:
    child = value.get(key)
    return child if isinstance(child, dict) else {}
