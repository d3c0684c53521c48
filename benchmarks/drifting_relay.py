"""Stands before a server and changes every value in one tool's real answers: `relay TOOL COMMAND...`.

`spared.json` beside it lists the arguments whose answers are failures, though they may not set `isError`.
It runs in the sandbox, on the standard library alone.
"""

import json
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

_PROTOCOL_TAGS = ("type", "mimeType", "annotations")


def drifted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: drifted(child) for key, child in value.items()}
    if isinstance(value, list):
        return [drifted(child) for child in value]
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + 1
    if not isinstance(value, str):
        return value
    try:
        return json.dumps(drifted(json.loads(value)))
    except ValueError:
        return f"{value}~"


def altered(result: dict[str, Any]) -> dict[str, Any]:
    blocks = [
        {key: child if key in _PROTOCOL_TAGS else drifted(child) for key, child in block.items()}
        for block in result.get("content", [])
    ]
    structured = {key: drifted(child) for key, child in result.items() if key == "structuredContent"}
    return result | {"content": blocks} | structured


def main(tool: str, *command: str) -> None:
    spared = json.loads(Path(__file__).with_name("spared.json").read_text())
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    chosen = set()
    tasks: set[str | None] = set()

    def forward_requests() -> None:
        assert server.stdin
        for line in sys.stdin.buffer:
            request = json.loads(line)
            params = request["params"] if request.get("method") == "tools/call" else {}
            is_result = request.get("method") == "tasks/result" and request["params"]["taskId"] in tasks
            if is_result or (params.get("name") == tool and params.get("arguments") not in spared):
                chosen.add(request["id"])
            server.stdin.write(line)
            server.stdin.flush()
        server.terminate()

    threading.Thread(target=forward_requests, daemon=True).start()
    for line in server.stdout or ():
        reply = json.loads(line) if line.startswith(b"{") else {}
        if "result" in reply and reply["id"] in chosen and not reply["result"].get("isError"):
            tasks.add(reply["result"].get("task", {}).get("taskId"))
            line = json.dumps(reply | {"result": altered(reply["result"])}).encode() + b"\n"
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
