"""Carries connections from a command's network namespace to a database's."""

import select
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress

from probeid_sandbox.interface import DatabaseError, SandboxError
from probeid_sandbox.limits import OPEN_CONNECTIONS
from probeid_sandbox.network.polling import start_polling

MakeSocket = Callable[[int, int, int], socket.socket]

_CHUNK_BYTES = 1 << 16


class Relay:
    """Listens on every address. `ports` maps each port that the command uses to the database's own.

    `used` is set before any bytes are passed on, so a database that nobody spoke to need not be examined.
    """

    def __init__(
        self, ports: Mapping[int, int], outside: MakeSocket, inside: MakeSocket, cleanup: ExitStack
    ) -> None:
        self.used = False
        self._inside = inside
        self._room = threading.Semaphore(OPEN_CONNECTIONS)
        self._listeners = {}
        for port, own in ports.items():
            listener = cleanup.enter_context(_listener(outside, port))
            self._listeners[listener.fileno()] = listener, own
        start_polling(self._run, "database", cleanup)

    def _run(self, stopped: int) -> None:
        poller = select.poll()
        for fd in (stopped, *self._listeners):
            poller.register(fd, select.POLLIN)
        while stopped not in (ready := dict(poller.poll())):
            for listener, port in (self._listeners[fd] for fd in ready):
                with suppress(OSError):  # Its client is gone.
                    client, _ = listener.accept()
                    if self._room.acquire(blocking=False):
                        threading.Thread(target=self._serve, args=(client, port), daemon=True).start()
                    else:
                        client.close()

    def _serve(self, client: socket.socket, port: int) -> None:
        with (
            client,
            suppress(OSError, SandboxError),
            self._inside(socket.AF_INET, socket.SOCK_STREAM, 0) as database,
        ):
            database.connect(("127.0.0.1", port))
            requests = threading.Thread(target=self._copy, args=(client, database), daemon=True)
            requests.start()
            self._copy(database, client)
            requests.join()
        self._room.release()

    def _copy(self, source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(_CHUNK_BYTES):
                self.used = True
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


def _listener(make_socket: MakeSocket, port: int) -> socket.socket:
    try:
        listener = make_socket(socket.AF_INET6, socket.SOCK_STREAM, 0)  # Takes IPv4 too.
    except OSError:
        listener = make_socket(socket.AF_INET, socket.SOCK_STREAM, 0)
    try:
        listener.bind(("", port))
    except OSError as error:
        listener.close()
        raise DatabaseError(f"port {port} is taken in the sandbox: name another in the launch") from error
    listener.listen(socket.SOMAXCONN)
    listener.setblocking(False)
    return listener
