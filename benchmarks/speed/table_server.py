"""`table_server.py ROWS TOOLS`: an MCP server whose tools each answer with a table."""

import json
import sys

ROWS, TOOLS = map(int, sys.argv[1:])
SCHEMA = {"type": "object", "properties": {"seed": {"type": "integer"}}, "required": ["seed"]}


def call(params):
    try:
        seed = params["arguments"]["seed"]
        text = json.dumps([{"row": row, "value": seed * row % 9973} for row in range(ROWS)])
    except (KeyError, TypeError) as error:
        return {"content": [{"type": "text", "text": repr(error)}], "isError": True}
    return {"content": [{"type": "text", "text": text}]}


METHODS = {
    "initialize": lambda params: {
        "protocolVersion": params["protocolVersion"],
        "capabilities": {"tools": {}},
    },
    "tools/list": lambda _: {"tools": [{"name": f"table{n}", "inputSchema": SCHEMA} for n in range(TOOLS)]},
    "tools/call": call,
}

for request in map(json.loads, sys.stdin):
    if "id" not in request:
        continue
    if method := METHODS.get(request["method"]):
        reply = {"result": method(request.get("params"))}
    else:
        reply = {"error": {"code": -32601, "message": "Method not found"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
