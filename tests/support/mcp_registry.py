"""A loopback copy of the MCP registry's `GET /v0.1/servers`, after its docs. It also takes webhooks."""

import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

OFFICIAL = "io.modelcontextprotocol.registry/official"


class McpRegistry:
    def __init__(self, url):
        self.url = url
        self.queries = []
        self.posts = []
        self.canned = []  # Statuses and bodies to send first.
        self.ignored = set()  # Parameters that another registry may not know.
        self._items = {}

    def publish(self, name, version, status="active", updated=None, **fields):
        for item in self._items.values():
            if item["server"]["name"] == name:
                item["_meta"][OFFICIAL]["isLatest"] = False
        package = {
            "registryType": "npm",
            "identifier": "x",
            "version": version,
            "transport": {"type": "stdio"},
        }
        official = {
            "status": status,
            "updatedAt": (updated or datetime.now(UTC)).isoformat(),
            "isLatest": True,
        }
        server = {
            "name": name,
            "description": "A server",
            "version": version,
            **(fields or {"packages": [package]}),
        }
        self._items[f"{name}:{version}"] = {"server": server, "_meta": {OFFICIAL: official}}

    def get(self, target):
        parts = urlsplit(target)
        self.queries.append(query := {k: v for k, v in parse_qsl(parts.query) if k not in self.ignored})
        limit = int(query.get("limit", 30))
        if parts.path != "/v0.1/servers" or limit > 100:
            return 404 if limit <= 100 else 422, b"{}"
        keys = [
            key for key in sorted(self._items) if key > query.get("cursor", "") and self._wanted(key, query)
        ]
        metadata = {"count": len(keys[:limit])} | ({"nextCursor": keys[limit - 1]} if keys[limit:] else {})
        return 200, json.dumps(
            {"servers": [self._items[key] for key in keys[:limit]], "metadata": metadata}
        ).encode()

    def _wanted(self, key, query):
        official, since = self._items[key]["_meta"][OFFICIAL], query.get("updated_since")
        return (
            (official["isLatest"] or query.get("version") != "latest")
            and (official["status"] != "deleted" or since or query.get("include_deleted") == "true")
            and (not since or datetime.fromisoformat(official["updatedAt"]) > datetime.fromisoformat(since))
            and query.get("search", "").lower() in self._items[key]["server"]["name"].lower()
        )


@contextmanager
def mcp_registry():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self._reply(*(served.canned.pop(0) if served.canned else served.get(self.path)))

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not served.canned:
                served.posts.append(body)
            self._reply(*(served.canned.pop(0) if served.canned else (200, b"")))

        def _reply(self, status, body):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        served = McpRegistry(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield served
        server.shutdown()
