"""The least that makes calls one at a time: `bare_client.py CALLS.json COMMAND...`."""

import json
import subprocess
import sys
from pathlib import Path

server = subprocess.Popen(
    sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
)


def send(**message: object) -> None:
    server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    server.stdin.flush()


def request(number: int, method: str, params: object) -> None:
    send(id=number, method=method, params=params)
    while json.loads(server.stdout.readline()).get("id") != number:
        pass


client = {"name": "bare", "version": "1"}
request(0, "initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
send(method="notifications/initialized")
for number, call in enumerate(json.loads(Path(sys.argv[1]).read_text()), 1):
    request(number, "tools/call", call)
server.kill()
server.wait()
