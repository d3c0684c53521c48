"""Tells, without connecting, whether an entry points into the operator's own network."""

import ipaddress
import socket
from functools import lru_cache


@lru_cache(maxsize=256)
def is_private(host: str, *, resolve: bool = False) -> bool:
    """Without `resolve`, a name passes: a remote server's is checked when it is connected to."""
    host = host.lower().rstrip(".")
    if host == "localhost" or host.endswith(".localhost"):
        return True
    try:
        found = socket.getaddrinfo(host, None, flags=0 if resolve else socket.AI_NUMERICHOST)
    except (OSError, UnicodeError):
        return False
    from probeid_workers.remote.addresses import is_public  # Its HTTP stack is slow to import.

    return not all(is_public(ipaddress.ip_address(address[0])) for *_, address in found)
