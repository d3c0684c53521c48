"""Puts the proxy in front of one entry, and takes it away again. Variables stay for the client to fill in."""

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from probeid.errors import UsageError
from probeid.launchers.words import program_name
from probeid.model.values import JsonObject
from probeid.secrets.placeholders import variable_name
from probeid_orchestrator.configs.dialects import in_common_form, in_form_of, is_goose, replacing
from probeid_orchestrator.configs.fields import HEADER_KEYS, URL_KEYS, Fields, read_fields
from probeid_orchestrator.configs.oauth_clients import SCOPE_KEYS
from probeid_orchestrator.configs.wrap import oauth_flags
from probeid_orchestrator.configs.wrap.oauth_flags import SECRET_VARIABLE

# A command entry may not hold these, so they wait in a variable until the entry is unwrapped.
_REMOTE_KEYS = (
    *(*URL_KEYS, *HEADER_KEYS, "env_http_headers", "bearer_token_env_var"),
    *("oauth", "auth", "oauth_resource", *SCOPE_KEYS, "apiKey", "requestOptions", "transportType"),
)
_REMOTE_FORM = "PROBEID_UNWRAP"
_HEADER_PREFIX = "PROBEID_HEADER_"
_OWN_VARIABLE = re.compile(rf"PROBEID_HOME|{_REMOTE_FORM}|{SECRET_VARIABLE}|{_HEADER_PREFIX}\w*")
_OWN_OPTIONS = (
    *("--store", "--url", "--inherit-env", "--header-from", "--token-from", "--env", "--header"),
    *oauth_flags.FLAGS.values(),
)

# Deaf to the PYTHONPATH that an entry sets for its server, and to modules in the working folder.
AS_MODULE = ("-E", "-P", "-m", "probeid_orchestrator")


@dataclass(frozen=True)
class ProxyCommand:
    """How a client is to start the proxy."""

    program: tuple[str, ...]
    options: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    secret_variable: str = SECRET_VARIABLE  # Another is the user's own, and stays where it is set.


@dataclass(frozen=True)
class Wrapped:
    """The command line of an entry that already starts the proxy, taken apart."""

    program: tuple[str, ...]
    bank: str
    options: tuple[tuple[str, str], ...]  # Those that describe the server.
    other_options: tuple[str, ...]  # The user's own, such as --observe.
    command: tuple[str, ...]

    def values(self, flag: str) -> list[str]:
        return [value for name, value in self.options if name == flag]

    def pairs(self, flag: str, separator: str = "=") -> dict[str, str]:
        split = (text.partition(separator) for text in self.values(flag))
        return {name.strip(): value for name, _, value in split}


def as_wrapped(fields: Fields) -> Wrapped | None:
    """None unless the entry starts a `probeid proxy`."""
    words = [fields.program, *fields.arguments]
    start = words.index("proxy") if "proxy" in words else 0
    program = tuple(words[:start])
    is_script = len(program) == 1 and program_name(program[0]) == "probeid"
    if not is_script and program[1:] not in (AS_MODULE, AS_MODULE[2:]):
        return None
    end = words.index("--") if "--" in words else len(words)
    rest, options, others = words[start + 2 : end], [], []
    while rest:
        word = rest.pop(0)
        flag, equals, value = word.partition("=")
        if flag in _OWN_OPTIONS and (equals or rest):
            options.append((flag, value if equals else rest.pop(0)))
        else:
            others.append(word)
    return Wrapped(
        program, "".join(words[start + 1 : start + 2]), tuple(options), tuple(others), tuple(words[end + 1 :])
    )


def wrap(
    entry: JsonObject, name: str, proxy: ProxyCommand, command: Sequence[str], variables: Collection[str]
) -> JsonObject:
    """`command` is the server's, in words, and `variables` are the names in its environment."""
    fields, common = read_fields(entry), in_common_form(entry)
    if in_form_of(entry, common) not in (entry, entry | {"args": []}):
        raise UsageError("The entry mixes the keys of several clients, and could not be restored.")
    start = [*proxy.program, "proxy", name, *proxy.options]
    if not fields.url:
        words = [*start, *(f"--inherit-env={variable}" for variable in variables), "--", *command]
        return in_form_of(entry, _with_command(common, words, lambda env: env | dict(proxy.env)))
    if is_goose(entry) and any("$" in text for text in (fields.url, *fields.headers.values())):
        raise UsageError("Goose fills in variables only for a remote entry, so the proxy would not get them.")
    return in_form_of(entry, _wrap_remote(common, fields, start, proxy))


def unwrap(entry: JsonObject, wrapped: Wrapped) -> JsonObject:
    common = in_common_form(entry)
    if wrapped.values("--url"):
        return in_form_of(entry, _unwrap_remote(common, wrapped))
    if not wrapped.command:
        raise UsageError(
            "The entry starts the proxy with no server of its own: check it with `probeid verify`."
        )
    restored = _with_command(common, wrapped.command, lambda env: _not_ours(env) | wrapped.pairs("--env"))
    return in_form_of(entry, restored)


