"""A folder of banks and recent runs. Nothing in it is trusted for being there."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec import Struct, structs

from probeid import limits
from probeid.bank import format as bank_format
from probeid.bank.attestation import PublicKey
from probeid.bank.fixture import unpack
from probeid.bank.model import Bank, Recording
from probeid.errors import (
    CouldNotRunError,
    NoBankError,
    ProbeIDError,
    UnknownKeyError,
    UntrustedBankError,
    UsageError,
)
from probeid.model.launch import Launch
from probeid.model.report import Report, Waiver
from probeid_orchestrator.store import runs
from probeid_orchestrator.store.files import PENDING, Transaction, read_file, transaction
from probeid_orchestrator.store.home import Home
from probeid_orchestrator.store.pins import TRUST_KEY

log = logging.getLogger(__name__)

_SUFFIX = ".bank"
PUBLISHING = (
    "A bank that a server's author can read gives its probes away, and the server can then be built to "
    "pass them. Keep banks out of public repositories."
)
_GITIGNORE = f"""\
# Run history stays on this machine. Commit banks only to a private repository: they hold the probes.
/runs/
/exposure/
/census/
/history*
{PENDING}
"""


class StoredBank(Struct, frozen=True):
    """A bank whose signature was checked, and where it lies."""

    bank: Bank
    digest: str  # `sha256:` and the hash of the file.
    key_id: str
    path: Path
    stores: tuple[str, ...] = ()  # Its store's `private_folders`.

    @property
    def approval_path(self) -> Path:
        return self.path.with_name(f"{self.bank.name}.{self.bank.sequence}.approval.md")


def check_name(name: str) -> None:
    if problem := _name_problem(name):
        raise UsageError(f"{name[: limits.BANK_NAME_BYTES]!r} cannot name a bank: {problem}")


def _name_problem(name: str) -> str | None:
    if not name or name != name.strip():
        return "it is empty, or begins or ends with a space"
    if "/" in name or "\\" in name:
        return "it holds a path separator"
    if not name.isprintable():
        return "it holds a control or invisible character"
    if name[0] in ".-,":
        return f"it begins with {name[0]!r}"
    if len(name.encode()) > limits.BANK_NAME_BYTES:
        return f"it is longer than {limits.BANK_NAME_BYTES} bytes"
    return None


class Store:
    """Saves, signs and loads banks, and keeps the reports of recent runs."""

    def __init__(self, folder: Path, home: Home, outer: "Store | None" = None) -> None:
        self.folder = Path(folder).absolute()
        self.home = home
        # What a target must hide: this store, and the one that it is a part of.
        self.private_folders: tuple[str, ...] = (str(self.folder), *(outer.private_folders if outer else ()))

    def names(self) -> list[str]:
        names = (path.stem for path in (self.folder / "banks").glob(f"*{_SUFFIX}"))
        return sorted(name for name in names if not _name_problem(name))

    def path(self, name: str) -> Path:
        check_name(name)
        return self.folder / "banks" / f"{name}{_SUFFIX}"

    def in_repository(self) -> bool:
        """Whether its banks are one `git add` away from being shared."""
        return any((folder / ".git").exists() for folder in (self.folder, *self.folder.parents))

    def check_writable(self, name: str, replace: bool) -> None:
        """Finds what would stop `save`, before minutes go into admission. It writes nothing."""
        path = self.path(name)
        if os.path.lexists(path) and not replace:
            raise UsageError(f"{name!r} already has a bank in {self.folder}: {self._advice_if_taken(name)}")
        _check_folder(path.parent, "--store")
        if not any(key.status == "signing" for key in self.home.known_keys()):
            _check_folder(self.home.folder, "PROBEID_HOME")
        else:
            self.home.signing_key()
        self.home.seen()
        if os.path.realpath(self.folder) == os.path.realpath(self.home.folder):
            raise UsageError("the store and PROBEID_HOME are one folder: keep keys apart from banks")

    def save(
        self,
        name: str,
        launch: Launch,
        recording: Recording,
        fixture: bytes,
        *,
        replace: bool = False,
        lifetime: timedelta = timedelta(days=365),
        waivers: tuple[Waiver, ...] = (),
    ) -> StoredBank:
        """Signs and writes a bank. The one it replaces, sound or not, is kept under `earlier/`."""
        self.check_writable(name, replace)
        unpack(fixture)
        key = self.home.signing_key()
        path = self.path(name)
        with self._change() as change:
            self.check_writable(name, replace)  # Another writer may have come first.
            earlier = self._read(name) if os.path.lexists(path) else None
            lineage, sequence = self._succession(name, earlier)
            now = datetime.now(UTC)
            bank = Bank(
                name, lineage, sequence, now, _expiry(now, lifetime), launch, recording, fixture, waivers
            )
            return self._install(change, bank, key, earlier)

    def save_approval(self, stored: StoredBank, text: str) -> None:
        """Never raises for a record that cannot be written: its bank is in place already."""
        try:
            with self._change() as change:
                change.commit(stored.approval_path, text.encode())
        except CouldNotRunError as error:
            log.warning("the bank was replaced, but the record of its approval was not saved: %s", error)

    def set_waiver(self, name: str, tool: str, waiver: Waiver | None) -> StoredBank:
        """Signs the same recording under the next sequence, so a lifted waiver cannot be brought back."""
        self._verify(name, allow_expired=False)  # Before a key is made for it.
        key = self.home.signing_key()
        with self._change() as change:
            earlier, signed = self._verify(name, allow_expired=False)
            with self._naming(name):
                bank = bank_format.read(signed)
            others = tuple(each for each in bank.waivers if each.tool != tool)
            waivers = others if waiver is None else (*others, waiver)
            bank = structs.replace(bank, sequence=bank.sequence + 1, waivers=waivers)
            return self._install(change, bank, key, earlier)

    def load(self, name: str, *, allow_expired: bool = False, known: str | None = None) -> StoredBank:
        """A bank with the `known` digest has been read whole before. It is verified, then read as needed."""
        stored, signed = self._verify(name, allow_expired)
        digest = bank_format.digest(stored)
        with self._naming(name):
            bank = bank_format.read(signed, lazily=digest == known)
        self.home.remember(self._place(name), signed.identity)
        return StoredBank(bank, digest, signed.key_id, self.path(name), self.private_folders)

    def resign(self, name: str) -> None:
        """Signs a trusted bank's statement, sequence and expiry unchanged, with the current key."""
        self._verify(name, allow_expired=True)  # Before a key is made for it.
        key = self.home.signing_key()
        with self._change() as change:
            _, signed = self._verify(name, allow_expired=True)
            change.commit(
                self.path(name), bank_format.assemble(signed.statement, signed.body, key, signed.version)
            )

    def save_report(self, report: Report) -> None:
        """Never raises for a store that cannot be written: the verdict matters more than its record."""
        try:
            with self._change() as change:
                runs.add(change, self.folder / "runs", report)
        except CouldNotRunError as error:
            log.warning("this run was not saved, so `probeid report` will not show it: %s", error)

    def last_report(self, name: str | None = None) -> Report:
        """The latest run, or the latest that involved this server or bank."""
        return runs.last(self.folder / "runs", name)

    @contextmanager
    def _change(self) -> Iterator[Transaction]:
        with transaction(self.folder) as change:
            if not os.path.lexists(self.folder / ".gitignore"):
                change.write(self.folder / ".gitignore", _GITIGNORE.encode())
            yield change

    def _install(
        self, change: Transaction, bank: Bank, key: Ed25519PrivateKey, earlier: bytes | None
    ) -> StoredBank:
        stored, path = bank_format.write(bank, key), self.path(bank.name)
        if earlier is not None:
            mark = bank_format.digest(earlier).removeprefix("sha256:")[:12]
            change.write(
                self.folder / "earlier" / f"{bank.name}.{bank.sequence - 1}.{mark}{_SUFFIX}", earlier
            )
        change.commit(path, stored)
        # Only now: a sequence noted first would, after a kill, condemn the bank that is still in place.
        self.home.remember(self._place(bank.name), bank_format.identity_of(bank))
        return StoredBank(bank, bank_format.digest(stored), PublicKey.of(key).id, path, self.private_folders)

    @contextmanager
    def _naming(self, name: str) -> Iterator[None]:
        try:
            yield
        except UnknownKeyError as error:
            trust = f"add it to {TRUST_KEY}" if self.home.pins.keys else "run `probeid keys trust KEY`"
            raise UnknownKeyError(
                f"the bank {name!r} is not trusted: {error}. If that is a teammate's, ask them for the KEY "
                f"that `probeid keys export` prints, and {trust}",
                error.key_id,
            ) from None
        except UntrustedBankError as error:
            is_unpinned = isinstance(error, bank_format.UnpinnedBankError)
            remedy = "renew the pin with `probeid keys pin`" if is_unpinned else "admit with --replace"
            raise UntrustedBankError(
                f"the bank {name!r} is not trusted: {error}; restore the right one, or {remedy}"
            ) from None

    def _advice_if_taken(self, name: str) -> str:
        """Whoever has just cloned a project needs its key, and no bank of their own."""
        try:
            self._verify(name, allow_expired=True)
        except ProbeIDError as error:
            if isinstance(error, UnknownKeyError):
                return f"{error}. To supersede it instead, add --replace"
        return "add --replace to supersede it"

    def _place(self, name: str) -> str:
        """Links are not followed: one planted in the store must not make an old place look new."""
        return os.path.normpath(self.path(name))

    def _read(self, name: str) -> bytes:
        try:
            return read_file(self.path(name), limits.BANK_FILE_BYTES)
        except (FileNotFoundError, NotADirectoryError):
            known = ", ".join(self.names())
            advice = f"it has {known}" if known else "record one with `probeid admit`"
            raise NoBankError(f"no bank named {name!r} in {self.folder}: {advice}") from None
        except PermissionError as error:
            raise CouldNotRunError(f"cannot read {self.path(name)}: {error.strerror}") from None
        except OSError as error:
            raise UntrustedBankError(f"cannot read {self.path(name)}: {error.strerror}; remove it") from None

    def _verify(self, name: str, allow_expired: bool) -> tuple[bytes, bank_format.Signed]:
        # Sequences before the bank and keys after it: a writer at work changes them in the opposite order.
        seen = self.home.seen()
        stored = self._read(name)
        keyring = self.home.keyring()
        expected = bank_format.Expectation(
            name=name,
            now=None if allow_expired else datetime.now(UTC),
            floors=seen.floors,
            last_here=seen.places.get(self._place(name)),
            pins=self.home.pins.digests,
        )
        with self._naming(name):
            return stored, bank_format.verify(stored, keyring, expected)

    def _succession(self, name: str, earlier: bytes | None) -> tuple[str, int]:
        """The lineage and sequence of a new bank. A file that is not authentic has no say in them."""
        seen = self.home.seen()
        known = []
        if earlier is not None:
            if last_here := seen.places.get(self._place(name)):
                known.append(last_here)
            with suppress(UntrustedBankError):
                found = bank_format.authenticate(earlier, self.home.keyring()).identity
                known += [found] if found.name == name else []
        if not known:
            return secrets.token_hex(16), 1
        lineage = max(known, key=lambda bank: bank.created).lineage
        sequences = [bank.sequence for bank in known if bank.lineage == lineage]
        return lineage, max(*sequences, seen.floors.get(lineage, 0)) + 1


def _expiry(now: datetime, lifetime: timedelta) -> datetime:
    try:
        return now + lifetime
    except OverflowError:
        raise UsageError("the bank would expire after the year 9999: give it a shorter life") from None


def _check_folder(folder: Path, setting: str) -> None:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise UsageError(f"{nearest} is not a folder: choose another with {setting}")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise CouldNotRunError(f"cannot write to {nearest}: choose another folder with {setting}")
