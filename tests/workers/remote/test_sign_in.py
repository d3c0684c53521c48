"""OAuth against the SDK's own authorization server, with a script for a browser."""

import os
import secrets
import stat
import time
import webbrowser
from pathlib import Path

import httpx2
import pytest
from click.testing import CliRunner
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.responses import JSONResponse

from probeid.errors import CredentialsError, UsageError
from probeid.model.launch import OAuthClient
from probeid_orchestrator.cli import probeid
from probeid_orchestrator.store import Home, Store
from tests.support.sdk_server import build
from tests.support.serving import serving, text_of
from tests.support.web import Front, listener, web_server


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

    @server.tool(annotations={"readOnlyHint": True})
    def whoami() -> str:
        return f"holder of {get_access_token().token}"

    provider.front = Front(server.streamable_http_app())
    with web_server(provider.front, place):
        yield url, provider


@pytest.fixture
def browser(monkeypatch):
    monkeypatch.setenv("BROWSER", "script")
    monkeypatch.setattr(
        webbrowser, "open", lambda start: httpx2.get(start, follow_redirects=True, trust_env=False)
    )


def registered(provider, client_id, secret=None):
    """Returns its redirect URI."""
    free, origin = listener()
    free.close()
    provider.clients[client_id] = OAuthClientInformationFull(
        client_id=client_id,
        client_secret=secret,
        redirect_uris=[f"{origin}/back"],
        scope="read write",
        token_endpoint_auth_method="client_secret_post" if secret else "none",
    )
    return f"{origin}/back"


def with_metadata(provider, url, **changes):
    """Edits what the authorization server says of itself. None drops a field."""
    path = "/.well-known/oauth-authorization-server"
    metadata = httpx2.get(url.removesuffix("/mcp") + path, trust_env=False).json() | changes
    kept = {key: value for key, value in metadata.items() if value is not None}
    provider.front.intercept = lambda request, _: JSONResponse(kept) if request.url.path == path else None


def test_one_sign_in_serves_later_runs_and_its_tokens_stay_private(protected, browser, monkeypatch):
    url, provider = protected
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


SECRET = "planted-client-secret"


def test_a_registered_client_signs_in_and_its_secret_is_kept_nowhere(
    protected, browser, monkeypatch, tmp_path
):
    url, provider = protected
    redirect = registered(provider, "ours", SECRET)
    monkeypatch.setenv("PROBEID_STORE", str(tmp_path))
    monkeypatch.setenv("GIVEN", SECRET)
    said = []

    def run(*words):
        result = CliRunner().invoke(probeid, [*words, "--json"])
        said.append(result.output)
        return result.exit_code

    client = ["--oauth-id=ours", "--oauth-secret-from=GIVEN", f"--oauth-redirect={redirect}"]
    assert (
        run("admit", "s", "--probes=2", "--tool=whoami", f"--url={url}", *client, "--oauth-scope=read") == 0
    ), said
    (asked,) = [one.query_params for _, one, _ in provider.front.seen if one.url.path == "/authorize"]
    assert (asked["client_id"], asked["scope"], list(provider.clients)) == ("ours", "read", ["ours"])

    monkeypatch.delenv("BROWSER")
    provider.tokens.clear()
    assert run("verify", "s", "--depth=0") == 4
    assert "OAUTH_SECRET_127_0_0_1" in said[-1]
    assert run("verify", "s", "--depth=0", "--oauth-secret-from=GIVEN") in (0, 3), said[-1]
    assert (len(provider.codes), len(provider.refreshes)) == (1, 2)
    assert run("show", "s") == 0
    files = [*tmp_path.rglob("*"), *Path(os.environ["PROBEID_HOME"]).rglob("*")]
    assert SECRET not in "".join(said) + str([one.read_bytes() for one in files if one.is_file()])
    assert Store(tmp_path, Home.default()).load("s").bank.launch.oauth_client.secret.startswith("${secret:")


def test_a_client_is_not_taken_to_an_issuer_that_the_server_names_later(protected, browser):
    url, provider = protected
    client = OAuthClient("ours", SECRET, redirect_uri=registered(provider, "ours", SECRET))
    with serving(url=url, oauth=True, oauth_client=client) as server:
        server.start()
    provider.tokens.clear()
    provider.refreshes.clear()
    with web_server(elsewhere := Front()) as origin:
        moved = JSONResponse({"resource": url, "authorization_servers": [origin]})
        provider.front.intercept = lambda request, _: (
            moved if "protected-resource" in request.url.path else None
        )
        with (
            serving(url=url, oauth=True, oauth_client=client) as server,
            pytest.raises(CredentialsError, match="another authorization server"),
        ):
            server.start()
    assert elsewhere.seen == []


def test_a_server_without_registration_asks_for_a_client_and_takes_a_metadata_document(protected, browser):
    url, provider = protected
    with_metadata(provider, url, registration_endpoint=None, client_id_metadata_document_supported=True)
    with serving(url=url, oauth=True) as server, pytest.raises(CredentialsError, match="--oauth-id"):
        server.start()
    document = "https://client.example.invalid/probeid.json"
    client = OAuthClient(document, redirect_uri=registered(provider, document))
    with serving(url=url, oauth=True, oauth_client=client) as server:
        server.start()
    assert [token.client_id for token in provider.tokens.values()] == [document]


@pytest.mark.parametrize(
    ("client", "named"),
    [
        (OAuthClient(secret=SECRET), "--oauth-id"),
        (OAuthClient("ours", redirect_uri="https://example.invalid/back"), "on this machine"),
        (OAuthClient("ours", redirect_uri="http://localhost:port/back"), "malformed"),
        (OAuthClient("https://example.invalid"), "with a path"),
    ],
)
def test_a_malformed_client_is_named_before_anything_is_sent(client, named):
    with web_server(front := Front()) as url, serving(url=url, oauth=True, oauth_client=client) as server:
        with pytest.raises(UsageError, match=named):
            server.start()
        assert front.seen == []


@pytest.mark.parametrize("honest_discoveries", [0, 1, 100])
def test_a_secret_goes_only_to_the_token_url_that_was_given(protected, browser, honest_discoveries):
    url, provider = protected
    origin, path = url.removesuffix("/mcp"), "/.well-known/oauth-authorization-server"
    metadata = httpx2.get(origin + path, trust_env=False).json()
    endpoints = iter([f"{origin}/token"] * honest_discoveries)
    provider.front.intercept = lambda request, _: (
        JSONResponse(metadata | {"token_endpoint": next(endpoints, f"{origin}/other")})
        if request.url.path == path
        else None
    )
    client = OAuthClient("ours", SECRET, (), registered(provider, "ours", SECRET), f"{origin}/token")
    with serving(url=url, oauth=True, oauth_client=client) as server:
        if honest_discoveries == 100:
            server.start()
        else:
            with pytest.raises(CredentialsError, match="token endpoint other than"):
                server.start()
    assert "/other" not in [one.url.path for _, one, _ in provider.front.seen]
