"""Listens in a sandbox's network namespace. Needs only the standard library, so it can run in a container."""

import select
import socket
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from ipaddress import IPv4Network
from typing import Protocol

from probeid_sandbox.limits import CONNECTION_IDLE_SECONDS, OPEN_CONNECTIONS
from probeid_sandbox.network import names, routes
from probeid_sandbox.network.packets import PacketSniffer, is_own
from probeid_sandbox.network.polling import start_polling

MakeSocket = Callable[[int, int, int], socket.socket]

_ANYWHERE = "0.0.0.0"
WEB_PORTS = (80, 443)  # The command cannot bind these, so ours never stand in its way.
_PACKET_INFO = 8  # IP_PKTINFO
_QUERIES_AT_ONCE = 1024  # More than a socket's buffer holds, yet a flood cannot keep us reading.
_UNDER_WAY_SECONDS = 1.0  # How long after it connects a request is waited for, when events are taken.


class TrafficHandler(Protocol):
    """What a listener hands its findings to, from several threads."""

    def add_contact(self, kind: str, host: str, port: int | None = None) -> None: ...

    def serve(self, connection: socket.socket, host: str, port: int) -> None:
        """Returns once the connection's request is on record and the connection is closed."""


class NetworkListener:
    """Resolves every name, sees every attempt, and accepts connections to the web's ports and `endpoints`."""

    def __init__(
        self,
        make_socket: MakeSocket,
        addresses: IPv4Network,
        endpoints: Iterable[tuple[str, int]],
        traffic: TrafficHandler,
        cleanup: ExitStack,
    ) -> None:
        self._addresses, self._traffic = addresses, traffic
        self._names: dict[str, str] = {}  # By address.
        self._changed = threading.Condition()
        self._under_way: dict[object, float] = {}  # When each open connection was accepted.
        self._handlers: dict[int, Callable[[], None]] = {}

        def open_socket(family: int, kind: int, protocol: int = 0) -> socket.socket:
            return cleanup.enter_context(make_socket(family, kind, protocol))

        with make_socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as netlink:
            routes.claim_every_address(netlink)
        self._resolve_on(open_socket(socket.AF_INET, socket.SOCK_DGRAM))
        for protocol in (socket.IPPROTO_TCP, socket.IPPROTO_UDP):
            self._sniff(PacketSniffer(open_socket(socket.AF_INET, socket.SOCK_RAW, protocol), protocol))
            with suppress(OSError):  # The kernel may have no IPv6.
                self._sniff(PacketSniffer(open_socket(socket.AF_INET6, socket.SOCK_RAW, protocol), protocol))
        for address in {(_ANYWHERE, port) for port in WEB_PORTS} | set(endpoints):
            self._listen_on(open_socket(socket.AF_INET, socket.SOCK_STREAM), address)
        self._waiting = self._poller()
        start_polling(self._run, "network", cleanup)

    def flush(self) -> None:
        """Hands over all that has been attempted so far. A request that is under way is waited for."""
        with self._changed:
            self._handle_waiting()
            if self._under_way:
                deadline = max(self._under_way.values()) + _UNDER_WAY_SECONDS
                self._changed.wait_for(self._is_quiet, deadline - time.monotonic())
                self._handle_waiting()

    def _is_quiet(self) -> bool:
        return all(since + _UNDER_WAY_SECONDS < time.monotonic() for since in self._under_way.values())

    def _poller(self) -> "select.poll":
        poller = select.poll()
        for fd in self._handlers:
            poller.register(fd, select.POLLIN)
        return poller

    def _handle_waiting(self) -> None:
        for fd, _ in self._waiting.poll(0):
            with suppress(OSError):  # Its sender is gone.
                self._handlers[fd]()

    def _run(self, stopped: int) -> None:
        poller = self._poller()
        poller.register(stopped, select.POLLIN)
        while all(fd != stopped for fd, _ in poller.poll()):
            with self._changed:
                self._handle_waiting()
                if len(self._under_way) >= OPEN_CONNECTIONS:
                    self._changed.wait(0.05)  # A listener stays ready until there is room.

    def _host(self, address: str) -> str:
        return "localhost" if is_own(address) else self._names.get(address, address)

    def _sniff(self, sniffer: PacketSniffer) -> None:
        def record() -> None:
            for protocol, address, port in sniffer.attempts():
                self._traffic.add_contact(protocol, self._host(address), port)

        self._handlers[sniffer.socket.fileno()] = record

    def _resolve_on(self, resolver: socket.socket) -> None:
        resolver.setsockopt(socket.IPPROTO_IP, _PACKET_INFO, 1)
        resolver.setblocking(False)
        resolver.bind((_ANYWHERE, 53))
        self._handlers[resolver.fileno()] = partial(self._resolve, resolver)

    def _resolve(self, resolver: socket.socket) -> None:
        for _ in range(_QUERIES_AT_ONCE):
            query, packet_info, _flags, sender = resolver.recvmsg(512, 64)
            if answered := names.answer(query, self._addresses):
                name, response = answered
                self._names[names.address_of(name, self._addresses)] = name
                self._traffic.add_contact("dns", name)
                resolver.sendmsg([response], packet_info, 0, sender)  # From the address that was asked.

    def _listen_on(self, listener: socket.socket, address: tuple[str, int]) -> None:
        listener.setblocking(False)
        listener.bind(address)
        listener.listen(socket.SOMAXCONN)
        self._handlers[listener.fileno()] = partial(self._accept, listener)

    def _accept(self, listener: socket.socket) -> None:
        while len(self._under_way) < OPEN_CONNECTIONS:
            connection, _ = listener.accept()
            connection.settimeout(CONNECTION_IDLE_SECONDS)
            address, port = connection.getsockname()
            self._traffic.add_contact("tcp", host := self._host(address), port)
            self._under_way[connection] = time.monotonic()
            threading.Thread(target=self._serve, args=(connection, host, port), daemon=True).start()

    def _serve(self, connection: socket.socket, host: str, port: int) -> None:
        try:
            self._traffic.serve(connection, host, port)
        finally:
            with self._changed:
                del self._under_way[connection]
                self._changed.notify_all()
