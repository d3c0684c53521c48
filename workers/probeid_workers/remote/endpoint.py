"""One HTTP request to a server: paced, retried, authorised, and kept within its origin."""

import asyncio
from collections.abc import Callable, Mapping

import httpx2

from probeid import limits
from probeid.errors import CouldNotRunError, CredentialsError, UsageError
from probeid.model.launch import Launch
from probeid_workers.remote.addresses import AddressRule, GuardedTransport, is_loopback
from probeid_workers.remote.pacing import PACES, Backoff, Delays, Pace, request_interval, retry_after

_TOO_MANY_REQUESTS = 429
_BAD_GATEWAY = 502  # From here on, a status says that the server itself was not reached.
_MALFORMED_URL = "The server's URL must be a well-formed http:// or https:// address."
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


class Endpoint:
    """Sends HTTP requests to the server of `launch`, which has its secrets revealed.

    Probes are paced and may be repeated. An agent's call (`probing=False`) goes at once, and is sent again
    only if it cannot have been carried out.
    """

    def __init__(
        self,
        launch: Launch,
        *,
        probing: bool,
        is_allowed: AddressRule | None = None,
        on_token: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.url = parse_url(launch.url or "", _MALFORMED_URL)
        self.origin = origin_of(self.url)
        self.delays = Delays()
        self.signs_in = launch.oauth
        self._probing = probing
        self._is_allowed = is_allowed
        self._headers = _checked(launch.headers)
        self._pace = PACES.setdefault(self.origin, Pace())
        self._interval = request_interval(loopback=is_loopback(self.url.host))
        self._client = self._new_client()
        if launch.oauth:
            from probeid_workers.remote.sign_in import SignIn  # The SDK takes seconds to import.

            self._client.auth = SignIn(
                str(self.url), launch.oauth_client, self._new_client, self.delays, on_token
            )

    async def open(
        self,
        method: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
        url: httpx2.URL | None = None,
    ) -> httpx2.Response:
        """A response whose body is still to be read, and which the caller closes."""
        backoff = Backoff(limits.REMOTE_RETRIES, limits.RETRY_AFTER_SECONDS)
        while True:
            await self._wait_for_turn()
            asked = None
            try:
                response = await self._follow(method, url or self.url, headers, body)
            except (httpx2.RequestError, OSError) as error:
                fault, may_repeat = f"could not be reached ({_cause(error)})", isinstance(error, _NEVER_SENT)
            else:
                status = response.status_code
                if status not in (401, 403, 408, _TOO_MANY_REQUESTS) and status < _BAD_GATEWAY:
                    return response
                await response.aclose()
                if status in (401, 403):
                    raise self._credentials_error(status)
                may_repeat = status == _TOO_MANY_REQUESTS
                fault = f"is {'limiting our requests' if may_repeat else 'unavailable'} (HTTP {status})"
                if (asked := retry_after(response.headers.get("retry-after", ""))) is not None:
                    fault += f" and asks for a wait of {asked:.0f} s"
            if not (may_repeat or self._probing) or (wait := backoff.next_wait(asked)) is None:
                raise CouldNotRunError(f"{self.origin} {fault}; try again later.")
            self._pace.pause(wait)

    async def send_once(self, method: str, headers: Mapping[str, str]) -> None:
        """One attempt, whose outcome does not matter. It is left out if the server has asked for a pause."""
        if not self._pace.pause_left():
            await (await self._follow(method, self.url, headers, None)).aclose()

    def within_origin(self, base: httpx2.URL, location: str) -> httpx2.URL:
        """Where the server sends us. Nothing is sent elsewhere, so no credential is either."""
        try:
            url = base.join(location)
        except (httpx2.InvalidURL, ValueError):
            raise CouldNotRunError(f"{self.origin} points to a malformed URL.") from None
        upgraded = base.port is None and origin_of(url) == origin_of(base.copy_with(scheme="https"))
        if origin_of(url) != origin_of(base) and not upgraded:
            raise CouldNotRunError(
                f"{self.origin} points to another origin, {origin_of(url)}; give that URL if you trust it."
            )
        return url.copy_with(userinfo=self.url.userinfo)

    async def close(self) -> None:
        await self._client.aclose()

    async def _follow(
        self, method: str, url: httpx2.URL, headers: Mapping[str, str], body: bytes | None
    ) -> httpx2.Response:
        merged = httpx2.Headers(self._headers)
        merged.update(headers)
        for _ in range(limits.REMOTE_REDIRECTS + 1):
            request = self._client.build_request(method, url, headers=merged, content=body)
            response = await self._client.send(request, stream=True)
            if not response.has_redirect_location:
                return response
            await response.aclose()
            url = self.within_origin(url, response.headers["location"])
        raise CouldNotRunError(f"{self.origin} redirects more than {limits.REMOTE_REDIRECTS} times.")

    async def _wait_for_turn(self) -> None:
        seconds = self._pace.take_turn(self._interval) if self._probing else self._pace.pause_left()
        with self.delays.counting():
            while seconds > 0:
                await asyncio.sleep(seconds)
                seconds = self._pace.pause_left()

    def _new_client(self) -> httpx2.AsyncClient:
        # Naming a transport also turns off the environment's proxy, which would resolve names by itself.
        transport: httpx2.AsyncBaseTransport | None = None
        if self._is_allowed:
            transport = GuardedTransport(self._is_allowed)
        elif is_loopback(self.url.host):
            transport = httpx2.AsyncHTTPTransport()
        timeout = httpx2.Timeout(None, connect=limits.REMOTE_CONNECT_SECONDS)
        return httpx2.AsyncClient(transport=transport, timeout=timeout)

    def _credentials_error(self, status: int) -> CredentialsError:
        if self._headers or self.url.userinfo or self.signs_in:
            return CredentialsError(f"{self.origin} did not accept the credentials (HTTP {status}).")
        return CredentialsError(f"{self.origin} needs credentials (HTTP {status}); give --header or --oauth.")


def parse_url(text: str, complaint: str) -> httpx2.URL:
    try:
        url = httpx2.URL(text)
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            return url
    except (httpx2.InvalidURL, ValueError):
        pass
    raise UsageError(complaint)


def origin_of(url: httpx2.URL) -> str:
    """All that is ever shown of an address: its user, path or query may be a credential."""
    return f"{url.scheme}://{url.netloc.decode()}"


def _checked(headers: Mapping[str, str]) -> dict[str, str]:
    """The HTTP library would quote a bad value in its error."""
    checked = {name: value.strip() for name, value in headers.items()}
    for name, value in checked.items():
        if not ((name + value).isascii() and (name + value).isprintable()):
            raise UsageError(f"The header {name!r} holds a character that HTTP cannot carry.")
    return checked


def _cause(error: Exception) -> str:
    """The text of a protocol error may quote the server."""
    return str(error) if isinstance(error, httpx2.ConnectError) and str(error) else type(error).__name__
