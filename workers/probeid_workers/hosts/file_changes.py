"""The `files` channel: what a server changed on its disk, in canonical form."""

import hashlib
from collections.abc import Mapping

from probeid import limits
from probeid.canonical import sqlite_content
from probeid.canonical.allowance import Allowance
from probeid.canonical.file_content import file_content
from probeid.canonical.form import Redact, blob, bounded, plain
from probeid.model.values import Json, JsonObject, stable_json
from probeid_sandbox.interface import File

_LOG, _INDEX = "-wal", "-shm"


class FileChanges:
    """Describes changed files. It follows SQLite databases, since a write may change only their log."""

    def __init__(self, fixture: Mapping[str, File], redact: Redact | None) -> None:
        self._redact = redact
        # With what each cost to unpack, by digest: the same bytes recur after every restore.
        self._contents: dict[bytes, tuple[Json, int]] = {}
        self._unpacked_bytes = 0  # For the changes being described.
        self._databases: dict[str, bytes] = {}  # And their logs. Replaced, never changed in place.
        self._follow(fixture)
        self._at_first = self._at_checkpoint = self._databases

    def checkpoint(self) -> None:
        self._at_checkpoint = self._databases

    def restore(self) -> None:
        self._databases = self._at_checkpoint

    def wipe(self) -> None:
        self._databases = self._at_checkpoint = self._at_first

    def describe(self, changes: Mapping[str, File | None]) -> JsonObject:
        self._follow(changes)
        self._unpacked_bytes = 0
        described: JsonObject = {}
        for path, file in sorted(changes.items()):
            if database := self._database_of(path, file):
                if not path.endswith(_INDEX):
                    log = self._databases.get(database + _LOG, b"")
                    image = sqlite_content.with_log(self._databases[database], log)
                    described[plain(database, self._redact)] = self._content(image)
            else:
                described[plain(path, self._redact)] = None if file is None else self._describe(file)
        if len(described) > 1 and bounded(described) is not described:
            described = {path: content and _shortened(content) for path, content in described.items()}
        return described

    def _follow(self, changes: Mapping[str, File | None]) -> None:
        databases = dict(self._databases)
        for path, file in changes.items():
            databases.pop(path, None)
            if file and file.kind == "file" and not (file.oversize or file.executable):
                is_log = path.endswith(_LOG) and sqlite_content.is_log(file.data)
                fits = sum(map(len, databases.values())) < limits.SANDBOX_DISK_BYTES
                if fits and (is_log or file.data.startswith(sqlite_content.MAGIC)):
                    databases[path] = file.data
        self._databases = databases

    def _database_of(self, path: str, file: File | None) -> str | None:
        """The database that this file is, or is SQLite's own companion of."""
        database = path.removesuffix(_LOG).removesuffix(_INDEX)
        if not self._databases.get(database, b"").startswith(sqlite_content.MAGIC):
            return None
        if file is None or path in self._databases:
            return database
        return database if path.endswith(_INDEX) and sqlite_content.is_index(file.data) else None

    def _describe(self, file: File) -> Json:
        if file.kind == "folder":
            return {"$folder": True}
        if file.kind == "link":
            return {"$link": plain(file.data.decode(errors="surrogateescape"), self._redact)}
        if file.kind == "other":
            return {"$special": True}
        content: Json
        if file.oversize:
            content = {"$oversize": {"bytes": file.oversize, "start": blob(file.data)}}
        else:
            content = self._content(file.data)
        return {"$executable": content} if file.executable else content

    def _content(self, data: bytes) -> Json:
        if self._unpacked_bytes >= limits.UNPACKED_FILES_BYTES:
            return file_content(data, self._redact, Allowance(0))
        digest = hashlib.sha256(data).digest()
        if digest not in self._contents:
            if len(self._contents) >= limits.CACHED_FILES:
                del self._contents[next(iter(self._contents))]
            allowance = Allowance()
            self._contents[digest] = file_content(data, self._redact, allowance), allowance.spent
        content, cost = self._contents[digest]
        self._unpacked_bytes += cost  # Cached or not, or a file's form would depend on what came before.
        return content


def _shortened(content: Json) -> Json:
    """For one of many files that are too much together: its digest, unless it is small."""
    text = stable_json(content)
    return content if len(text) <= limits.EXCERPT_CHARACTERS else blob(text.encode())
