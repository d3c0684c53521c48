"""Reads text as editors and shells on any system save it."""

import io
import json
import re
from dataclasses import dataclass
from pathlib import Path

from probeid.errors import UsageError
from probeid.limits import CONFIG_BYTES

_ENCODINGS = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")


@dataclass(frozen=True)
class SavedText:
    """A file's text, and what it takes to save other text in the same way."""

    text: str
    encoding: str
    start: str  # The byte order mark.
    end: str  # The end-of-file mark of DOS.
    newline: str

    @classmethod
    def decode(cls, raw: bytes, path: Path) -> "SavedText":
        marked = (name for name in _ENCODINGS if raw.startswith("\ufeff".encode(name)))
        encoding = next(marked, None) or json.detect_encoding(raw)
        try:
            whole = raw.decode(encoding)
        except UnicodeDecodeError as error:
            # A legacy code page cannot be told from another, and a wrong guess would change a password.
            line = raw[: error.start].decode(encoding, "replace").count("\n") + 1
            raise UsageError(f"{path}, line {line}: this is not UTF-8 or UTF-16. Save it as UTF-8.") from None
        body = whole.lstrip("\ufeff")
        text = body.rstrip("\x1a")
        start, end = whole[: len(whole) - len(body)], body[len(text) :]
        endings = set(re.findall(r"\r\n?|\n", text))
        newline = endings.pop() if len(endings) == 1 else "\n"  # Mixed ones stay as they are.
        return cls(text.replace(newline, "\n"), encoding, start, end, newline)

    def encode(self, text: str) -> bytes:
        return (self.start + text.replace("\n", self.newline) + self.end).encode(self.encoding)


def read_text(path: Path) -> str:
    return re.sub(r"\r\n?", "\n", SavedText.decode(read_bytes(path), path).text)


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
