"""Puts made-up values in the place of credentials, since a reply may end up in a bank."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

from msgspec.structs import replace

from probeid.limits import SHORTEST_REDACTED_CHARACTERS
from probeid.model.upstream import KnownReply
from probeid.model.values import Json, JsonObject
from probeid.secrets.credentials import embedded_credentials, is_credential, names_credential
from probeid.secrets.placeholders import spellings_of

_MADE_UP = "made-up-"
_MADE_UP_NUMBER = 123456
_SESSION = re.compile(r"(?i)(.*[_-])?(\w*sess(ion)?[_-]?id|session|sid|[cx]srf)")
_SWITCH = re.compile(r"(?i)|true|false|none|null|yes|no|on|off")
_NAME = r"(?P<name>[\w:.-]{1,80}+)"
_NAMED_IN_TEXT = tuple(
    map(
        re.compile,
        (
            rf"<{_NAME}(?:\s[^<>]{{0,200}}+)?>\s*+(?:<!\[CDATA\[)?(?P<value>[^<\]]++)",
            rf"(?<![\w:.-]){_NAME}[\"']? ?[=:] ?[\"'](?P<value>[^\"'<>\n]++)[\"']",
            rf"\bname=[\"']{_NAME}[\"'][^<>]{{0,200}}?\b(?:value|content)=[\"'](?P<value>[^\"'<>]++)",
            rf"\b(?:value|content)=[\"'](?P<value>[^\"'<>]++)[\"'][^<>]{{0,200}}?\bname=[\"']{_NAME}",
            rf"(?m)^[ \t]*+{_NAME}: ++(?P<value>[^\s\"']++)$",
        ),
    )
)
_DESCRIBING_KEYS = ("type", "name", "kind", "scheme")  # These say what a credential is, not its value.


def scrubbed(replies: Collection[KnownReply], secrets: Iterable[str]) -> Iterator[KnownReply]:
    """Without `secrets`, and without what looks like a credential in any of the replies."""
    found = {one for reply in replies for one in credentials_in(reply.body or "")}
    scrubber = _Scrubber({*secrets, *found})
    return map(scrubber.reply, replies)


def credentials_in(body: str) -> Iterable[str]:
    scrubber = _Scrubber(())
    scrubber.body(body)
    return scrubber.made_up.keys()


@lru_cache(maxsize=4096)
def is_secret_field(name: str) -> bool:
    return names_credential(name) or bool(_SESSION.fullmatch(name))


def _is_secret(name: str, value: str) -> bool:
    if "webhook" in name.lower() and is_credential(name, value):
        return True
    return is_secret_field(name) and not _SWITCH.fullmatch(value)


class _Scrubber:
    def __init__(self, secrets: Iterable[str]) -> None:
        self.made_up: dict[str, str] = {}  # Equal values stay equal, and others distinct.
        # A recording may hold thousands of cookies, too many for one regular expression.
        self._by_start: dict[str, list[str]] = {}
        spellings = {one for secret in secrets for one in spellings_of(secret)}
        for spelling in sorted(spellings, key=len, reverse=True):
            self._by_start.setdefault(spelling[:SHORTEST_REDACTED_CHARACTERS], []).append(spelling)

    def reply(self, reply: KnownReply) -> KnownReply:
        segments = reply.path.split("/")
        return replace(
            reply,
            host=reply.host if self._text(reply.host) == reply.host else "*",
            path="/".join(one if self._text(one) == one else "*" for one in segments),
            body=reply.body and self.body(reply.body),
            schema=reply.schema and self._schema(reply.schema, ""),
        )

    def body(self, text: str) -> str:
        with suppress(json.JSONDecodeError):
            return json.dumps(self._value(json.loads(text), ""))
        return self._text(text)

    def _value(self, value: Json, name: str) -> Json:
        if isinstance(value, dict):
            return {
                self._text(key): self._value(child, _name_of(key, value, name))
                for key, child in value.items()
            }
        if isinstance(value, list):
            return [self._value(child, _of_one(name)) for child in value]
        if isinstance(value, str):
            return self._stand_in(value) if _is_secret(name, value) else self._text(value)
        if (
            type(value) is int
            and value > 1
            and (is_secret_field(name) or self._text(str(value)) != str(value))
        ):
            return _MADE_UP_NUMBER
        return value

    def _schema(self, schema: JsonObject, name: str) -> JsonObject:
        clean = dict(schema)
        for keyword, value in schema.items():
            if keyword == "properties":
                clean[keyword] = {
                    key: self._schema(one, _name_of(key, {}, name)) for key, one in value.items()
                }
            elif keyword in ("items", "additionalProperties"):
                clean[keyword] = self._schema(value, _of_one(name))
            elif keyword in ("allOf", "anyOf", "oneOf"):
                clean[keyword] = [self._schema(one, name) for one in value]
            elif keyword in ("examples", "enum", "pattern"):
                # A choice among several is a setting, whatever its name.
                clean[keyword] = self._value(value, name if keyword == "examples" or len(value) == 1 else "")
        return clean

    def _text(self, text: str) -> str:
        spans = [(start, end) for start, end, _ in embedded_credentials(text)]
        for found in (found for pattern in _NAMED_IN_TEXT for found in pattern.finditer(text)):
            if _is_secret(found["name"], found["value"].strip()):
                spans.append(found.span("value"))
        for start in range(len(text) if self._by_start else 0):
            if candidates := self._by_start.get(text[start : start + SHORTEST_REDACTED_CHARACTERS]):
                spans += [(start, start + len(one)) for one in candidates if text.startswith(one, start)]
        pieces, position = [], 0
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= position:
                pieces += [text[position:start], self._stand_in(text[start:end])]
            position = max(position, end)
        return "".join(pieces) + text[position:]

    def _stand_in(self, secret: str) -> str:
        if re.fullmatch(rf"{_MADE_UP}\d{{6}}", secret):
            return secret
        return self.made_up.setdefault(secret, f"{_MADE_UP}{len(self.made_up):06}")


def _of_one(name: str) -> str:
    """What an item of a list with this name is called."""
    return name if is_secret_field(name) else name.removesuffix("s")


def _name_of(key: str, holder: JsonObject, outer: str) -> str:
    """The name that says whether a field is secret: its own, its neighbour's, or that of what holds it."""
    label = holder.get("name") or holder.get("key")
    if key == "value" and isinstance(label, str) and is_secret_field(label):
        return label
    return outer if is_secret_field(outer) and key not in _DESCRIBING_KEYS else key
