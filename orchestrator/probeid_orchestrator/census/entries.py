"""One server of a sweep, and what the operator allows its entries."""

import hashlib
import re
from dataclasses import dataclass
from typing import Literal, TypeAlias

from msgspec import Struct

from probeid.errors import UsageError
from probeid.model.launch import Launch
from probeid_orchestrator.store.store import check_name

Status: TypeAlias = Literal["active", "deprecated", "deleted"]

_SLUG_CHARACTERS = 80


class Obstacle(Struct, frozen=True):
    """Why an entry is not run. A `cause` from `probeid.errors` makes it an error; without, it is skipped."""

    reason: str
    cause: str | None = None


class CensusEntry(Struct, frozen=True, omit_defaults=True):
    name: str
    launch: Launch = Launch()
    obstacle: Obstacle | None = None
    version: str = ""
    status: Status = "active"
    secrets: dict[str, str] = {}
    configured: bool = False  # From the operator's own config, so an admitted bank of its name is meant.

    def __repr__(self) -> str:
        return f"CensusEntry({self.name!r})"


@dataclass(frozen=True)
class Permissions:
    remote: bool = False
    private: bool = False
    scripts: bool = False
    indexes: tuple[str, ...] = ()  # Package registries besides the public ones.


NOT_ASKED_FOR = Obstacle("a remote server is probed only with --remote")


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
