"""Where a sweep's entries come from, and which share of them it takes."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal
from urllib.parse import parse_qsl, urlencode, urlsplit

from msgspec.structs import replace

from probeid import limits
from probeid.errors import CouldNotRunError, UsageError
from probeid.model.report import ServerReport
from probeid.secrets.credentials import names_credential
from probeid_orchestrator.census.entries import NOT_ASKED_FOR, CensusEntry, NotRun, Permissions
from probeid_orchestrator.census.sources import registry
from probeid_orchestrator.census.sources.launches import entries_of
from probeid_orchestrator.engine.check import Subject
from probeid_orchestrator.history.database import FILE_NAME, open_history

_CLOCK_SLACK = timedelta(minutes=5)  # The registry's clock is not ours.


@dataclass(frozen=True)
class Source:
    """The registries or configs that a sweep reads its entries from."""

    allowed: Permissions
    registries: Sequence[str] = ()
    configs: Sequence[Path] = ()
    configured: Sequence[Subject | ServerReport] = ()
    updated_since: datetime | Literal["last"] | None = None
    shard: tuple[int, int] = (1, 1)  # This one, and how many there are.

    @property
    def identity(self) -> str:
        """The same for every sweep of this source. It holds no credential."""
        places = [*map(_place, self.registries), *(str(path.absolute()) for path in self.configs)]
        share = "" if self.shard[1] == 1 else f" (shard {self.shard[0]}/{self.shard[1]})"
        return ", ".join(sorted(places)) + share

    def entries(self, store: Path) -> Iterator[CensusEntry]:
        asked = self.updated_since
        since, left = self._last_sweep(store) if isinstance(asked, str) else (asked, set())
        for entry in self._listed(since):
            left.discard(entry.name)
            yield entry
        if left:
            yield from (entry for entry in self._listed(None) if entry.name in left)

    def _listed(self, since: datetime | None) -> Iterator[CensusEntry]:
        yield from self._share(_configured_entry(server, self.allowed) for server in self.configured)
        for source in self.registries:
            listed = 0
            for place, item in registry.items(source, since):
                entries = list(entries_of(item, place, self.allowed))
                if (listed := listed + len(entries)) > (most := limits.REGISTRY_ENTRIES):
                    raise CouldNotRunError(f"{_place(source)} has more than {most:,} entries.")
                yield from self._share(entries)
            if not listed and since is None:
                raise UsageError(f"{_place(source)} lists no servers in their latest version.")

    def _share(self, entries: Iterable[CensusEntry]) -> Iterator[CensusEntry]:
        index, count = self.shard
        for entry in entries:
            digest = hashlib.sha256(entry.name.encode(errors="surrogatepass")).digest()
            if int.from_bytes(digest) % count == index - 1:
                yield entry

    def _last_sweep(self, store: Path) -> tuple[datetime | None, set[str]]:
        """When it began, and the servers that it left without a result."""
        if (store / FILE_NAME).exists():
            with open_history(store) as history:
                if last := history.last_run(self.identity, settled=True):
                    return last.started - _CLOCK_SLACK, history.unfinished(last.id)
        return None, set()


def _place(source: str) -> str:
    if not registry.is_url(source):
        return str(Path(source).absolute())
    parts = urlsplit(source)
    query = urlencode([pair for pair in parse_qsl(parts.query) if not names_credential(pair[0])])
    host = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=host, path=parts.path.rstrip("/"), query=query).geturl()


def _configured_entry(server: Subject | ServerReport, allowed: Permissions) -> CensusEntry:
    name = server.name.encode(errors="backslashreplace").decode()
    if isinstance(server, ServerReport):
        return CensusEntry(name, not_run=NotRun(server.reason, server.cause))
    launch = server.launch
    if launch.url is not None:
        if not allowed.remote:
            return CensusEntry(name, not_run=NOT_ASKED_FOR)
        launch = replace(launch, untrusted=not allowed.private)
    return CensusEntry(name, launch, secrets=dict(server.secrets), configured=True)
