"""Reads text as editors and shells on any system save it."""

import codecs
import io
import json
from pathlib import Path

from probeid.errors import UsageError
from probeid.limits import CONFIG_BYTES


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(CONFIG_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if len(raw) > CONFIG_BYTES:
        raise UsageError(f"{path} is too large to be a settings file.")
    encoding = json.detect_encoding(raw)  # Knows UTF-8, -16 and -32, with a byte order mark or without.
    try:
        text = codecs.decode(raw, encoding)
    except UnicodeDecodeError as error:
        # A legacy code page cannot be told from another, and a wrong guess would change a path or password.
        line = raw[: error.start].decode(encoding, "replace").count("\n") + 1
        raise UsageError(f"{path}, line {line}: this is not UTF-8 or UTF-16. Save it as UTF-8.") from None
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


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
