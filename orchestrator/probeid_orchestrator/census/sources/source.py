"""Where a sweep's entries come from, and which share of them it takes."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal
from urllib.parse import parse_qsl, urlencode, urlsplit

from probeid import limits
from probeid.errors import CouldNotRunError, UsageError
from probeid.model.report import ServerReport
from probeid.secrets.credentials import names_credential
from probeid_orchestrator.census.entries import CensusEntry, Permissions
from probeid_orchestrator.census.listing import configured_entry
from probeid_orchestrator.census.sources import registry
from probeid_orchestrator.census.sources.launches import entries_of
from probeid_orchestrator.engine.check import Subject
from probeid_orchestrator.history.database import FILE_NAME, open_history

_CLOCK_SLACK = timedelta(minutes=5)  # The registry's clock is not ours.


@dataclass(frozen=True)
class Source:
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
        since = self._last_sweep(store) if isinstance(self.updated_since, str) else self.updated_since
        yield from self._share(configured_entry(server, self.allowed) for server in self.configured)
        for source in self.registries:
            listed = 0
            for place, item in registry.items(source, since):
                entries = list(entries_of(item, place, self.allowed))
                if (listed := listed + len(entries)) > limits.REGISTRY_ENTRIES:
                    raise CouldNotRunError(
                        f"{_place(source)} has more than {limits.REGISTRY_ENTRIES:,} entries."
                    )
                yield from self._share(entries)
            if not listed and since is None:
                raise UsageError(f"{_place(source)} lists no servers in their latest version.")

    def _share(self, entries: Iterable[CensusEntry]) -> Iterator[CensusEntry]:
        index, count = self.shard
        for entry in entries:
            digest = hashlib.sha256(entry.name.encode(errors="surrogatepass")).digest()
            if int.from_bytes(digest) % count == index - 1:
                yield entry

    def _last_sweep(self, store: Path) -> datetime | None:
        if not (store / FILE_NAME).exists():
            return None
        with open_history(store) as history:
            last = history.last_run(self.identity, finished=True)
        return last.started - _CLOCK_SLACK if last else None


def _place(source: str) -> str:
    if not registry.is_url(source):
        return str(Path(source).absolute())
    parts = urlsplit(source)
    query = urlencode([pair for pair in parse_qsl(parts.query) if not names_credential(pair[0])])
    return parts._replace(
        netloc=parts.netloc.rpartition("@")[2], path=parts.path.rstrip("/"), query=query
    ).geturl()
