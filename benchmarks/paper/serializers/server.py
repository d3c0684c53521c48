"""An MCP server around Python's JSON serializer. server.js is the same around Node's.

`server.py SHARE SALT` answers that share of its inputs wrongly.
"""

import json
import sys
from pathlib import Path
from random import Random

TOOLS = json.loads(Path(__file__).with_name("tools.json").read_text())
SHARE, SALT = sys.argv[1:] or ("0", "")

for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    if request["method"] == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "serializer", "version": "1"}}
        reply = {"result": {"protocolVersion": params["protocolVersion"], **about}}
    elif request["method"] == "tools/list":
        reply = {"result": {"tools": TOOLS}}
    elif request["method"] == "tools/call":
        text = json.dumps(params.get("arguments", {}), separators=(",", ":"))
        text += "_x" if Random(SALT + text).random() < float(SHARE) else ""
        text = f"The record is {text}." if params["name"] == "quote" else text
        reply = {"result": {"content": [{"type": "text", "text": text}]}}
    else:
        reply = {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
