"""Reads the text files that people write by hand, in any encoding of Unicode."""

import codecs
import io
import json
import re
from pathlib import Path

from probeid.errors import UsageError
from probeid.limits import CONFIG_BYTES


def decode(raw: bytes, path: Path) -> str:
    """No code page is guessed at: a wrong guess would change a password."""
    try:
        return raw.decode(json.detect_encoding(raw)).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: this is not UTF-8 or UTF-16. Save it as UTF-8.") from None


def encoded_like(raw: bytes, text: str) -> bytes:
    if raw.startswith(codecs.BOM_UTF16_BE):  # Python would write its own byte order.
        return codecs.BOM_UTF16_BE + text.encode("utf-16-be")
    return text.encode(json.detect_encoding(raw))


def read_text(path: Path) -> str:
    return re.sub(r"\r\n?", "\n", decode(read_bytes(path), path))


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            raw = file.read(CONFIG_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if len(raw) > CONFIG_BYTES:
        raise UsageError(f"{path} is too large to be a settings file.")
    return raw


def read_env_file(path: Path) -> dict[str, str]:
    from dotenv.parser import parse_stream

    values = {}
    for binding in parse_stream(io.StringIO(read_text(path))):
        if binding.error:
            text = binding.original.string
            line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise UsageError(f"{path}, line {line}: expected NAME=value.")
        if binding.key is not None and binding.value is not None:
            values[binding.key] = binding.value
    return values
