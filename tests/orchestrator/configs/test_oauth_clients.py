"""The OAuth client of a config entry."""

import json

import pytest

from probeid.errors import UsageError
from probeid.model.launch import OAuthClient
from probeid_orchestrator.configs.documents import ConfigEntry
from probeid_orchestrator.configs.entry_context import EntryContext
from probeid_orchestrator.configs.fields import read_fields
from probeid_orchestrator.configs.wrap import proxy_setup
from probeid_orchestrator.configs.wrap.wrapping import ProxyCommand, as_wrapped, unwrap, wrap

URL = "https://example.invalid/mcp"
PROXY = ProxyCommand(("probeid",), ())


def restored(entry):
    return unwrap(entry, as_wrapped(read_fields(entry)))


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
        ({"oauth": {"clientId": "a", "tokenUrl": URL}}, OAuthClient("a", token_url=URL)),
        ({"scopes": ["c", "d"]}, OAuthClient(scopes=("c", "d"))),
        ({"oauthScopes": ["c"], "oauth": {"clientId": "a"}}, OAuthClient("a", scopes=("c",))),
        ({"oauthScopes": ["c"], "oauth": {"oauthScopes": ["d"]}}, OAuthClient(scopes=("d",))),
        ({"oauth": True, "scopes": ["c"]}, OAuthClient(scopes=("c",))),
        ({"oauth": False, "scopes": ["c"]}, None),
        ({"oauth": True}, None),
        ({"oauth": {}}, None),
        ({"oauth": {"callbackPort": 8080}}, None),
        ({"oauth": {"enabled": False, "clientId": "a"}}, None),
    ],
)
def test_each_spelling_is_read_and_survives_wrapping(settings, client):
    entry = {"url": URL} | settings
    assert read_fields(entry).oauth_client == client
    proxied = wrap(entry, "s", PROXY, (), ())
    assert any(word.startswith("--oauth-") for word in proxied["args"]) == bool(client)
    assert restored(proxied) == entry


def test_a_value_of_another_type_is_named():
    with pytest.raises(UsageError, match="must be strings"):
        read_fields({"url": URL, "oauth": {"clientId": "a", "scopes": [{}]}})


def test_the_secret_is_expanded_and_left_out_of_the_launch(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAIN", "planted")
    entry = {"url": URL, "auth": {"CLIENT_ID": "a", "CLIENT_SECRET": "${env:PLAIN}"}}
    built = EntryContext(tmp_path / "mcp.json", ConfigEntry((), "s", entry)).launch(read_fields(entry))
    assert built.launch.oauth_client == OAuthClient("a", "${secret:OAUTH_SECRET_EXAMPLE_INVALID}")
    assert built.secrets == {"OAUTH_SECRET_EXAMPLE_INVALID": "planted"}


def test_the_proxy_gets_the_secret_by_its_environment():
    entry = {"url": URL, "oauth": {"clientId": "a", "clientSecret": "planted", "scopes": ["c", "d"]}}
    wrapped = wrap(entry, "s", ProxyCommand(("probeid",), ()), (), ())
    flags = {"--oauth-id=a", "--oauth-scope=c d", "--oauth-secret-from=PROBEID_OAUTH_SECRET"}
    assert flags < set(wrapped["args"])
    assert wrapped["env"]["PROBEID_OAUTH_SECRET"] == "planted"
    assert unwrap(wrapped, as_wrapped(read_fields(wrapped))) == entry


def test_edits_to_the_flags_and_the_secret_outlast_unwrapping():
    settings = {"CLIENT_ID": "a", "CLIENT_SECRET": "planted", "callbackPort": 80}
    proxied = wrap({"url": URL, "auth": settings, "scopes": ["c"]}, "s", PROXY, (), ())
    assert json.dumps(proxied).count("planted") == 1
    proxied["env"]["PROBEID_OAUTH_SECRET"] = "rotated"
    proxied["args"] = [word for word in proxied["args"] if not word.startswith("--oauth-redirect")]
    proxied["args"] += ["--oauth-id", "b", "--oauth-scope", "d"]
    changed = {"CLIENT_ID": "b", "CLIENT_SECRET": "rotated"}
    assert restored(proxied) == {"url": URL, "auth": changed, "scopes": ["c", "d"]}
    proxied["args"] = [word for word in proxied["args"][:-4] if not word.startswith("--oauth")]
    assert restored(proxied) == {"url": URL}


@pytest.mark.parametrize("env", [{}, {"MINE": "planted"}])
def test_a_proxy_written_by_hand_keeps_its_client(tmp_path, env):
    flags = ["--oauth-id=a", "--oauth-secret-from=MINE", "--oauth-scope=read"]
    entry = {"command": "probeid", "args": ["proxy", "s", "--url", URL, *flags], "env": env}
    secret = env.get("MINE", "${MINE}")
    assert read_fields(restored(entry)).oauth_client == OAuthClient("a", secret, ("read",))
    again = proxy_setup.wrapped(tmp_path / "mcp.json", ConfigEntry((), "s", entry), tmp_path, tmp_path, False)
    assert set(flags) < set(again["args"])
    assert json.dumps(again).count("planted") == len(env)
    assert read_fields(restored(entry | {"args": [*entry["args"][:4], "--oauth"]})).oauth


def test_an_entry_that_was_wrapped_without_client_flags_keeps_its_client():
    form = {"url": True, "oauth": {"clientId": "a", "clientSecret": "b"}}
    args = ["proxy", "s", "--url", URL, "--oauth"]
    entry = {"command": "probeid", "args": args, "env": {"PROBEID_UNWRAP": json.dumps(form)}}
    assert restored(entry) == form | {"url": URL}
