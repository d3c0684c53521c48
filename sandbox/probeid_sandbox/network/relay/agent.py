"""The program that listens in the namespace. It and all that it imports need only the standard library."""

import itertools
import json
import os
import socket
import sys
import threading
from contextlib import ExitStack, suppress
from ipaddress import IPv4Network
from queue import SimpleQueue

from probeid_sandbox.network.listener import NetworkListener
from probeid_sandbox.network.relay.channel import Channel, Message


class Agent:
    """Passes a listener's findings to the recorder, and the recorder's replies to their connections."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._numbers = itertools.count()
        # Queued, so that a client that does not read stalls no other.
        self._replies: dict[int, SimpleQueue[bytes]] = {}

    def add_contact(self, kind: str, host: str, port: int | None = None) -> None:
        self._channel.send(Message.CONTACT, data=json.dumps([kind, host, port]).encode())

    def serve(self, connection: socket.socket, host: str, port: int) -> None:
        number = next(self._numbers)
        self._replies[number] = reply = SimpleQueue[bytes]()
        self._channel.send(Message.OPEN, number, json.dumps([host, port]).encode())
        forwarding = threading.Thread(target=self._channel.forward, args=(number, connection))
        forwarding.start()
        with connection:
            for data in iter(reply.get, b""):
                try:
                    connection.sendall(data)
                except OSError:  # The client has left or stopped reading. Its request is still waited for.
                    _shut_down(connection, socket.SHUT_WR)
            _shut_down(connection, socket.SHUT_RDWR)
            forwarding.join()
        del self._replies[number]

    def run(self, listener: NetworkListener) -> None:
        def flush() -> None:
            listener.flush()
            self._channel.send(Message.FLUSH)

        for kind, number, data in self._channel.receive():
            if kind is Message.FLUSH:  # It waits for replies, which this thread must go on reading.
                threading.Thread(target=flush).start()
            else:
                self._replies[number].put(data)


def _shut_down(connection: socket.socket, how: int) -> None:
    with suppress(OSError):
        connection.shutdown(how)


def _write_all(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def main() -> None:
    addresses, endpoints = json.loads(sys.argv[1])
    agent = Agent(Channel(sys.stdin.buffer, _write_all))
    cleanup = ExitStack()  # Never closed: everything ends with the process.
    agent.run(NetworkListener(socket.socket, IPv4Network(addresses), map(tuple, endpoints), agent, cleanup))
    os._exit(0)  # Open connections would wait for replies that can no longer come.