def _with_command(
    entry: JsonObject, words: Sequence[str], change: Callable[[JsonObject], JsonObject]
) -> JsonObject:
    nested = isinstance(entry["command"], dict)
    holder, key = (entry["command"], "path") if nested else (entry, "command")
    env = change(holder.get("env") or {})
    members = {key: words[0], "args": list(words[1:])}
    changed = replacing(holder, {key: members} if "args" not in holder else {}) | members
    if env or holder.get("env"):
        changed["env"] = env
    emptied = [name for name in ("args", "env") if holder.get(name) and not changed[name]]
    changed = replacing(changed, {name: {} for name in emptied})
    return entry | {"command": changed} if nested else changed


def _wrap_remote(entry: JsonObject, fields: Fields, words: list[str], proxy: ProxyCommand) -> JsonObject:
    if fields.helper:
        raise UsageError(f"Only the client can sign in with `{fields.helper}`, so the proxy could not.")
    options = entry.get("requestOptions")
    if isinstance(options, dict) and (unused := options.keys() - {"headers", "timeout"}):
        raise UsageError(f"The proxy would connect without `requestOptions.{min(unused)}`.")
    # Headers go by the environment: any user of the machine can read a command line.
    carriers = {header: _HEADER_PREFIX + variable_name(header) for header in fields.headers}
    if len(set(carriers.values())) < len(carriers):
        raise UsageError("Two headers differ only in case or punctuation: remove one.")
    words += ["--url", fields.url or "", *["--oauth"] * fields.oauth]
    words += [
        f"--header-from={name}={source}" for name, source in (carriers | fields.header_variables).items()
    ]
    words += [f"--token-from={fields.token_variable}"] if fields.token_variable else []
    url_key = next(key for key in URL_KEYS if entry.get(key))
    header_key = next((key for key in HEADER_KEYS if entry.get(key)), None)
    form = {key: entry[key] for key in ("type", *_REMOTE_KEYS) if key in entry}
    form |= dict.fromkeys(filter(None, (url_key, header_key)), True)
    form |= {"env": {}} if entry.get("env") == {} else {}
    carried = {carriers[header]: value for header, value in fields.headers.items()}
    if client := fields.oauth_client:
        words += oauth_flags.flags_of(client, proxy.secret_variable)
        form = oauth_flags.without_secret(form)
        if client.secret and proxy.secret_variable == SECRET_VARIABLE:
            carried[SECRET_VARIABLE] = client.secret
    added: JsonObject = {"env": fields.env | carried | dict(proxy.env) | {_REMOTE_FORM: json.dumps(form)}}
    if passed := [*fields.header_variables.values(), *filter(None, [fields.token_variable])]:
        added["env_vars"] = passed
    members: dict[str, JsonObject] = {key: {} for key in (*_REMOTE_KEYS, "command", "args", "env")}
    members[url_key] = {"command": words[0], "args": words[1:]}
    members[header_key or url_key] |= added
    return replacing(entry, members | {"type": {"type": "stdio"}})


def _unwrap_remote(entry: JsonObject, wrapped: Wrapped) -> JsonObject:
    """The address, headers and OAuth client are read from where the proxy gets them, so later edits hold."""
    env = read_fields(entry).env
    form = _remote_form(env) or {"url": True, **({"type": "http"} if "type" in entry else {})}
    form = oauth_flags.with_flags(form, wrapped.values, "--oauth" in wrapped.other_options, env)
    sources = wrapped.pairs("--header-from")
    headers = {name: value.strip() for name, value in wrapped.pairs("--header", ":").items()}
    headers |= {name: env[source] for name, source in sources.items() if source in env}
    later = {key: value for key, value in form.items() if key in _REMOTE_KEYS and key not in URL_KEYS}
    later = replacing(later, {"env_http_headers": {}, "bearer_token_env_var": {}})
    header_key = next((key for key in HEADER_KEYS if key in form), "headers")
    later = later | {header_key: headers} if headers or header_key in form else later
    if from_outside := {name: source for name, source in sources.items() if source not in env}:
        later["env_http_headers"] = from_outside
    for source in wrapped.values("--token-from"):
        later["bearer_token_env_var"] = source
    if _not_ours(env) or "env" in form:
        later["env"] = _not_ours(env)
    url_key = next((key for key in URL_KEYS if form.get(key)), "url")
    members: dict[str, JsonObject] = {"args": {}, "env": {}}
    if from_outside or wrapped.values("--token-from"):
        members["env_vars"] = {}
    members["command"] = {url_key: wrapped.values("--url")[-1]}
    members["env" if "env" in entry else "command"] |= later
    return replacing(entry, members | {"type": {"type": form["type"]} if "type" in form else {}})


def _remote_form(env: Mapping[str, str]) -> JsonObject:
    try:
        form = json.loads(env.get(_REMOTE_FORM, "{}"))
    except (ValueError, RecursionError):
        form = None
    if not isinstance(form, dict):
        raise UsageError(f"{_REMOTE_FORM} is not as `probeid wrap` wrote it: remove that variable.")
    return form


def _not_ours(env: JsonObject) -> JsonObject:
    return {name: value for name, value in env.items() if not _OWN_VARIABLE.fullmatch(name)}
