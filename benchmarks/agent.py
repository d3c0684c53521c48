"""A scripted MCP client on a bare pipe, for measuring and testing what stands between it and a server."""

import json
import subprocess
from collections.abc import Sequence
from typing import Any, Self

from probeid.model.values import Json, JsonObject

_GREETING = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "agent", "version": "1"},
}


class Agent:
    def __init__(self, command: Sequence[str], **options: Any) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        assert self.process.stdin and self.process.stdout
        self._input, self._output = self.process.stdin, self.process.stdout
        self._last_id = -1
        self.heard: list[JsonObject] = []  # What came that was not an answer.

    def __enter__(self) -> Self:
        self.greeting = self.request("initialize", _GREETING)["result"]
        self.send({"method": "notifications/initialized"})
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate(timeout=60)

    def send(self, message: JsonObject) -> None:
        self._input.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        self._input.flush()

    def request(self, method: str, params: Json) -> JsonObject:
        self._last_id += 1
        self.send({"id": self._last_id, "method": method, "params": params})
        for line in self._output:
            message: JsonObject = json.loads(line)
            if "method" not in message and message.get("id") == self._last_id:
                return message
            self.heard.append(message)
        raise EOFError(f"no answer to {method}")

    def call(self, tool: str, arguments: JsonObject) -> JsonObject:
        answer = self.request("tools/call", {"name": tool, "arguments": arguments})
        result: JsonObject = answer.get("result", answer.get("error"))
        return result


def text_of(result: JsonObject) -> str:
    return "".join(block.get("text", "") for block in result.get("content", ()))


def is_blocked(result: JsonObject) -> bool:
    return result.get("isError") is True and text_of(result).startswith("ProbeID ")
