"""OAuth against the SDK's own authorization server, with a script for a browser."""

import os
import secrets
import stat
import time
import webbrowser
from pathlib import Path

import httpx2
import pytest
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.shared.auth import OAuthToken

from probeid.errors import CredentialsError
from tests.support.sdk_server import build
from tests.support.serving import serving, text_of
from tests.support.web import listener, web_server


class Provider:
    """Approves everyone."""

    def __init__(self):
        self.clients, self.codes, self.tokens, self.refreshes = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_hex()
        asked = params.model_dump(
            include={"code_challenge", "redirect_uri", "redirect_uri_provided_explicitly"}
        )
        self.codes[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 300, client_id=client.client_id, **asked
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.get(code)

    async def load_refresh_token(self, client, token):
        return self.refreshes.get(token)

    async def load_access_token(self, token):
        return self.tokens.get(token)

    async def exchange_authorization_code(self, client, *_):
        token, refresh = secrets.token_hex(), secrets.token_hex()
        self.tokens[token] = AccessToken(token=token, client_id=client.client_id, scopes=[])
        self.refreshes[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=[])
        return OAuthToken(access_token=token, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code


@pytest.fixture
def protected():
    place = listener()
    provider, url = Provider(), f"{place[1]}/mcp"
    settings = AuthSettings(
        issuer_url=place[1],
        resource_server_url=url,
        validate_token_resource=False,
        client_registration_options=ClientRegistrationOptions(enabled=True),
    )
    server = build(auth_server_provider=provider, auth=settings)

    @server.tool()
    def whoami() -> str:
        return f"holder of {get_access_token().token}"

    with web_server(server.streamable_http_app(), place):
        yield url, provider


def test_one_sign_in_serves_later_runs_and_its_tokens_stay_private(protected, monkeypatch):
    url, provider = protected
    monkeypatch.setenv("BROWSER", "script")
    monkeypatch.setattr(
        webbrowser, "open", lambda start: httpx2.get(start, follow_redirects=True, trust_env=False)
    )
    with serving(url=url, oauth=True) as server:
        assert text_of(server.call("whoami", {}, 30)) == "holder of ${secret:OAUTH_TOKEN}"

    monkeypatch.delenv("BROWSER")
    provider.tokens.clear()
    with serving(url=url, oauth=True) as server:
        assert text_of(server.call("whoami", {}, 30)) == "holder of ${secret:OAUTH_TOKEN}"
    assert (len(provider.codes), len(provider.refreshes)) == (1, 2)
    (kept,) = Path(os.environ["PROBEID_HOME"], "oauth").iterdir()
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600


@pytest.mark.parametrize(("oauth", "advice"), [(True, "in a terminal"), (False, "--oauth")])
def test_with_no_one_there_it_needs_credentials_at_once(protected, monkeypatch, oauth, advice):
    monkeypatch.delenv("BROWSER", raising=False)
    monkeypatch.setattr("sys.stderr.isatty", lambda: False)
    with serving(url=protected[0], oauth=oauth) as server, pytest.raises(CredentialsError, match=advice):
        server.start()
