"""The canonical form: differences of format vanish, and no others do.

What plain JSON cannot say is wrapped in a one-word marker such as `$json`. A server's own key of that
spelling gains another `$`, so that it cannot pose as one.
"""

import base64
import hashlib
import json
import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import TypeAlias

from probeid import limits
from probeid.canonical.allowance import GZIP_MAGIC, Allowance
from probeid.model.values import Json, JsonObject, stable_json

JSON_IN_TEXT = "$json"
BLOB = "$blob"
BASE64 = "$base64"
LONG = "$long"
NUMBER = "$number"  # NaN, an infinity, or an integer with too many digits to convert.
ESCAPED = "$escaped"  # Text with a lone surrogate, which UTF-8 cannot carry.
REQUESTS = "$requests"  # What the server asked of the client during a call.

Redact: TypeAlias = Callable[[str], str]

_SIGNIFICANT_DIGITS = 12
_EXPONENT_FROM = 1e21  # Below this, Node writes a whole float as an integer.

_MARKER = re.compile(r"\$+(?:json|blob|base64|long|number|escaped|requests)\b")
_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTAINER_START = re.compile(r"[ \t\r\n]*[\[{]")
_JSON_START = re.compile(r'[ \t\r\n]*(?:[\[{"]|-?[0-9]|true|false|null)')

# Where a whole answer stands: a text block, and the SDK's structured copy of it. Only there is "3.0" a
# number. In any other field it may be a version or an id, whose spelling matters.
_WHOLE_ANSWERS = frozenset({"text", "result"})


class TooDeepError(ValueError):
    """A value nests deeper than `limits.NESTING_LEVELS`."""


class HugeInteger(str):
    """The digits of an integer that would take too long to convert."""


def parse_integer(digits: str) -> int | HugeInteger:
    return int(digits) if len(digits) <= limits.INTEGER_DIGITS else HugeInteger(digits)


def canonical(value: Json, redact: Redact | None = None, allowance: Allowance | None = None) -> Json:
    """Raises `TooDeepError`. `redact` sees each text before it is digested, and again once decoded."""
    allowance = allowance or Allowance()
    if type(value) is str:
        return _text(value, redact, allowance, 0, whole=True)
    return _walk(value, redact, allowance, 0)


def plain(value: Json, redact: Redact | None = None, depth: int = 0) -> Json:
    """A value that keeps its shape, as a schema must, yet is safe to store. Raises `TooDeepError`."""
    if depth > limits.NESTING_LEVELS:
        raise TooDeepError
    if isinstance(value, dict):
        return {plain(key, redact): plain(child, redact, depth + 1) for key, child in value.items()}
    if isinstance(value, list):
        return [plain(child, redact, depth + 1) for child in value]
    if isinstance(value, str):
        return (redact(value) if redact else value).encode(errors="backslashreplace").decode()
    if isinstance(value, float):
        return _whole(value) if math.isfinite(value) else json.dumps(value)
    return value


def bounded(value: Json, most_characters: int | None = None) -> Json:
    """A canonical value as it is or, if it would bloat a bank, its ends and a digest of the rest."""
    text = stable_json(value)
    return value if len(text) <= (most_characters or limits.JSON_CHARACTERS) else _long(text, "json")


def blob(data: bytes) -> JsonObject:
    return {BLOB: {"sha256": hashlib.sha256(data).hexdigest(), "bytes": len(data)}}


def as_text(data: bytes) -> str | None:
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None


def _walk(value: Json, redact: Redact | None, allowance: Allowance, depth: int) -> Json:
    kind = type(value)
    if kind is str:
        return _text(value, redact, allowance, depth, whole=False)
    if kind is dict or kind is list or kind is tuple:
        if depth >= limits.NESTING_LEVELS:
            raise TooDeepError
        if kind is dict:
            return _object(value, redact, allowance, depth + 1)
        return [_walk(child, redact, allowance, depth + 1) for child in value]
    if kind is float:
        return _number(value)
    if kind is HugeInteger:
        return {NUMBER: _prose(str(value))}
    return value


