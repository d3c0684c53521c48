"""Requests to addresses that the operator gave: a registry, or a webhook."""

import time
from collections.abc import Mapping

import httpx2

from probeid import limits
from probeid.errors import CouldNotRunError
from probeid_workers.remote.endpoint import origin_of, parse_url
from probeid_workers.remote.pacing import Backoff, retry_after

_WORTH_RETRYING = frozenset({408, 429, 500, 502, 503, 504})


def check_url(url: str, option: str) -> None:
    parse_url(url, f"{option} takes an http:// or https:// address.")


def origin(url: str) -> str:
    return origin_of(httpx2.URL(url))


def open_client() -> httpx2.Client:
    return httpx2.Client(timeout=limits.WEB_REQUEST_SECONDS, headers={"User-Agent": "probeid"})


def request(
    client: httpx2.Client, url: str, *, query: Mapping[str, str] | None = None, post: bytes = b""
) -> bytes:
    """The body of a successful answer. Redirects are not followed: they could lead anywhere."""
    method, headers = "POST" if post else "GET", {"Content-Type" if post else "Accept": "application/json"}
    backoff = Backoff(limits.WEB_RETRIES)
    while True:
        asked = None
        try:
            with client.stream(method, url, params=query, content=post, headers=headers) as reply:
                if reply.is_success:
                    return _body(reply)
                problem = f"answered {reply.status_code}"
                if reply.status_code not in _WORTH_RETRYING:
                    break
                asked = retry_after(reply.headers.get("Retry-After", ""))
        except httpx2.HTTPError as error:
            problem = f"could not be reached ({type(error).__name__})"
        if (wait := backoff.next_wait(asked)) is None:
            break
        time.sleep(min(wait, limits.RETRY_AFTER_SECONDS))
    raise CouldNotRunError(f"{origin(url)} {problem}")


def _body(reply: httpx2.Response) -> bytes:
    deadline = time.monotonic() + limits.WEB_REQUEST_SECONDS
    body = bytearray()
    for chunk in reply.iter_bytes():
        body += chunk
        if len(body) > (most := limits.REGISTRY_PAGE_BYTES):
            raise CouldNotRunError(f"{origin_of(reply.url)} sent over {most // limits.MIB} MiB")
        if time.monotonic() > deadline:
            raise httpx2.ReadTimeout("too slow")
    return bytes(body)
