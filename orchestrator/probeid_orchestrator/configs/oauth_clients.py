"""The OAuth client that a config entry names, whichever client's spelling it is in."""

from collections.abc import Callable

from probeid.errors import UsageError
from probeid.model.launch import OAuthClient
from probeid.model.values import Json, JsonObject


def read_oauth_client(settings: JsonObject) -> OAuthClient | None:
    """`clientId`, `client_id` and `CLIENT_ID` are one key. Variables are still as written."""
    given = {key.replace("_", "").lower(): value for key, value in settings.items() if value is not None}
    listed = given.get("scopes", given.get("scope", []))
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
    )


def expanded(client: OAuthClient, expand: Callable[[str], str]) -> OAuthClient:
    return OAuthClient(
        id=client.id and expand(client.id),
        secret=client.secret and expand(client.secret),
        scopes=tuple(" ".join(map(expand, client.scopes)).split()),
        redirect_uri=client.redirect_uri and expand(client.redirect_uri),
    )


def _text(value: Json) -> str:
    if type(value) not in (str, int):
        raise UsageError("An OAuth client's id, secret, scopes and redirect URI must be strings.")
    return str(value)
