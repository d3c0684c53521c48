"""Sees attempts on every port, listened to or not, through raw sockets."""

import ctypes
import socket
import struct
from collections.abc import Iterator

from probeid_sandbox import bpf
from probeid_sandbox.network.names import OWN_ADDRESS

_ATTACH_FILTER = 26
_SYN, _RESET, _ACK = 0x02, 0x04, 0x10
_TCP_FLAGS_AT, _IP_DESTINATION_AT = 13, 16
_HEADERS_BYTES = 128
_FIRST_EPHEMERAL_PORT = 32768
_PACKETS_AT_ONCE = 1024  # More than a socket's buffer holds, yet a flood cannot keep us reading.


class PacketSniffer:
    """Reads connection attempts from a raw socket for TCP or UDP.

    One for IPv4 reads from the IP header on, one for IPv6 after it.
    """

    def __init__(self, raw: socket.socket, protocol: int) -> None:
        self.socket = raw
        self._is_tcp, self._is_v6 = protocol == socket.IPPROTO_TCP, raw.family == socket.AF_INET6
        program = self._filter()
        held = ctypes.create_string_buffer(program)
        pointer = struct.pack("HP", len(program) // bpf.INSTRUCTION_BYTES, ctypes.addressof(held))
        raw.setsockopt(socket.SOL_SOCKET, _ATTACH_FILTER, pointer)
        if self._is_v6:
            raw.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVPKTINFO, 1)
        raw.setblocking(False)

    def attempts(self) -> Iterator[tuple[str, str, int]]:
        """The protocol, address and port of each attempt since this was last asked."""
        for _ in range(_PACKETS_AT_ONCE):
            try:
                packet, extra, _flags, (source, *_rest) = self.socket.recvmsg(_HEADERS_BYTES, 64)
            except BlockingIOError:
                return
            if self._is_v6:
                destination = socket.inet_ntop(socket.AF_INET6, extra[0][2][:16])
            else:
                destination = socket.inet_ntoa(packet[_IP_DESTINATION_AT : _IP_DESTINATION_AT + 4])
                packet = packet[(packet[0] & 0xF) * 4 :]
            if attempt := self._attempt(packet, source, destination):
                yield attempt

    def _attempt(self, segment: bytes, source: str, destination: str) -> tuple[str, str, int] | None:
        source_port, port, sequence = struct.unpack_from("!HHI", segment)
        if not self._is_tcp:
            return None if is_own(destination) else ("udp", destination, port)
        flags = segment[_TCP_FLAGS_AT] & (_SYN | _RESET | _ACK)
        if flags == _SYN and not is_own(destination):
            return "tcp", destination, port
        # A command may talk to itself. If it is refused on a fixed port, it was after a service of the host.
        refused = flags == _RESET | _ACK and sequence == 0
        if refused and is_own(source) and source_port < _FIRST_EPHEMERAL_PORT:
            return "tcp", source, source_port
        return None

    def _filter(self) -> bytes:
        """Keeps the bulk of the traffic in the kernel."""
        keep, drop = bpf.instruction(bpf.RETURN, _HEADERS_BYTES), bpf.instruction(bpf.RETURN, 0)
        if self._is_tcp:
            skip_ip = b"" if self._is_v6 else bpf.instruction(bpf.X_IS_IP_HEADER_SIZE, 0)
            flags = bpf.instruction(bpf.LOAD_BYTE_PAST_X, _TCP_FLAGS_AT)
            return skip_ip + flags + bpf.return_if(bpf.IF_ANY_BIT, _SYN | _RESET, _HEADERS_BYTES) + drop
        if self._is_v6:
            return keep
        return bpf.instruction(bpf.LOAD_BYTE, _IP_DESTINATION_AT) + bpf.return_if(bpf.IF_EQUAL, 127, 0) + keep


def is_own(address: str) -> bool:
    return address.startswith("127.") or address in ("::1", OWN_ADDRESS)
