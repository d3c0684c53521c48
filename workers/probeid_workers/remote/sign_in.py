"""OAuth, by the `mcp` SDK. Tokens are kept in the user's home, by URL, and never in a store."""

import os
import sys
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

import httpx2
from mcp.client.oauth import (
    AuthorizationRequiredError,
    Challenge,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthUnavailableError,
    UserAuth,
    authorize_in_browser,
)

from probeid import limits
from probeid.errors import CouldNotRunError, CredentialsError
from probeid_sandbox.own_folders import home_folder
from probeid_workers.remote.pacing import Delays

# The server can read this, so it is the name that the client gives in MCP too.
_CLIENT_NAME = "mcp"


class SignIn(httpx2.Auth):
    """The SDK's flow, with its failures as ours. `on_token` is told of each token before it is sent."""

    def __init__(
        self,
        url: str,
        new_client: Callable[[], httpx2.AsyncClient],
        delays: Delays,
        on_token: Callable[[str], None],
    ) -> None:
        home = home_folder()
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        app = OAuthApp(
            _CLIENT_NAME,
            store=FileOAuthStore(home / "oauth", encryption_key=None),
            authorization_handler=self._ask_the_user if _someone_is_there() else None,
            http_client_factory=new_client,
        )
        self._auth = app.auth(url, user_id="local")
        self._url = url
        self._delays = delays
        self._on_token = on_token

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        request.extensions["mcp.server_url"] = self._url  # After a redirect it is not the request's own.
        try:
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
        except OAuthError as error:
            raise CredentialsError(f"Could not sign in: {error}.") from None

    async def _ask_the_user(self, auth: UserAuth, challenge: Challenge | None) -> None:
        with self._delays.counting():
            await authorize_in_browser(auth, challenge, timeout=limits.SIGN_IN_SECONDS)


def _someone_is_there() -> bool:
    """A worker or a CI job must fail at once, and not wait for a browser."""
    return bool(os.environ.get("BROWSER")) or sys.stderr.isatty()
