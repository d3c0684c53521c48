"""What a file holds, in canonical form: files that mean the same are equal though their bytes differ."""

import io
import zipfile
import zlib

from probeid import limits
from probeid.canonical import sqlite_content
from probeid.canonical.allowance import GZIP_MAGIC, Allowance
from probeid.canonical.form import Redact, as_text, blob, bounded, canonical, plain
from probeid.model.values import Json, JsonObject

_ZIP_MAGIC = b"PK\x03\x04"
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, OverflowError)


def file_content(data: bytes, redact: Redact | None = None, allowance: Allowance | None = None) -> Json:
    """Text and JSON as such, databases and archives by what is in them, anything else by digest."""
    return _ContentReader(redact, allowance or Allowance()).read(data, level=0)


class _ContentReader:
    def __init__(self, redact: Redact | None, allowance: Allowance) -> None:
        self._redact = redact
        self._allowance = allowance
        self._members_left = limits.ARCHIVE_MEMBERS

    def read(self, data: bytes, level: int) -> Json:
        text = as_text(data)
        if text is not None:
            return canonical(text, self._redact, self._allowance)
        may_unpack = level < limits.ARCHIVE_LEVELS and self._allowance.left > 0
        return (may_unpack and self._unpack(data, level + 1)) or blob(data)

    def _unpack(self, data: bytes, level: int) -> JsonObject | None:
        if data.startswith(sqlite_content.MAGIC):
            dump = sqlite_content.dump(
                data, lambda cell: self.read(cell, level), self._redact, self._allowance
            )
            return None if dump is None else {"$sqlite": dump}
        if data.startswith(_ZIP_MAGIC):
            try:
                return {"$zip": bounded(self._members(data, level))}
            except _ZIP_ERRORS:
                self._allowance.forfeit(len(data))
                return None
        content = self._allowance.inflate(data)
        if content is None:
            return None
        return {"$gzip" if data.startswith(GZIP_MAGIC) else "$zlib": self.read(content, level)}

    def _members(self, data: bytes, level: int) -> JsonObject:
        members: JsonObject = {}
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = sorted(archive.infolist(), key=lambda entry: entry.filename)
            self._members_left -= len(entries)
            size = sum(entry.file_size for entry in entries)
            if not self._allowance.spend(size, values=len(entries)) or self._members_left < 0:
                raise ValueError("too large to unpack")
            for entry in entries:
                name = "/" + plain(entry.filename, self._redact)
                # Only these two methods can be read without expanding more than was asked for.
                if name in members or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ValueError("cannot be shown member by member")
                with archive.open(entry) as member:
                    members[name] = self.read(member.read(entry.file_size), level)
            if archive.comment:
                members["comment"] = self.read(archive.comment, level)
        return members
