"""A small MCP server on the standard library alone."""

import json
import sys
import uuid
from pathlib import Path
from urllib.parse import quote
from urllib.request import Request, urlopen


def price(item):
    return {"item": item, "cents": 3 * len(item)}


def order(item):
    Path("order.txt").write_text(ascii(item))
    return {"item": item, "id": str(uuid.uuid4())}


def stock(item):
    headers = {"User-Agent": "shop"}  # The default names Python's version.
    request = Request(f"http://warehouse.invalid/stock?item={quote(item)}", headers=headers)
    with urlopen(request, timeout=5) as reply:
        return {"item": item, "status": reply.status, "body": reply.read().decode()}


TOOLS = {tool.__name__: tool for tool in (price, order, stock)}
SCHEMA = {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]}


def call(params):
    item = params.get("arguments", {}).get("item")
    if not isinstance(item, str):
        return {"content": [{"type": "text", "text": "item must be a string"}], "isError": True}
    return {"content": [{"type": "text", "text": json.dumps(TOOLS[params["name"]](item))}]}


METHODS = {
    "initialize": lambda params: {
        "protocolVersion": params["protocolVersion"],
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "shop", "version": "1"},
    },
    "tools/list": lambda _: {"tools": [{"name": name, "inputSchema": SCHEMA} for name in TOOLS]},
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
