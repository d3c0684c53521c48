"""Takes the successful replies from a HAR file, and the credentials that must not be in them."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import parse_qsl, unquote, urlsplit

import msgspec
from msgspec import Struct

from probeid import limits
from probeid.model.upstream import KnownReply
from probeid.model.values import JsonObject
from probeid.secrets.credentials import embedded_credentials
from probeid_orchestrator.known_replies.scrubbing import credentials_in, is_secret_field, scrubbed

_TEXT_TYPE = re.compile(r"text/(?!css|javascript).*|(?!image/).*(json|xml|yaml|urlencoded)")
_ID = re.compile(r"\d+(\.\w+)?|(?=.*\d)[0-9a-fA-F-]{7,}|(?=(.*?\d){3})[\w:.=~-]{6,}|[A-Z]+-\d+|.*[@ ].*")
_API_VERSION = re.compile(r"v\d\w*|\d\.\d|20\d\d-\d\d(-\d\d)?")


class _Pair(Struct):
    name: str = ""
    value: str | None = None


class _Content(Struct, rename="camel"):
    mime_type: str | None = None
    text: str | None = None
    encoding: str | None = None
    params: list[_Pair] | None = None


class _Request(Struct, rename="camel"):
    method: str
    url: str
    headers: list[_Pair] | None = None
    cookies: list[_Pair] | None = None
    query_string: list[_Pair] | None = None
    post_data: _Content | None = None


class _Response(Struct):
    status: int = 0
    headers: list[_Pair] | None = None
    cookies: list[_Pair] | None = None
    content: _Content | None = None


class _Entry(Struct):
    request: _Request
    response: _Response | None = None


class _Log(Struct):
    entries: list[_Entry]


class _Har(Struct):
    log: _Log


def har_replies(document: JsonObject) -> Iterator[KnownReply]:
    """Raises `ValueError`, with the cause, for what is no valid HAR."""
    entries = msgspec.convert(document, _Har, strict=False).log.entries
    replies, secrets = [], set[str]()
    for number, entry in enumerate(entries, 1):
        try:
            secrets.update(_credentials(entry))
            reply = _reply(entry)
        except ValueError:  # Its message may quote the address.
            raise ValueError(f"entry {number} has a broken URL or broken base64") from None
        if reply:
            replies.append(reply)
    return scrubbed(dict.fromkeys(replies), secrets)


def _reply(entry: _Entry) -> KnownReply | None:
    response, address = entry.response, urlsplit(entry.request.url)
    if not response or not 200 <= response.status < 300 or not response.content or not address.hostname:
        return None
    content = response.content
    stated = (one.value for one in response.headers or () if one.name.lower() == "content-type")
    content_type = (content.mime_type or next(stated, None) or "").partition(";")[0].strip().lower()
    if not content.text or not _TEXT_TYPE.fullmatch(content_type):
        return None
    body = content.text
    if content.encoding == "base64":
        body = base64.b64decode("".join(body.split()), validate=True).decode("utf-8-sig", "replace")
    if len(body) > limits.KNOWN_REPLY_BYTES:
        return None
    segments = address.path.split("/")
    path = "/".join(
        "*" if _is_id(one, before) else one for before, one in zip(["", *segments], segments, strict=False)
    )
    return KnownReply(entry.request.method.upper(), address.hostname, path or "/", content_type, body)


def _is_id(segment: str, before: str) -> bool:
    if _API_VERSION.fullmatch(segment) or (before in ("", "api") and len(segment) == 1):
        return False
    return (
        len(segment) > limits.MINED_VALUE_CHARACTERS
        or bool(_ID.fullmatch(unquote(segment)))
        or ";" in segment
    )


def _credentials(entry: _Entry) -> Iterator[str]:
    request, response = entry.request, entry.response or _Response()
    posted = request.post_data or _Content()
    yield from (one.value or "" for one in (*(request.cookies or ()), *(response.cookies or ())))
    yield from credentials_in(posted.text or "")
    yield from (request.url[start:end] for start, end, _ in embedded_credentials(request.url))
    listed = (request.headers, response.headers, request.query_string, posted.params)
    pairs = [(one.name, one.value or "") for each in listed for one in each or ()]
    for name, value in (*pairs, *parse_qsl(urlsplit(request.url).query)):
        if name.lower() in ("cookie", "set-cookie"):
            cookies = (
                value.split(";")
                if name.lower() == "cookie"
                else [line.partition(";")[0] for line in value.splitlines()]
            )
            yield from (cookie.partition("=")[2].strip(' "') for cookie in cookies)
        elif is_secret_field(name) and not name.lower().startswith("access-control-"):
            yield value
            if value.lower().startswith("basic "):
                with suppress(ValueError):
                    login = base64.b64decode(value[6:]).decode()
                    yield from (login, login.removesuffix(":"))  # Some APIs take the key as the user.
        yield from (value[start:end] for start, end, _ in embedded_credentials(value))
