"""Rewrites entries of a config in place: whole or not at all, and with a copy of what was there."""

import json
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from probeid.errors import CouldNotRunError, UsageError
from probeid.model.values import JsonObject, JsonPath, with_value
from probeid_orchestrator.configs.documents import entries_in, value_at
from probeid_orchestrator.configs.syntax.formats import edited, parse_document
from probeid_orchestrator.text_files import decode, encoded_like, read_bytes
from probeid_sandbox.atomic import replacing, write_new


class EditableConfig:
    """A config file that is saved in the encoding and line ends that it had."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._raw = read_bytes(path)
        text = decode(self._raw, path)
        endings = set(re.findall(r"\r\n?|\n", text))
        self._newline = endings.pop() if len(endings) == 1 else "\n"  # Mixed ones stay as they are.
        self._text = text.replace(self._newline, "\n")
        self._document = parse_document(path, self._text)
        self.entries = list(entries_in(path, self._document))

    def edited(self, changes: Mapping[JsonPath, JsonObject]) -> bytes:
        """The file with these entries replaced. It is read back, to be sure that nothing else changed."""
        text, expected = self._text, self._document
        with suppress(UsageError, ValueError, LookupError):
            for keys, entry in changes.items():
                text = edited(self.path, text, keys, value_at(expected, keys), entry)
                expected = with_value(expected, keys, entry)
            if _spelled(parse_document(self.path, text)) == _spelled(expected):
                return encoded_like(self._raw, text.replace("\n", self._newline))
        raise UsageError(f"{self.path} cannot be edited safely in the way it is laid out: edit it by hand.")

    def save(self, content: bytes) -> Path:
        """Returns the backup. A config that is a link stays one."""
        real = self.path.resolve()
        try:
            with replacing(real) as pending:
                write_new(pending, content)  # For the owner alone, as a config may hold credentials.
                with suppress(PermissionError):
                    os.chown(pending, real.stat().st_uid, real.stat().st_gid)
                shutil.copymode(real, pending)
                if read_bytes(real) != self._raw:
                    raise CouldNotRunError(f"{self.path} changed meanwhile: close its client and try again.")
                backup = self._back_up()
        except OSError as error:
            raise CouldNotRunError(f"Cannot write {self.path}: {error.strerror}.") from error
        return backup

    def _back_up(self) -> Path:
        names = (f"{self.path.name}{f'.{number}' if number else ''}.bak" for number in count())
        backup = next(path for path in map(self.path.with_name, names) if not os.path.lexists(path))
        write_new(backup, self._raw)
        return backup


def _spelled(document: JsonObject) -> str:
    return json.dumps(document, sort_keys=True, default=str)
