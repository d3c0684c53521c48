"""What an entry asks for, whichever client's spelling it is in. Variables are still as written."""

import json
from dataclasses import dataclass, field

from probeid.errors import UsageError
from probeid.model.launch import OAuthClient
from probeid.model.values import Json, JsonObject
from probeid_orchestrator.configs.dialects import in_common_form, is_opencode
from probeid_orchestrator.configs.oauth_clients import SCOPE_KEYS, keys_for, read_oauth_client, settings_key

URL_KEYS = ("httpUrl", "serverUrl", "url")
HEADER_KEYS = ("headers", "http_headers")
_HELPER_KEYS = ("headersHelper", "http_headers_helper", "authProviderType")
_STARTERS = {"settings": "An editor extension", "uses": "A block from Continue's hub", "code": "Goose itself"}


@dataclass(frozen=True)
class Fields:
    """One config entry, in the same form whichever client's it is."""

    program: str = ""  # May be a whole command line.
    arguments: tuple[str, ...] = ()
    url: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    env_file: str | None = None
    passed_variables: tuple[str, ...] = ()  # Handed on from the client's environment, if set.
    headers: dict[str, str] = field(default_factory=dict)
    header_variables: dict[str, str] = field(default_factory=dict)  # Header, and the variable that holds it.
    token_variable: str | None = None
    cwd: str | None = None
    oauth: bool = False
    oauth_client: OAuthClient | None = None
    helper: str | None = None  # The key of a way to sign in that only the client has.


def is_disabled(entry: Json) -> bool:
    if not isinstance(entry, dict):
        return False
    return entry.get("disabled") in (True, "true") or entry.get("enabled") in (False, "false")


def read_fields(entry: Json) -> Fields:
    if not isinstance(entry, dict):
        raise UsageError("The entry must be an object with a command or a url.")
    entry = in_common_form(entry)
    command = entry.get("command")
    if isinstance(command, dict):  # Zed, at first.
        entry = entry | command | {"command": command.get("path")}
    program = (_text(entry, "command") or "").strip()
    url = next(filter(None, (_text(entry, key) for key in URL_KEYS)), None)
    if program and (not url or entry.get("type") == "stdio"):
        return Fields(
            program=program,
            arguments=_words(entry, "args"),
            env=_table(entry, "env"),
            env_file=_text(entry, "envFile"),
            passed_variables=_passed_variables(entry),
            cwd=_text(entry, "cwd"),
        )
    if not url:
        starter = next((who for key, who in _STARTERS.items() if key in entry), None)
        provided = f" {starter} starts it: admit its command by hand." if starter else ""
        raise UsageError(f"The entry has neither a command nor a url.{provided}")
    if program and entry.get("type") is None:
        raise UsageError("The entry has both a command and a url: remove one.")
    oauth = entry.get("oauth") or entry.get("auth") or (is_opencode(entry) and entry.get("oauth"))
    return Fields(
        url=url.strip(),
        env=_table(entry, "env"),
        env_file=_text(entry, "envFile"),
        headers={name: value for key in HEADER_KEYS for name, value in _table(entry, key).items()},
        header_variables=_table(entry, "env_http_headers"),
        token_variable=_text(entry, "bearer_token_env_var"),
        oauth=oauth is True or (isinstance(oauth, dict) and not is_disabled(oauth)),
        oauth_client=oauth_client_of(entry),
        helper=next((key for key in _HELPER_KEYS if entry.get(key) not in (None, "dynamic_discovery")), None),
    )


def oauth_client_of(entry: JsonObject) -> OAuthClient | None:
    written = entry.get(settings_key(entry))
    if written is False or is_disabled(written):
        return None
    settings = written if isinstance(written, dict) else {}
    outer = {} if keys_for("scopes", settings) else {key: entry[key] for key in SCOPE_KEYS if key in entry}
    return read_oauth_client(outer | settings)


def _text(entry: JsonObject, key: str) -> str | None:
    value = entry.get(key)
    if value is not None and not isinstance(value, str):
        raise UsageError(f"`{key}` must be a string.")
    return value or None


def _words(entry: JsonObject, key: str) -> tuple[str, ...]:
    words = entry.get(key) or []
    if not isinstance(words, list):
        raise UsageError(f"`{key}` must be a list of strings.")
    return tuple(_scalar(word, f"Each of `{key}`") for word in words)


def _table(entry: JsonObject, key: str) -> dict[str, str]:
    table = entry.get(key) or {}
    if not isinstance(table, dict):
        raise UsageError(f"`{key}` must be an object of names and values.")
    return {name: _scalar(value, f"`{key}.{name}`") for name, value in table.items() if value is not None}


def _passed_variables(entry: JsonObject) -> tuple[str, ...]:
    listed = entry.get("env_vars")
    if isinstance(listed, list):
        listed = [one.get("name") if isinstance(one, dict) else one for one in listed]
    return _words({"env_vars": listed}, "env_vars")


def _scalar(value: Json, what: str) -> str:
    if not isinstance(value, str | int | float):
        raise UsageError(f"{what} must be a string.")
    return value if isinstance(value, str) else json.dumps(value)
