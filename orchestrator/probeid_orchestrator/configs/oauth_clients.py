"""The OAuth client that a config entry names, whichever client's spelling it is in."""

from collections.abc import Callable

from probeid.errors import UsageError
from probeid.model.launch import OAuthClient
from probeid.model.values import Json, JsonObject

SCOPE_KEYS = ("scopes", "oauthScopes")  # Codex and Kiro have them beside the URL.

_SPELLINGS = {
    "id": ("clientid",),
    "secret": ("clientsecret",),
    "scopes": ("scopes", "scope", "oauthscopes"),
    "redirect_uri": ("redirecturi", "callbackport"),
    "token_url": ("tokenurl",),
}


def settings_key(entry: JsonObject) -> str:
    return "auth" if entry.get("auth") and not entry.get("oauth") else "oauth"


def keys_for(field: str, settings: JsonObject) -> list[str]:
    """Those that set this field of an `OAuthClient`."""
    return [key for key in settings if _plain(key) in _SPELLINGS[field]]


def read_oauth_client(settings: JsonObject) -> OAuthClient | None:
    """`clientId`, `client_id` and `CLIENT_ID` are one key. Variables are still as written."""
    given = {_plain(key): value for key, value in settings.items() if value is not None}
    listed: Json = next((given[key] for key in _SPELLINGS["scopes"] if key in given), [])
    scopes = tuple(" ".join(map(_text, listed if isinstance(listed, list) else [listed])).split())
    if not given.get("clientid"):  # Dynamic registration picks its own redirect URI.
        return OAuthClient(scopes=scopes) if scopes else None
    port = _text(given.get("callbackport", ""))
    redirect = _text(given.get("redirecturi", port and f"localhost:{port}/callback"))
    return OAuthClient(
        id=_text(given["clientid"]),
        secret=_text(given.get("clientsecret", "")) or None,
        scopes=scopes,
        redirect_uri=(redirect if "://" in redirect else f"http://{redirect}") if redirect else None,
        token_url=_text(given.get("tokenurl", "")) or None,
    )


def expanded(client: OAuthClient, expand: Callable[[str], str]) -> OAuthClient:
    return OAuthClient(
        id=client.id and expand(client.id),
        secret=client.secret and expand(client.secret),
        scopes=tuple(" ".join(map(expand, client.scopes)).split()),
        redirect_uri=client.redirect_uri and expand(client.redirect_uri),
        token_url=client.token_url and expand(client.token_url),
    )


def _plain(key: str) -> str:
    return key.replace("_", "").lower()


def _text(value: Json) -> str:
    if type(value) not in (str, int):
        raise UsageError("An OAuth client's id, secret, scopes and URLs must be strings.")
    return str(value)
