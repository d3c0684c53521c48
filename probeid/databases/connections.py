"""Reads a launch for the databases that it names."""

import re
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import parse_qsl, unquote

from msgspec import Struct

from probeid.model.launch import Launch
from probeid.model.upstream import DatabaseKind

_KINDS: dict[str, DatabaseKind] = {
    **dict.fromkeys(("postgresql", "postgres", "pg"), "postgres"),
    **dict.fromkeys(("mysql", "mariadb"), "mysql"),
    **dict.fromkeys(("redis", "valkey"), "redis"),
}
_PORTS: dict[DatabaseKind, int] = {"postgres": 5432, "mysql": 3306, "redis": 6379}
_USERS: dict[DatabaseKind, str] = {"postgres": "postgres", "mysql": "root", "redis": "default"}
_FIELDS = {
    **dict.fromkeys(("host", "hostname"), "host"),
    "port": "port",
    **dict.fromkeys(("user", "username"), "user"),
    **dict.fromkeys(("password", "pass", "passwd", "pwd"), "password"),
    **dict.fromkeys(("database", "db", "dbname", "name"), "database"),
    **dict.fromkeys(("ssl", "tls"), "tls"),
    **dict.fromkeys(("type", "dialect", "driver"), "kind"),
}
_SETTING = re.compile(
    rf"(?:(?:\w+_)?(?P<kind>{'|'.join(_KINDS)})_?(?:db_|database_)?|(?:\w+_)?(?:db|database)_|__)"
    rf"(?P<field>{'|'.join(_FIELDS)})"
)
_URL = re.compile(
    rf"\b(?P<kind>{'|'.join(_KINDS)})(?P<tls>s?)(?:\+\w+)?://"
    r"(?:(?P<user>[^\s:/@\"]*)(?::(?!\d+[/?])(?P<password>[^\s\"]*?))?@(?![^\s/?,\"]*@))?"
    r"(?P<host>\[[\da-f:]+\]|[\w.%-]*)(?::(?P<port>\d+))?(?:/(?P<database>[^\s?,;\"']*))?(?:\?(?P<query>[^\s\"']*))?",
    re.IGNORECASE,
)
_KEYWORD = re.compile(r"(?:^|\s)(host|port|user|password|dbname)=(\S+)")  # libpq's other form.

Fields = dict[str, str]


class Connection(Struct, frozen=True):
    """Where a server looks for a database, and as whom. It may hold a secret, so it is never stored."""

    host: str
    port: int
    user: str
    password: str
    database: str
    tls: bool


def named_databases(launch: Launch) -> dict[DatabaseKind, tuple[Connection, ...]]:
    """`launch` has its secrets revealed. Variables and flags supply what a URL leaves out."""
    settings = _settings(launch)
    strings = [found for text in (*launch.command, *launch.env.values()) for found in _strings(text)]
    general = settings.pop(None, {})
    if kind := _kind_of(general):
        settings[kind] = general | settings.get(kind, {})
    named = {}
    for kind in _PORTS:
        own = settings.get(kind, {})
        found = [own | fields for other, fields in strings if other == kind]
        if "host" in own or (own and not found):
            found.append(general | own if "host" not in own else own)
        if found:
            named[kind] = tuple(dict.fromkeys(connection(kind, fields) for fields in found))
    return named


def connection(kind: DatabaseKind, fields: Fields) -> Connection:
    """With the usual defaults for what `fields` lacks."""
    host, port = fields.get("host", "localhost"), fields.get("port", "")
    if with_port := re.fullmatch(r"([^:]+):(\d+)", host):
        host, port = with_port.groups()
    user = fields.get("user", _USERS[kind])
    return Connection(
        host=host.strip("[]").lower().removesuffix("."),
        port=int(port) if re.fullmatch(r"[0-9]{1,5}", port) and 0 < int(port) < 65536 else _PORTS[kind],
        user=user,
        password=fields.get("password", ""),
        database=fields.get("database", {"postgres": user, "mysql": "app", "redis": "0"}[kind]),
        tls=fields.get("tls", "").lower() in ("s", "1", "true", "yes"),
    )


def _strings(text: str) -> Iterator[tuple[DatabaseKind, Fields]]:
    for url in _URL.finditer(text):
        fields = {name: unquote(value) for name, value in url.groupdict().items() if value}
        fields |= {_FIELDS[name]: value for name, value in parse_qsl(url["query"] or "") if name in _FIELDS}
        yield _KINDS[url["kind"].lower()], fields
    if "dbname" in (keywords := dict(_KEYWORD.findall(text))) and len(keywords) > 1:
        yield "postgres", {_FIELDS[name]: value.strip("'") for name, value in keywords.items()}


def _settings(launch: Launch) -> dict[DatabaseKind | None, Fields]:
    """Such as `PGHOST` and `--redis-port`. Those that name no kind, such as `DB_HOST`, are under None."""
    pairs = list(launch.env.items())
    for word, following in zip(launch.command, (*launch.command[1:], ""), strict=False):
        if word.startswith("--"):
            name, equals, value = word.partition("=")
            pairs.append((name, value if equals else "true" if following.startswith("--") else following))
    settings: dict[DatabaseKind | None, Fields] = defaultdict(dict)
    for name, value in pairs:
        setting = _SETTING.fullmatch(name.lower().replace("-", "_"))
        if setting and value and not _URL.match(value):
            settings[_KINDS.get(setting["kind"])][_FIELDS[setting["field"]]] = value
    return settings


def _kind_of(general: Fields) -> DatabaseKind | None:
    by_port = (kind for kind, port in _PORTS.items() if general.get("port") == str(port))
    return _KINDS.get(general.get("kind", "").lower()) or next(by_port, None)
