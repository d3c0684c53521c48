"""The OAuth client of a config entry."""

import pytest

from probeid.errors import UsageError
from probeid.model.launch import OAuthClient
from probeid_orchestrator.configs.documents import ConfigEntry
from probeid_orchestrator.configs.entry_context import EntryContext
from probeid_orchestrator.configs.fields import read_fields
from probeid_orchestrator.configs.wrap.wrapping import ProxyCommand, as_wrapped, unwrap, wrap

URL = "https://example.invalid/mcp"


@pytest.mark.parametrize(
    ("settings", "client"),
    [
        ({"auth": {"CLIENT_ID": "a", "CLIENT_SECRET": "b", "scopes": ["c"]}}, OAuthClient("a", "b", ("c",))),
        ({"oauth": {"clientId": 7, "scope": "c d"}}, OAuthClient("7", None, ("c", "d"))),
        (
            {"oauth": {"clientId": "a", "callbackPort": 8080}},
            OAuthClient("a", redirect_uri="http://localhost:8080/callback"),
        ),
        (
            {"oauth": {"clientId": "a", "redirectUri": "127.0.0.1:7778"}},
            OAuthClient("a", redirect_uri="http://127.0.0.1:7778"),
        ),
        ({"oauth": {"callbackPort": 8080}}, None),
        ({"oauth": {"enabled": False, "clientId": "a"}}, None),
    ],
)
def test_each_spelling_is_read(settings, client):
    assert read_fields({"url": URL} | settings).oauth_client == client


def test_a_value_of_another_type_is_named():
    with pytest.raises(UsageError, match="must be strings"):
        read_fields({"url": URL, "oauth": {"clientId": "a", "scopes": [{}]}})


def test_the_secret_is_expanded_and_left_out_of_the_launch(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAIN", "planted")
    entry = {"url": URL, "auth": {"CLIENT_ID": "a", "CLIENT_SECRET": "${env:PLAIN}"}}
    built = EntryContext(tmp_path / "mcp.json", ConfigEntry("s", entry)).launch(read_fields(entry))
    assert built.launch.oauth_client == OAuthClient("a", "${secret:OAUTH_SECRET_EXAMPLE_INVALID}")
    assert built.secrets == {"OAUTH_SECRET_EXAMPLE_INVALID": "planted"}


def test_the_proxy_gets_the_secret_by_its_environment():
    entry = {"url": URL, "oauth": {"clientId": "a", "clientSecret": "planted", "scopes": ["c", "d"]}}
    wrapped = wrap(entry, "s", ProxyCommand(("probeid",), ()), (), ())
    flags = {"--oauth-id=a", "--oauth-scope=c d", "--oauth-secret-from=PROBEID_OAUTH_SECRET"}
    assert flags < set(wrapped["args"])
    assert wrapped["env"]["PROBEID_OAUTH_SECRET"] == "planted"
    assert unwrap(wrapped, as_wrapped(read_fields(wrapped))) == entry
