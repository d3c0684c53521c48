"""Web servers on loopback, in this process."""

import json
import socket
import threading
import time
from contextlib import contextmanager

import uvicorn


def listener():
    listening = socket.socket()
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listening.bind(("127.0.0.1", 0))
    return listening, f"http://127.0.0.1:{listening.getsockname()[1]}"


class Front:
    """Stands before an application, notes each request, and lets `intercept` answer in its stead.

    `intercept(request, message)` returns a Starlette response or None.
    """

    def __init__(self, app=None, intercept=None):
        self.app = app
        self.intercept = intercept
        self.seen = []  # Time, request and message.

    async def __call__(self, scope, receive, send):
        from starlette.requests import Request
        from starlette.responses import Response

        if scope["type"] != "http":
            return await self.app(scope, receive, send) if self.app else None
        request = Request(scope, receive)
        body = await request.body()
        message = json.loads(body) if body.startswith(b"{") else {}
        self.seen.append((time.monotonic(), request, message))
        unread = [{"type": "http.request", "body": body}]

        async def replay():
            return unread.pop() if unread else await receive()

        answer = self.intercept and self.intercept(request, message)
        return await (answer or self.app or Response(status_code=404))(scope, replay, send)

    def calls(self):
        return [(at, request, message) for at, request, message in self.seen if is_call(message)]


def is_call(message):
    return message.get("method") == "tools/call"


@contextmanager
def web_server(app, place=None):
    """Yields the origin. `place` is a result of `listener`, for an application that must know it first."""
    from sse_starlette.sse import AppStatus

    AppStatus.disable_automatic_graceful_drain()  # Else one server's end would close the streams of all.
    listening, origin = place or listener()
    listening.listen()
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=0.2))
    thread = threading.Thread(target=server.run, args=([listening],), daemon=True)
    thread.start()
    try:
        yield origin
    finally:
        server.should_exit = True
        thread.join(30)
        listening.close()
