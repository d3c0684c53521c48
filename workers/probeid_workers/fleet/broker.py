"""The broker's address. It is parsed once, so that Celery and redis-py cannot read it differently."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from probeid import limits
from probeid.errors import CouldNotRunError, UsageError

_FORM = "write it as redis://[:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS"
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


@dataclass(frozen=True)
class Broker:
    """The address of a Redis server, and how to sign in to it."""

    host: str
    port: int
    database: int
    user: str
    password: str = field(repr=False)
    tls: dict[str, Any]  # Empty without TLS.

    @classmethod
    def parse(cls, url: str) -> Self:
        """No error quotes the URL: in a malformed one, the password could be anywhere."""
        try:
            parts = urlsplit(url)
            port, database = parts.port, parts.path.removeprefix("/") or "0"
        except ValueError:
            raise UsageError(f"The broker URL is malformed: {_FORM}.") from None
        if parts.scheme not in ("redis", "rediss") or not parts.hostname:
            raise UsageError(f"The broker URL does not name a Redis server: {_FORM}.")
        if not database.isdecimal() or parts.fragment or port == 0:
            raise UsageError(f"The broker URL is malformed: {_FORM}, and percent-encode the password.")
        return cls(
            host=parts.hostname,
            port=port or 6379,
            database=int(database),
            user=unquote(parts.username or ""),
            password=unquote(parts.password or ""),
            tls=_tls_settings(parts.scheme, dict(parse_qsl(parts.query, keep_blank_values=True))),
        )

    def __str__(self) -> str:
        return self._url(credentials="")

    @property
    def url_with_password(self) -> str:
        credentials = f"{quote(self.user, safe='')}:{quote(self.password, safe='')}@"
        return self._url(credentials if self.user or self.password else "")

    def _url(self, credentials: str) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'rediss' if self.tls else 'redis'}://{credentials}{host}:{self.port}/{self.database}"

    def client(self) -> redis.Redis:
        """A client that connects on first use, and leaves retrying to its caller."""
        return redis.Redis(
            host=self.host,
            port=self.port,
            db=self.database,
            username=self.user or None,
            password=self.password or None,
            ssl=bool(self.tls),
            protocol=2,
            socket_timeout=limits.BROKER_REPLY_SECONDS,
            socket_connect_timeout=limits.BROKER_REPLY_SECONDS,
            retry=Retry(NoBackoff(), 0),
            **self.tls,
        )

    def connect(self) -> redis.Redis:
        """A client that is known to work."""
        client = self.client()
        try:
            client.ping()
        except (redis.RedisError, OSError, UnicodeError) as error:
            client.close()
            raise CouldNotRunError(self.explain(error)) from None
        return client

    def explain(self, error: Exception) -> str:
        if isinstance(error, redis.AuthenticationError):
            return f"The broker at {self} did not accept the password: check the one in the broker URL."
        reason = " ".join(str(error).split()).rstrip(".")
        if self.password:
            reason = reason.replace(self.password, "***")
        if "CERTIFICATE_VERIFY_FAILED" in reason:
            return f"The broker at {self} has an untrusted certificate ({reason}): see ?ssl_ca_certs=FILE."
        return f"Cannot use the broker at {self} ({reason}): start Redis there, or correct the broker URL."


def _tls_settings(scheme: str, query: dict[str, str]) -> dict[str, Any]:
    if query.get("ssl_cert_reqs", "").lower() in ("required", "cert_required"):
        del query["ssl_cert_reqs"]  # Habitual in Celery URLs, and always so here.
    if query.keys() - set(_TLS_FILES) or (query and scheme != "rediss"):
        raise UsageError(f"The broker URL takes no options but {', '.join(_TLS_FILES)}, with rediss://.")
    for option, path in query.items():
        if not Path(path).is_file():
            raise UsageError(f"The broker URL's {option} is not a file: give the path of a PEM file.")
    if scheme != "rediss":
        return {}
    return {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True, **query}
