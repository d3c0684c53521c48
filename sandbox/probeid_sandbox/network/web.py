"""Takes one HTTP or HTTPS request from a connection, records it, and answers it."""

import hashlib
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from http.client import responses

import h11

from probeid_sandbox.interface import HttpReply, Respond
from probeid_sandbox.network.event_log import Event, NetworkEventLog

_TLS_HANDSHAKE = b"\x16"
_READ_BYTES = 1 << 16


class HttpResponder:
    """Records and answers the request on one connection, which was headed for `host` and `port`."""

    def __init__(
        self, host: str, port: int, log: NetworkEventLog, request_bytes: int, respond: Respond
    ) -> None:
        self._respond = respond
        self._host, self._port, self._log, self._request_bytes = host, port, log, request_bytes

    def serve(self, connection: socket.socket, context_for: Callable[[str], ssl.SSLContext]) -> None:
        # What is not HTTP, or distrusts the certificate, stays on record as a connection.
        with connection, suppress(OSError, ValueError, h11.ProtocolError):
            if connection.recv(1, socket.MSG_PEEK) != _TLS_HANDSHAKE:
                self._answer(connection, "http")
                return

            def choose_certificate(
                secured: ssl.SSLSocket | ssl.SSLObject, name: str | None, _: object
            ) -> None:
                self._log.add_contact("tls", (name or self._host).lower(), self._port)
                with suppress(ValueError):
                    secured.context = context_for(name or self._host)

            handshake = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            handshake.num_tickets = 0
            handshake.sni_callback = choose_certificate
            with handshake.wrap_socket(connection, server_side=True) as secured:
                self._answer(secured, "https")

    def _answer(self, connection: socket.socket, scheme: str) -> None:
        parser = h11.Connection(h11.SERVER)
        head = _next_event(parser, connection)
        if not isinstance(head, h11.Request):
            return
        body, size, digest = bytearray(), 0, hashlib.sha256()
        try:
            while isinstance(part := _next_event(parser, connection), h11.Data):
                body += part.data[: self._request_bytes - len(body)]
                size += len(part.data)
                digest.update(part.data)
        finally:  # A request that breaks off has still said something.
            request = self._describe(head, scheme) | {"body": bytes(body)}
            if size > len(body):
                request |= {"body_bytes": size, "body_sha256": digest.hexdigest()}
            head_bytes = len(head.target) + sum(len(name) + len(value) for name, value in head.headers)
            reply = HttpReply()
            try:
                reply = self._respond(request)
            finally:  # No request may escape the record by making the responder fail.
                self._log.add_request(request | dict(reply.marks), head_bytes + len(body))
        connection.sendall(_head_of(reply) + (b"" if head.method == b"HEAD" else reply.body))

    def _describe(self, head: h11.Request, scheme: str) -> Event:
        headers: dict[str, list[str]] = {}
        for name, value in head.headers:
            headers.setdefault(name.decode(), []).append(value.decode(errors="backslashreplace"))
        return {
            "kind": "http",
            "scheme": scheme,
            "host": self._host,
            "port": self._port,
            "method": head.method.decode(),
            "path": head.target.decode(errors="backslashreplace"),
            "headers": {name: ", ".join(values) for name, values in headers.items()},
        }


def _head_of(reply: HttpReply) -> bytes:
    """One request to a connection, so that no call depends on an earlier one."""
    return (
        f"HTTP/1.1 {reply.status} {responses.get(reply.status, '')}\r\nContent-Type: {reply.content_type}\r\n"
        f"Content-Length: {len(reply.body)}\r\nConnection: close\r\n\r\n"
    ).encode()


def _next_event(parser: h11.Connection, connection: socket.socket) -> object:
    while (event := parser.next_event()) is h11.NEED_DATA:
        if parser.they_are_waiting_for_100_continue:
            connection.sendall(parser.send(h11.InformationalResponse(status_code=100, headers=[])))
        parser.receive_data(connection.recv(_READ_BYTES))
    return event
