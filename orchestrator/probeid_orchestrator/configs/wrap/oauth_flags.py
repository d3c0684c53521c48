"""Carries an entry's OAuth settings to the proxy's flags, and back into the client's own spelling."""

from collections.abc import Callable, Mapping

from msgspec.structs import asdict, replace

from probeid.model.launch import OAuthClient
from probeid.model.values import Json, JsonObject
from probeid_orchestrator.configs.dialects import replacing
from probeid_orchestrator.configs.fields import is_disabled, oauth_client_of
from probeid_orchestrator.configs.oauth_clients import SCOPE_KEYS, keys_for, settings_key

SECRET_VARIABLE = "PROBEID_OAUTH_SECRET"
SECRET_FLAG = "--oauth-secret-from"
FLAGS = {
    "id": "--oauth-id",
    "redirect_uri": "--oauth-redirect",
    "scopes": "--oauth-scope",
    "token_url": "--oauth-token-url",
    "secret": SECRET_FLAG,
}

_NEW_KEYS = {
    "id": "clientId",
    "secret": "clientSecret",
    "scopes": "scopes",
    "redirect_uri": "redirectUri",
    "token_url": "tokenUrl",
}
_IN_FLAGS = "oauth_in_flags"  # Absent where the first release wrapped the entry, as it wrote no such flags.


def flags_of(client: OAuthClient, secret_variable: str) -> list[str]:
    given = asdict(client) | {"scopes": " ".join(client.scopes), "secret": client.secret and secret_variable}
    return [f"{flag}={given[name]}" for name, flag in FLAGS.items() if given[name]]


def without_secret(form: JsonObject) -> JsonObject:
    """The remote keys of an entry whose client has gone into flags."""
    key = settings_key(form)
    if isinstance(settings := form.get(key), dict):
        form = form | {key: settings | {name: "" for name in keys_for("secret", settings) if settings[name]}}
    return form | {_IN_FLAGS: True}


def with_flags(
    form: JsonObject, values: Callable[[str], list[str]], signs_in: bool, env: Mapping[str, str]
) -> JsonObject:
    """The remote keys with what the flags say now. A setting that is unchanged keeps its spelling."""
    before, now = oauth_client_of(form) or OAuthClient(), _client(values, env)
    if _IN_FLAGS not in form:
        now = replace(before, **{name: value for name, value in asdict(now).items() if value})
    key = settings_key(form)
    written = form.get(key)
    if now == OAuthClient() and not signs_in:
        was_used = _IN_FLAGS in form or written is True or (isinstance(written, dict) and _is_on(written))
        return replacing(form, {name: {} for name in (key, *SCOPE_KEYS)}) if was_used else form
    is_on = isinstance(written, dict) and (_is_on(written) or not written)
    settings: JsonObject = form[key] if is_on else {}
    for name, value in asdict(now).items():
        if value == getattr(before, name):
            continue
        if name == "scopes" and (outer := next((one for one in SCOPE_KEYS if one in form), None)):
            form = replacing(form, {outer: {outer: list(value)} if value else {}})
            value = value if keys_for(name, settings) else ()
        settings = _with_setting(settings, name, value)
    if not (settings or written == {} or oauth_client_of(replacing(form, {key: {}}))):
        return form | {key: written is True or {"enabled": True}}
    return form | {key: settings} if settings or is_on else form


def _is_on(settings: JsonObject) -> bool:
    return bool(settings) and not is_disabled(settings)


def _client(values: Callable[[str], list[str]], env: Mapping[str, str]) -> OAuthClient:
    last = {name: value for name, flag in FLAGS.items() if name != "scopes" for value in values(flag)}
    if source := last.get("secret"):
        last["secret"] = env.get(source, f"${{{source}}}")
    return OAuthClient(scopes=tuple(" ".join(values(FLAGS["scopes"])).split()), **last)


def _with_setting(settings: JsonObject, name: str, value: str | tuple[str, ...] | None) -> JsonObject:
    old = keys_for(name, settings)
    key = next((one for one in old if "port" not in one.lower()), _NEW_KEYS[name])
    new: Json = value
    if isinstance(value, tuple):
        new = " ".join(value) if isinstance(settings.get(key), str) else list(value)
    kept = replacing(settings, {one: {} for one in old if one != key or not value})
    return kept | {key: new} if value else kept
