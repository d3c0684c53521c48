"""Makes every address local to a network namespace, as `ip route add local default dev lo` would."""

import os
import socket
import struct
from contextlib import suppress

from probeid_sandbox.network.names import OWN_ADDRESS

_LOOPBACK = 1  # Its index in every namespace.
_NEW_ADDRESS, _NEW_ROUTE = 20, 24
_REQUEST_ACKNOWLEDGE_CREATE = 0x1 | 0x4 | 0x400
_ADDRESS_LOCAL, _ROUTE_DEVICE, _ROUTE_SOURCE = 2, 4, 7
_TABLE_LOCAL, _PROTOCOL_BOOT, _SCOPE_HOST, _TYPE_LOCAL = 255, 3, 254, 2
_HEADER = struct.Struct("IHHII")


def claim_every_address(netlink: socket.socket) -> None:
    """`netlink` was made in the namespace, and acts there whoever uses it."""
    own = socket.inet_aton(OWN_ADDRESS)
    # With no address but the loopback's, resolvers take the machine to be offline.
    address = struct.pack("BBBBI", socket.AF_INET, 32, 0, 0, _LOOPBACK)
    _request(netlink, _NEW_ADDRESS, address + _attribute(_ADDRESS_LOCAL, own))
    _request(netlink, _NEW_ROUTE, _local_route(socket.AF_INET) + _attribute(_ROUTE_SOURCE, own))
    with suppress(OSError):  # The kernel may have IPv6 turned off.
        _request(netlink, _NEW_ROUTE, _local_route(socket.AF_INET6))


def _local_route(family: int) -> bytes:
    route = struct.pack("8BI", family, 0, 0, 0, _TABLE_LOCAL, _PROTOCOL_BOOT, _SCOPE_HOST, _TYPE_LOCAL, 0)
    return route + _attribute(_ROUTE_DEVICE, struct.pack("I", _LOOPBACK))


def _attribute(kind: int, value: bytes) -> bytes:
    return struct.pack("HH", 4 + len(value), kind) + value


def _request(netlink: socket.socket, kind: int, body: bytes) -> None:
    netlink.send(_HEADER.pack(_HEADER.size + len(body), kind, _REQUEST_ACKNOWLEDGE_CREATE, 0, 0) + body)
    if error := -struct.unpack_from("i", netlink.recv(4096), _HEADER.size)[0]:
        raise OSError(error, f"cannot set up its network: {os.strerror(error)}")
