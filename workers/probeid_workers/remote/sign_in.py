"""OAuth, by the `mcp` SDK. Tokens are kept in the user's home, by URL, and never in a store."""

import os
import sys
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

import httpx2
from mcp.client.oauth import (
    AuthorizationRequiredError,
    Challenge,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthUnavailableError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    UserAuth,
    authorize_in_browser,
)

from probeid import limits
from probeid.errors import CouldNotRunError, CredentialsError, UsageError
from probeid.model.launch import OAuthClient
from probeid_sandbox.own_folders import home_folder
from probeid_workers.remote.pacing import Delays

# The server can read this, so it is the name that the client gives in MCP too.
_CLIENT_NAME = "mcp"
_USER = "local"
_FORM = "application/x-www-form-urlencoded"  # Of every request that holds a secret or a code.
_REDIRECT_URI = "http://127.0.0.1:0/callback"  # On a free port, which RFC 8252 has servers allow.


class SignIn(httpx2.Auth):
    """The SDK's flow, with its failures as ours. `on_token` is told of each token before it is sent."""

    def __init__(
        self,
        url: str,
        client: OAuthClient | None,
        new_client: Callable[[], httpx2.AsyncClient],
        delays: Delays,
        on_token: Callable[[str], None],
    ) -> None:
        home = home_folder()
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._client = client = client or OAuthClient()
        self._new_app = partial(
            OAuthApp,
            _CLIENT_NAME,
            store=FileOAuthStore(home / "oauth", encryption_key=None),
            authorization_handler=self._ask_the_user if _someone_is_there() else None,
            http_client_factory=partial(self._guarded, new_client),
        )
        is_document = (client.id or "").startswith("https://") and not client.secret
        self._needs_issuer = bool(client.id) and not is_document
        try:
            self._settings = _settings_of(client)
            app = self._new_app(
                server_settings={url: self._settings}, client_metadata_url=client.id if is_document else None
            )
        except ValueError as error:
            raise UsageError(f"The OAuth client is malformed: {error}.") from None
        self._auth = app.auth(url, user_id=_USER)
        self._refusal: CredentialsError | None = None
        self._url = url
        self._delays = delays
        self._on_token = on_token

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        request.extensions["mcp.server_url"] = self._url  # After a redirect it is not the request's own.
        try:
            if self._needs_issuer:
                await self._bind_to_issuer()
            async with aclosing(self._auth.async_auth_flow(request)) as flow:
                request = await anext(flow)
                while True:
                    if header := request.headers.get("authorization"):
                        self._on_token(header.removeprefix("Bearer "))
                    request = await flow.asend((yield request))
        except StopAsyncIteration:
            return
        except OAuthUnavailableError as error:
            raise CouldNotRunError(f"Could not sign in: {error}.") from None
        except AuthorizationRequiredError:
            raise CredentialsError(
                "The server wants a sign-in: run `probeid verify` in a terminal."
            ) from None
        except PreRegistrationRequiredError:
            raise CredentialsError(
                "The server takes only clients that it knows: register one with it, and give --oauth-id."
            ) from None
        except OAuthError as error:
            if self._refusal:  # The SDK has wrapped it in an error of its own.
                raise self._refusal from None
            if error.reason == "issuer_not_listed":
                raise CredentialsError(
                    "The server now names another authorization server, which gets no credentials. "
                    f"If you trust it, delete {home_folder() / 'oauth'} and sign in again."
                ) from None
            raise CredentialsError(f"Could not sign in: {error}.") from None

    async def _bind_to_issuer(self) -> None:
        """A client stays with the issuer of its first sign-in, so a server cannot divert its secret."""
        tokens, client = await self._auth.get_tokens(), self._client
        if tokens and tokens.client and tokens.client.client_id == client.id:
            server = tokens.authorization_server
        else:
            server = (await self._auth.discover()).authorization_server
        self._check_token_url(server.token_endpoint)
        registered = RegisteredClient(
            issuer=server.issuer, client_id=client.id or "", client_secret=client.secret
        )
        app = self._new_app(server_settings={self._url: replace(self._settings, client=registered)})
        self._auth, self._needs_issuer = app.auth(self._url, user_id=_USER), False

    def _guarded(self, new_client: Callable[[], httpx2.AsyncClient]) -> httpx2.AsyncClient:
        """The SDK discovers again later, and may then be told something else."""

        async def check(request: httpx2.Request) -> None:
            if request.headers.get("content-type", "").startswith(_FORM):
                self._check_token_url(str(request.url))

        client = new_client()
        client.event_hooks["request"].append(check)
        return client

    def _check_token_url(self, named: str) -> None:
        if (expected := self._client.token_url) and _address(named) != _address(expected):
            self._refusal = CredentialsError(
                f"The server names a token endpoint other than {expected}, which gets no credentials. "
                "If you trust it, change `tokenUrl` or --oauth-token-url."
            )
            raise self._refusal

    async def _ask_the_user(self, auth: UserAuth, challenge: Challenge | None) -> None:
        with self._delays.counting():
            await authorize_in_browser(auth, challenge, timeout=limits.SIGN_IN_SECONDS)


def _settings_of(client: OAuthClient) -> ServerSettings:
    """A client that was registered beforehand has one redirect URI, where the SDK has one for each issuer."""
    scopes = client.scopes or None
    if not client.id:
        if client.secret or client.redirect_uri or client.token_url:
            raise UsageError("An OAuth secret or URL belongs to a client: give --oauth-id too.")
        return ServerSettings(scopes=scopes)
    redirect = urlsplit(client.redirect_uri or _REDIRECT_URI)
    is_local = redirect.scheme == "http" and redirect.hostname in ("127.0.0.1", "::1", "localhost")
    if not is_local or redirect.port is None:
        raise UsageError(
            "The OAuth redirect URI must be on this machine, as in http://localhost:8080/callback."
        )
    return ServerSettings(scopes=scopes, redirect_uri=redirect.geturl(), allow_fixed_redirect_uri=True)


def _address(url: str) -> str:
    with suppress(httpx2.InvalidURL):
        return str(httpx2.URL(url)).removesuffix("/")
    return url


def _someone_is_there() -> bool:
    """A worker or a CI job must fail at once, and not wait for a browser."""
    return bool(os.environ.get("BROWSER")) or sys.stderr.isatty()
