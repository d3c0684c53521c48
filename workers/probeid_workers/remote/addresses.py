"""Keeps requests away from addresses that a caller forbids, however a name resolves."""

import asyncio
import socket
from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import TypeAlias

import httpx2

from probeid.errors import CouldNotRunError

Address: TypeAlias = IPv4Address | IPv6Address
AddressRule: TypeAlias = Callable[[Address], bool]

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")


def is_public(address: Address) -> bool:
    """False for private, loopback, link-local and reserved addresses, also when IPv6 wraps them."""
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast
    wrapped = (
        IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
    )
    return is_public(wrapped) if wrapped else address in _GLOBAL_UNICAST and address.is_global


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def resolve(host: str) -> list[Address]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(place[0]) for *_, place in found))


class GuardedTransport(httpx2.AsyncBaseTransport):
    """Connects only to allowed addresses, and to the very one that it checked, with no second look-up."""

    def __init__(self, is_allowed: AddressRule, inner: httpx2.AsyncBaseTransport | None = None) -> None:
        self._is_allowed = is_allowed
        self._inner = inner or httpx2.AsyncHTTPTransport()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        host = request.url.raw_host.decode()
        try:
            addresses = await resolve(host)
        except (OSError, UnicodeError) as error:
            raise httpx2.ConnectError(str(error)) from None
        if forbidden := [address for address in addresses if not self._is_allowed(address)]:
            raise CouldNotRunError(f"{host} is at {forbidden[0]}, which is not a public address.")
        for address in addresses[:-1]:
            try:
                return await self._send(request, host, address)
            except (httpx2.ConnectError, httpx2.ConnectTimeout):
                continue
        return await self._send(request, host, addresses[-1])

    async def aclose(self) -> None:
        await self._inner.aclose()

    async def _send(self, request: httpx2.Request, host: str, address: Address) -> httpx2.Response:
        pinned = httpx2.Request(
            request.method,
            request.url.copy_with(host=str(address)),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": host},
        )
        return await self._inner.handle_async_request(pinned)
