"""What a file holds, in canonical form: files that mean the same are equal though their bytes differ."""

import io
import zipfile
import zlib

from probeid import limits, sqlite_content
from probeid.canonical import GZIP_MAGIC, Redact, as_text, blob, bounded, canonical, inflate, plain
from probeid.values import Json, JsonObject

_ZIP_MAGIC = b"PK\x03\x04"
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, OverflowError)


def file_content(data: bytes, redact: Redact | None = None) -> Json:
    """Text and JSON as such, databases and archives by what is in them, anything else by digest."""
    return _Reader(redact).read(data, level=0)


class _Reader:
    """Unpacks one file. All its layers draw on one allowance, so nesting does not multiply a bomb."""

    def __init__(self, redact: Redact | None) -> None:
        self._redact = redact
        self._bytes_left = limits.UNPACKED_BYTES
        self._members_left = limits.ARCHIVE_MEMBERS

    def read(self, data: bytes, level: int) -> Json:
        text = as_text(data)
        if text is not None:
            return canonical(text, self._redact)
        unpacked = self._unpack(data, level + 1) if level < limits.ARCHIVE_LEVELS else None
        return unpacked or blob(data)

    def _unpack(self, data: bytes, level: int) -> JsonObject | None:
        if data.startswith(sqlite_content.MAGIC):
            dump = sqlite_content.dump(data, lambda cell: self.read(cell, level), self._redact)
            return None if dump is None else {"$sqlite": dump}
        if data.startswith(_ZIP_MAGIC):
            try:
                return {"$zip": bounded(self._members(data, level))}
            except _ZIP_ERRORS:
                return None
        content = inflate(data, self._bytes_left)
        if content is None:
            if data.startswith((GZIP_MAGIC, b"x")):  # Perhaps a bomb: its siblings get no second try.
                self._bytes_left //= 2
            return None
        self._bytes_left -= len(content)
        return {"$gzip" if data.startswith(GZIP_MAGIC) else "$zlib": self.read(content, level)}

    def _members(self, data: bytes, level: int) -> JsonObject:
        members: JsonObject = {}
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = sorted(archive.infolist(), key=lambda entry: entry.filename)
            self._members_left -= len(entries)
            self._bytes_left -= sum(entry.file_size for entry in entries)
            if self._members_left < 0 or self._bytes_left < 0:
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