def _object(value: JsonObject, redact: Redact | None, allowance: Allowance, depth: int) -> JsonObject:
    result: JsonObject = {}
    for key in sorted(value):
        child = value[key]
        if type(child) is not str:
            child = _walk(child, redact, allowance, depth)
        elif key in ("data", "blob") and ("mimeType" in value or "uri" in value):
            child = _base64(child, redact, allowance, depth)
        else:
            child = _text(child, redact, allowance, depth, whole=key in _WHOLE_ANSWERS)
        name = key if redact is None and key.isascii() and "$" not in key else _key(key, redact)
        while name in result:  # Only redaction can make two keys alike.
            name += "'"
        result[name] = child
    return result


def _key(key: str, redact: Redact | None) -> str:
    if redact:
        key = redact(key)
    if _SURROGATE.search(key):
        return f"{ESCAPED} {json.dumps(key)}"
    return f"${key}" if _MARKER.match(key) else key


def _whole(number: float) -> int | float:
    # By way of its shortest spelling, which is the integer that Node would have written.
    return int(Decimal(repr(number))) if number.is_integer() and abs(number) < _EXPONENT_FROM else number


def _number(number: float) -> Json:
    if not math.isfinite(number):
        return {NUMBER: json.dumps(number)}
    if 10**_SIGNIFICANT_DIGITS <= abs(number) < _EXPONENT_FROM:
        return _whole(round(number, 0))
    return _whole(float(f"{number:.{_SIGNIFICANT_DIGITS}g}"))


def _unique_keys(pairs: list[tuple[str, Json]]) -> JsonObject:
    value = dict(pairs)
    if len(value) != len(pairs):
        raise ValueError("parsing would hide one of two values, though a model reads both")
    return value


_parse = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_int=parse_integer).decode


def _text(text: str, redact: Redact | None, allowance: Allowance, depth: int, *, whole: bool) -> Json:
    start = _JSON_START if whole else _CONTAINER_START
    if start.match(text) and allowance.spend(values=_most_values(text)):
        try:
            parsed = _parse(text)
            if not isinstance(parsed, dict | list | str) and redact and redact(text) != text:
                return _prose(redact(text))
            value = _walk(parsed, redact, allowance, depth + 1)
        except (ValueError, RecursionError):
            pass
        else:
            return {JSON_IN_TEXT: bounded(value) if len(text) > limits.TEXT_CHARACTERS else value}
    return _prose(redact(text) if redact else text)


def _most_values(text: str) -> int:
    return text.count(",") + text.count("[") + text.count("{")


def _prose(text: str) -> Json:
    if not text.isascii() and _SURROGATE.search(text):
        return {ESCAPED: _prose(json.dumps(text))}
    return text if len(text) <= limits.TEXT_CHARACTERS else _long(text, "text")


def _long(text: str, kind: str) -> JsonObject:
    """The ends are cut at line breaks, so that a time in a header or footer leaves the digest alone."""
    characters, lines = limits.EXCERPT_CHARACTERS, limits.EXCERPT_LINES
    start = "\n".join(text[:characters].split("\n")[:lines])
    end = "\n".join(text[-characters:].split("\n")[-lines:])
    middle = text[len(start) : len(text) - len(end)]
    return {LONG: {"kind": kind, "start": start, "middle": blob(middle.encode()), "end": end}}


def _base64(text: str, redact: Redact | None, allowance: Allowance, depth: int) -> Json:
    try:
        data = base64.b64decode(text, validate=True)
    except ValueError:
        return _text(text, redact, allowance, depth, whole=False)
    packing = {}
    if data.startswith(GZIP_MAGIC) and (content := allowance.inflate(data)) is not None:
        data, packing = content, {"compression": "gzip"}  # Its header holds the time of writing.
    decoded = as_text(data)
    if decoded is None:
        return blob(data) | packing
    return {BASE64: _text(decoded, redact, allowance, depth + 1, whole=True)} | packing
