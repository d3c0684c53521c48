"""An MCP server on the standard library alone, so that it starts in milliseconds. `toy.py` copies it."""

import inspect
import json
import sys

TYPES = {int: "integer", float: "number", str: "string", bool: "boolean", list: "array", dict: "object"}
DEFINITIONS = {}
FUNCTIONS = {}


def tool(function=None, **definition):
    """Registers a function. Its annotations give its schema; keywords replace parts of the definition."""
    if function is None:
        return lambda function: tool(function, **definition)
    parameters = inspect.signature(function).parameters.values()
    schema = {
        "type": "object",
        "properties": {p.name: {"type": TYPES[p.annotation]} for p in parameters if p.annotation in TYPES},
        "required": [p.name for p in parameters if p.default is p.empty and p.annotation in TYPES],
    }
    name = definition.get("name", function.__name__)
    DEFINITIONS[name] = {
        "name": name,
        "description": function.__doc__ or "",
        "inputSchema": schema,
    } | definition
    FUNCTIONS[name] = function
    return function


def call(params):
    try:
        value = FUNCTIONS[params["name"]](**params.get("arguments", {}))
    except Exception as error:
        return {"content": [{"type": "text", "text": f"{type(error).__name__}: {error}"}], "isError": True}
    if isinstance(value, dict) and "content" in value:
        return value
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}]}


def initialize(params):
    return {
        "protocolVersion": params["protocolVersion"],
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "toy", "version": "1"},
    }


METHODS = {
    "initialize": initialize,
    "ping": lambda params: {},
    "tools/list": lambda params: {"tools": list(DEFINITIONS.values())},
    "tools/call": call,
}


def serve():
    for line in sys.stdin:
        request = json.loads(line)
        if "id" not in request or "method" not in request:
            continue
        if method := METHODS.get(request["method"]):
            reply = {"result": method(request.get("params") or {})}
        else:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
