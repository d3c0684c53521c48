"""Reads text that is UTF-8, or UTF-16 with a byte order mark as PowerShell writes it."""

import codecs
import io
import re
from pathlib import Path

from probeid.errors import UsageError
from probeid.limits import CONFIG_BYTES

_UTF_16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def encoding_of(raw: bytes) -> str:
    return _UTF_16.get(raw[:2], "utf-8")


def decode(raw: bytes, path: Path) -> str:
    """No other encoding is guessed at: a wrong guess would change a password. A mark stays in the text."""
    try:
        text = raw.decode(encoding_of(raw))
    except UnicodeDecodeError as error:
        text = raw[: error.start].decode(encoding_of(raw)) + "\0"
    if "\0" in text:  # Unmarked UTF-16 passes for UTF-8 that is full of these.
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UsageError(f"{path}, line {line}: this is not UTF-8, or UTF-16 with a mark. Save it as UTF-8.")
    return text


def read_text(path: Path) -> str:
    return re.sub(r"\r\n?", "\n", decode(read_bytes(path), path).lstrip("\ufeff"))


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
