"""Requests to addresses that the operator gave: a registry, or a webhook."""

import time
from collections.abc import Mapping
from urllib.parse import urlsplit

import httpx2

from probeid import limits
from probeid.errors import CouldNotRunError, UsageError

_WORTH_RETRYING = frozenset({408, 429, 500, 502, 503, 504})


def check_url(url: str, option: str) -> None:
    try:
        parsed = httpx2.URL(url)
        valid = parsed.scheme in ("http", "https") and bool(parsed.host)
    except httpx2.InvalidURL:
        valid = False
    if not valid:
        raise UsageError(f"{option} takes an http:// or https:// address.")


def origin(url: str) -> str:
    """All that is ever shown of an address: its user, path or query may be a credential."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def open_client() -> httpx2.Client:
    return httpx2.Client(timeout=limits.WEB_REQUEST_SECONDS, headers={"User-Agent": "probeid"})


def request(
    client: httpx2.Client, url: str, *, query: Mapping[str, str] | None = None, post: bytes = b""
) -> bytes:
    """The body of a successful answer. Redirects are not followed: they could lead anywhere."""
    headers = {"Content-Type" if post else "Accept": "application/json"}
    for attempt in range(limits.WEB_RETRIES + 1):
        wait = limits.REMOTE_BACKOFF_SECONDS * 2**attempt
        try:
            with client.stream(
                "POST" if post else "GET", url, params=query, content=post, headers=headers
            ) as reply:
                if reply.is_success:
                    return _body(reply)
                problem = f"answered {reply.status_code}"
                if reply.status_code not in _WORTH_RETRYING:
                    break
                if (asked := reply.headers.get("Retry-After", "")).isdecimal():
                    wait = min(float(asked), limits.RETRY_AFTER_SECONDS)
        except httpx2.HTTPError as error:
            problem = f"could not be reached ({type(error).__name__})"
        if attempt < limits.WEB_RETRIES:
            time.sleep(wait)
    raise CouldNotRunError(f"{origin(url)} {problem}")


def _body(reply: httpx2.Response) -> bytes:
    deadline = time.monotonic() + limits.WEB_REQUEST_SECONDS
    body = bytearray()
    for chunk in reply.iter_bytes():
        body += chunk
        if len(body) > limits.REGISTRY_PAGE_BYTES:
            raise CouldNotRunError(
                f"{origin(str(reply.url))} sent over {limits.REGISTRY_PAGE_BYTES // limits.MIB} MiB"
            )
        if time.monotonic() > deadline:
            raise httpx2.ReadTimeout("too slow")
    return bytes(body)
