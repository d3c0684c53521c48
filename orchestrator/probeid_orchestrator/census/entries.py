"""The servers of a sweep, and what the operator allows them."""

import hashlib
import logging
import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from probeid.bank import codec
from probeid.errors import UsageError
from probeid.model.launch import Launch
from probeid_orchestrator.store.store import check_name

Status: TypeAlias = Literal["active", "deprecated", "deleted"]

_SLUG_CHARACTERS = 80

log = logging.getLogger(__name__)


class NotRun(Struct, frozen=True):
    """Why an entry is not run. A `cause` from `probeid.errors` makes it an error; without, it is skipped."""

    reason: str
    cause: str | None = None


class CensusEntry(Struct, frozen=True, omit_defaults=True):
    """One server of a sweep: how it is launched, or why it is not run."""

    name: str
    launch: Launch = Launch()
    not_run: NotRun | None = None
    version: str = ""
    status: Status = "active"
    secrets: dict[str, str] = {}
    configured: bool = False  # From the operator's own config, so an admitted bank of its name is meant.
    optional: dict[str, str] = {}  # Made-up values for the variables that it declares and does not require.
    credentials: tuple[str, ...] = ()  # Those of them that its tools are likely to need.

    def __repr__(self) -> str:
        return f"CensusEntry({self.name!r})"


@dataclass(frozen=True)
class Permissions:
    """What the operator allows a sweep's entries to do."""

    remote: bool = False
    private: bool = False
    scripts: bool = False
    indexes: tuple[str, ...] = ()  # Package registries besides the public ones.


NOT_ASKED_FOR = NotRun("a remote server is probed only with --remote")


def bank_name(name: str) -> str:
    """Registry names hold slashes. The digest keeps one entry from choosing the name of another's bank."""
    try:
        check_name(name)
        if "~" not in name and name == name.lower():  # Some file systems ignore case.
            return name
    except UsageError:
        pass
    slug = re.sub(r"[^A-Za-z0-9.]+", "-", name).strip(".-")[:_SLUG_CHARACTERS]
    return f"{slug}~{hashlib.sha256(name.encode(errors='surrogatepass')).hexdigest()[:20]}"


class EntryList:
    """A sweep's entries, kept in a temporary file so that memory stays flat; secrets never go there."""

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
