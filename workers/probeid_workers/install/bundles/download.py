"""Fetches a bundle. Its digest vouches for it, so redirects may lead to other hosts."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import httpx2

from probeid import limits
from probeid.errors import InstallError
from probeid_workers.install.own_failures import is_outage, network_error
from probeid_workers.remote.addresses import GuardedTransport, is_public


def download(url: str, write: Callable[[bytes], None], *, public_only: bool) -> None:
    try:
        with ThreadPoolExecutor(1) as thread:  # The caller's own may be running an event loop.
            thread.submit(asyncio.run, _download(url, write, public_only)).result()
    except (httpx2.NetworkError, httpx2.TimeoutException, httpx2.ProxyError, TimeoutError) as error:
        raise network_error(url, type(error).__name__, str(error)) from None
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        raise InstallError(f"Could not download the bundle ({type(error).__name__}).", str(error)) from None


async def _download(url: str, write: Callable[[bytes], None], public_only: bool) -> None:
    transport = GuardedTransport(is_public) if public_only else None
    headers = {"User-Agent": "probeid", "Accept-Encoding": "identity"}
    client = httpx2.AsyncClient(transport=transport, headers=headers, timeout=limits.WEB_REQUEST_SECONDS)
    async with asyncio.timeout(limits.INSTALL_SECONDS), client:
        request: httpx2.Request | None = client.build_request("GET", url)
        # httpx2 would read the body of each redirect, whatever its size.
        for _ in range(limits.REMOTE_REDIRECTS + 1):
            assert request is not None
            reply = await client.send(request, stream=True)
            try:
                if reply.is_success:
                    async for chunk in reply.aiter_raw():
                        write(chunk)
                    return
            finally:
                await reply.aclose()
            if is_outage(reply.status_code):
                raise network_error(str(request.url), f"status {reply.status_code}")
            if (request := reply.next_request) is None:
                raise InstallError(f"Could not download the bundle: its host answered {reply.status_code}.")
    raise InstallError("Could not download the bundle: its address redirects too often.")
