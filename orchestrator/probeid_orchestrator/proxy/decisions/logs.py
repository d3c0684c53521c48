"""The files that the proxy appends to: its decisions, and the agent's calls as examples for an admission."""

import json
import os
from collections import deque
from datetime import UTC, datetime
from pathlib import Path

from probeid import limits
from probeid.canonical.form import Redact
from probeid.errors import CouldNotRunError
from probeid.model.values import Json, JsonObject
from probeid.secrets.credentials import embedded_credentials, is_credential
from probeid_workers.protocol.framing import encode

REDACTED = "[redacted]"


def scrubbed(text: str, redact: Redact | None) -> str:
    """Without the known secrets, and without anything shaped like a credential."""
    for start, end, _ in reversed(embedded_credentials(text)):
        text = text[:start] + REDACTED + text[end:]
    return redact(text) if redact else text


class _AppendOnlyFile:
    """Each write is whole lines, so several proxies can share a file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        except OSError as error:
            raise self._failure(error) from None

    def close(self) -> None:
        os.close(self._file)

    def _append(self, lines: bytes) -> None:
        try:
            while lines:
                lines = lines[os.write(self._file, lines) :]
        except OSError as error:
            raise self._failure(error) from None

    def _failure(self, error: OSError) -> CouldNotRunError:
        return CouldNotRunError(f"Cannot write to {self.path}: {error.strerror}.")


class DecisionLog(_AppendOnlyFile):
    """Logs decisions, never arguments or answers; `note` is safe from any thread, and `flush` writes."""

    def __init__(self, path: Path, server: str, redact: Redact | None) -> None:
        if path.is_file() and path.stat().st_size > limits.LOG_BYTES:
            path.replace(path.with_name(f"{path.name}.old"))
        super().__init__(path)
        self._origin = {"server": server, "process": os.getpid()}
        self._redact = redact
        self._events: deque[JsonObject] = deque()
        self.note = self._events.append

    def flush(self) -> None:
        while self._events:
            now = datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
            line = encode({"time": now, **self._origin, **self._events.popleft()})
            self._append((self._redact(line.decode()).encode() if self._redact else line) + b"\n")


class ExampleLog(_AppendOnlyFile):
    """A line for each distinct call, in the form that `admit --examples` reads."""

    def __init__(self, path: Path, redact: Redact | None) -> None:
        super().__init__(path)
        self._redact = redact
        self._saved = set(map(hash, path.read_bytes().splitlines())) if path.is_file() else set()

    def save(self, tool: str, arguments: Json) -> None:
        call = {"tool": tool, "arguments": self._redacted(arguments if isinstance(arguments, dict) else {})}
        try:
            line = json.dumps(call, sort_keys=True, allow_nan=False).encode()
        except ValueError:
            return
        if hash(line) not in self._saved and len(line) <= limits.TEXT_CHARACTERS:
            self._saved.add(hash(line))
            self._append(line + b"\n")

    def _redacted(self, value: Json, name: str = "", depth: int = 0) -> Json:
        if depth > limits.NESTING_LEVELS // 2:
            return REDACTED
        if isinstance(value, dict):
            return {
                scrubbed(key, self._redact): self._redacted(child, key, depth + 1)
                for key, child in value.items()
            }
        if isinstance(value, list):
            return [self._redacted(child, name, depth + 1) for child in value]
        if isinstance(value, str | int) and not isinstance(value, bool) and is_credential(name, str(value)):
            return REDACTED if isinstance(value, str) else 0
        return scrubbed(value, self._redact) if isinstance(value, str) else value
