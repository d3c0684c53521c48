"""Everything that a sweep will visit, read in full before anything runs."""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from typing import Self

from msgspec.structs import replace

from probeid.bank import codec
from probeid.model.report import ServerReport
from probeid_orchestrator.census.entries import NOT_ASKED_FOR, CensusEntry, Obstacle, Permissions
from probeid_orchestrator.engine.check import Subject

log = logging.getLogger(__name__)


class EntryList:
    """Entries wait in a temporary file, so that memory does not grow with a registry. Secrets never do."""

    def __init__(self, entries: Iterable[CensusEntry]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._secrets: dict[str, dict[str, str]] = {}
        names: set[str] = set()
        try:
            for entry in entries:
                if entry.name in names:
                    log.warning("%r is listed more than once; only the first is checked", entry.name)
                    continue
                names.add(entry.name)
                if entry.secrets:
                    self._secrets[entry.name] = entry.secrets
                self._file.write(codec.encode(replace(entry, secrets={})) + b"\n")
        except BaseException:
            self._file.close()
            raise
        self.total = len(names)

    def __iter__(self) -> Iterator[CensusEntry]:
        """One pass at a time."""
        self._file.seek(0)
        for line in self._file:
            entry = codec.decode(line, CensusEntry)
            yield replace(entry, secrets=self._secrets.get(entry.name, {}))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()


def configured_entry(server: Subject | ServerReport, allowed: Permissions) -> CensusEntry:
    name = server.name.encode(errors="backslashreplace").decode()
    if isinstance(server, ServerReport):
        return CensusEntry(name, obstacle=Obstacle(server.reason, server.cause))
    launch = server.launch
    if launch.url is not None:
        if not allowed.remote:
            return CensusEntry(name, obstacle=NOT_ASKED_FOR)
        launch = replace(launch, untrusted=not allowed.private)
    return CensusEntry(name, launch, secrets=dict(server.secrets), configured=True)
