"""Answers and records a sandbox's traffic, in a process of ours that the command cannot reach."""

import re
import socket
from collections.abc import Iterable
from contextlib import ExitStack
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network
from typing import TYPE_CHECKING

from probeid_sandbox.interface import HttpReply, Respond, Spec
from probeid_sandbox.network import names
from probeid_sandbox.network.event_log import Event, NetworkEventLog
from probeid_sandbox.network.listener import WEB_PORTS, MakeSocket, NetworkListener

if TYPE_CHECKING:
    from probeid_sandbox.network.authority import CertificateAuthority

_URL_WITH_PORT = re.compile(r"https?://(?:[^/@\s]*@)?([a-z0-9_.-]+):(\d{1,5})\b")
_CACHED_CERTIFICATES = 64


class BaseRecorder:
    """Answers and records what a listener hands over, wherever that listener runs.

    URLs in the command and its variables are answered too, whatever port they name.
    """

    def __init__(self, authority: "CertificateAuthority", spec: Spec) -> None:
        self._limits, self._log = spec.limits, NetworkEventLog(spec.limits)
        self._respond: Respond = spec.respond or (lambda _: HttpReply())
        self._context_for = lru_cache(_CACHED_CERTIFICATES)(authority.context_for)
        self._addresses = names.PUBLIC_RANGE if spec.respond else names.TEST_RANGE
        self._endpoints = _named_endpoints((*spec.command, *spec.env.values()), self._addresses)

    def add_contact(self, kind: str, host: str, port: int | None = None) -> None:
        self._log.add_contact(kind, host, port)

    def serve(self, connection: socket.socket, host: str, port: int) -> None:
        from probeid_sandbox.network.web import HttpResponder  # Most commands never connect.

        responder = HttpResponder(host, port, self._log, self._limits.request_bytes, self._respond)
        responder.serve(connection, self._context_for)


class NetworkRecorder(BaseRecorder):
    """Records DNS, TCP, UDP and HTTP traffic through sockets that were made in the sandbox's namespace."""

    def __init__(
        self,
        make_socket: MakeSocket,
        authority: "CertificateAuthority",
        spec: Spec,
        cleanup: ExitStack,
    ) -> None:
        super().__init__(authority, spec)
        self._listener = NetworkListener(make_socket, self._addresses, self._endpoints, self, cleanup)

    def take(self) -> tuple[Event, ...]:
        """What was attempted since this was last asked. A request that is under way is waited for."""
        self._listener.flush()
        return self._log.take()


def _named_endpoints(words: Iterable[str], addresses: IPv4Network) -> set[tuple[str, int]]:
    """Loopback addresses are left out: the command may mean to listen there itself."""
    endpoints = set()
    for host, port in _URL_WITH_PORT.findall(" ".join(words).lower()):
        try:
            address = IPv4Address(host)
        except ValueError:
            address = IPv4Address(
                "127.0.0.1" if host == "localhost" else names.address_of(host.rstrip("."), addresses)
            )
        is_remote = not (address.is_loopback or address.is_unspecified or address.is_multicast)
        if is_remote and 0 < int(port) < 65536 and int(port) not in WEB_PORTS:
            endpoints.add((str(address), int(port)))
    return endpoints
