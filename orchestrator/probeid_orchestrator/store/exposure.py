"""Counts the entries that each remote candidate has seen, since it could have stored their answers."""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec

from probeid import limits
from probeid.bank.model import Bank
from probeid.errors import CouldNotRunError
from probeid.model.launch import Launch
from probeid.model.values import stable_json
from probeid_orchestrator.store.files import read_file, transaction

WARN_ABOVE_SHARE = 0.5


def record_exposure(store: Path, bank: Bank, candidate: Launch, entries: Collection[int]) -> list[str]:
    """Adds to what this candidate has seen, and returns any warning that is now due."""
    if not entries:
        return []
    identity = stable_json([bank.lineage, bank.created.isoformat(), candidate.url, candidate.command])
    path = store / "exposure" / f"{bank.name}.{hashlib.sha256(identity.encode()).hexdigest()[:16]}.json"
    try:
        with transaction(store) as change:
            seen = _read(path).union(entries)
            change.commit(path, msgspec.json.encode(sorted(seen)))
    except CouldNotRunError as error:
        return [f"The entries shown to this server could not be counted: {error}"]
    total = len(bank.recording.entries)
    if len(seen) <= WARN_ABOVE_SHARE * total:
        return []
    return [
        f"This server has now seen {len(seen)} of the bank's {total} entries and could answer those from "
        f"memory. Renew the bank from the trusted server: probeid admit {bank.name} --replace"
    ]


def _read(path: Path) -> set[int]:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(read_file(path, limits.HOME_FILE_BYTES), type=set[int])
    return set()
