"""A name service in which every name exists, and has the same address on every machine."""

import socket
import struct
import zlib
from ipaddress import IPv4Network

TEST_RANGE = IPv4Network("198.18.0.0/15")  # Set aside by RFC 2544. Older banks hold these addresses.
# For servers that refuse reserved addresses. Like every address, these are local to the namespace.
PUBLIC_RANGE = IPv4Network("11.18.0.0/15")
OWN_ADDRESS = str(TEST_RANGE[1])
_FIRST_NAMED = 256

_HEADER = struct.Struct("!HHHHHH")
_QUESTION_END = struct.Struct("!HH")
_RESPONSE, _RECURSIVE = 0x8000, 0x0180
_TYPE_A = _CLASS_INTERNET = 1
_NAME_IN_QUESTION = 0xC000 | _HEADER.size
_LONGEST_LABEL, _LONGEST_NAME = 63, 255


def address_of(name: str, addresses: IPv4Network = TEST_RANGE) -> str:
    place = zlib.crc32(name.encode()) % (addresses.num_addresses - 2 * _FIRST_NAMED)
    return str(addresses[_FIRST_NAMED + place])


def answer(query: bytes, addresses: IPv4Network = TEST_RANGE) -> tuple[str, bytes] | None:
    """The name that a DNS query asks about, and the response. None if it is no query."""
    labels, at = [], _HEADER.size
    while at < len(query) and 0 < (length := query[at]) <= _LONGEST_LABEL:
        labels.append(query[at + 1 : at + 1 + length])
        at += 1 + length
    end = at + 1 + _QUESTION_END.size
    if end > len(query) or query[at] or at - _HEADER.size >= _LONGEST_NAME:
        return None
    identifier, flags, questions, *_ = _HEADER.unpack_from(query)
    if flags & _RESPONSE or questions != 1:
        return None
    name = b".".join(labels).lower().decode("ascii", "backslashreplace")
    records = []
    if _QUESTION_END.unpack_from(query, at + 1) == (_TYPE_A, _CLASS_INTERNET):
        # Its lifetime is zero, so that a call's lookups do not depend on the calls before it.
        record = struct.pack("!HHHIH", _NAME_IN_QUESTION, _TYPE_A, _CLASS_INTERNET, 0, 4)
        records.append(record + socket.inet_aton(address_of(name, addresses)))
    header = _HEADER.pack(identifier, _RESPONSE | _RECURSIVE, 1, len(records), 0, 0)
    return name, b"".join((header, query[_HEADER.size : end], *records))
