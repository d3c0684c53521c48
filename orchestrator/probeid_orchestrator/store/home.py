"""What a user trusts. It lives outside every store, so whoever can edit a bank cannot vouch for it."""

import logging
import os
from pathlib import Path
from typing import Literal, TypeVar

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec import Struct

from probeid import limits
from probeid.bank import codec
from probeid.bank.attestation import KEY_ID, Keyring, PublicKey
from probeid.bank.format import Identity
from probeid.errors import CouldNotRunError, UntrustedBankError, UsageError
from probeid_orchestrator.store.files import Transaction, read_file, transaction
from probeid_orchestrator.store.pins import TRUST_KEY, Pins
from probeid_sandbox.own_folders import home_folder

T = TypeVar("T")
log = logging.getLogger(__name__)

_SIGNING_KEY = "signing-key.pem"
_TRUST = "trust.json"
_SEEN = "seen.json"
_PRIVATE = 0o700


class KnownKey(Struct, frozen=True):
    """A key that a home knows, and how far it is trusted."""

    id: str
    status: Literal["signing", "trusted", "pinned", "revoked"]
    key: PublicKey | None  # A key can be revoked by its id alone.
    label: str = ""


class Seen(Struct):
    """The banks that a home has seen, by which a rollback is noticed."""

    floors: dict[str, int] = {}  # The highest sequence in each lineage.
    places: dict[str, Identity] = {}  # The last bank at each path.


class _TrustedKey(Struct):
    key: PublicKey
    label: str


class _Trust(Struct, forbid_unknown_fields=True):
    keys: dict[str, _TrustedKey] = {}
    revoked: list[str] = []


class Home:
    """The user's keys and trust, in a folder that is made only once something must be kept."""

    def __init__(self, folder: Path, pins: Pins | None = None) -> None:
        self.folder = Path(folder).absolute()
        self.pins = pins or Pins()
        self._seen: tuple[tuple[int, ...], Seen] = ((), Seen())  # With the status of its file.
        self._signing_key: tuple[bytes, Ed25519PrivateKey] | None = None  # With what it was parsed from.

    @classmethod
    def default(cls) -> "Home":
        return cls(home_folder(), Pins.read(os.environ))

    def known_keys(self) -> list[KnownKey]:
        # The signing key is read first: a rotation in between has by then listed it as trusted.
        own = self._read_signing_key()
        trust = self._read_state(_TRUST, _Trust)
        known = {key.id: KnownKey(key.id, "pinned", key, TRUST_KEY) for key in self.pins.keys}
        for entry in trust.keys.values():
            known[entry.key.id] = KnownKey(entry.key.id, "trusted", entry.key, entry.label)
        if own is not None:
            public = PublicKey.of(own)
            known[public.id] = KnownKey(public.id, "signing", public)
        for key_id in trust.revoked:
            was = known.get(key_id, KnownKey(key_id, "revoked", None))
            known[key_id] = KnownKey(key_id, "revoked", was.key, was.label)
        return list(known.values())

    def keyring(self) -> Keyring:
        keys = self.known_keys()
        return Keyring(
            {known.id: known.key for known in keys if known.key and known.status != "revoked"},
            frozenset(known.id for known in keys if known.status == "revoked"),
        )

    def signing_key(self) -> Ed25519PrivateKey:
        """Made on first use, and again if it was revoked."""
        key = self._usable_signing_key()
        if key is None:
            with transaction(self.folder, _PRIVATE) as change:
                key = self._usable_signing_key() or self._make_signing_key(change)
        path = self.folder / _SIGNING_KEY
        if path.stat().st_mode & 0o077:
            raise CouldNotRunError(f"other users can reach the signing key: run `chmod 600 {path}`")
        return key

    def rotate(self) -> tuple[PublicKey | None, PublicKey]:
        """The old key, which is destroyed but still trusted for what it signed, and the new one."""
        with transaction(self.folder, _PRIVATE) as change:
            old = self._usable_signing_key()
            retired = PublicKey.of(old) if old else None
            if retired:
                self._add_trusted(change, retired, "earlier signing key")
            return retired, PublicKey.of(self._make_signing_key(change))

    def trust(self, key: PublicKey, label: str = "") -> None:
        with transaction(self.folder, _PRIVATE) as change:
            self._add_trusted(change, key, label)

    def revoke(self, key_id: str) -> None:
        """For good. An id that was never trusted is taken too, since it may yet be pinned."""
        if not KEY_ID.fullmatch(key_id):
            raise UsageError("a key id is 32 hexadecimal digits: see `probeid keys list`")
        with transaction(self.folder, _PRIVATE) as change:
            trust = self._read_state(_TRUST, _Trust)
            trust.revoked = sorted({*trust.revoked, key_id})
            change.commit(self.folder / _TRUST, codec.encode(trust), 0o600)

    def seen(self) -> Seen:
        """Parsed only when its file has changed: it names every bank, and a census asks for each of them."""
        try:
            status = (self.folder / _SEEN).stat()
        except OSError:
            return self._read_state(_SEEN, Seen)
        version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if version != self._seen[0]:
            self._seen = version, self._read_state(_SEEN, Seen)
        return self._seen[1]

    def remember(self, place: str, bank: Identity) -> None:
        """Notes a bank, so that older ones are refused. A home that cannot be written still verifies."""
        seen = self.seen()
        if seen.places.get(place) == bank and seen.floors.get(bank.lineage, 0) >= bank.sequence:
            return
        try:
            with transaction(self.folder, _PRIVATE) as change:
                seen = self._read_state(_SEEN, Seen)
                if bank.sequence < seen.floors.get(bank.lineage, 0):
                    return  # A writer overtook us.
                seen.floors[bank.lineage] = bank.sequence
                seen.places[place] = bank
                change.commit(self.folder / _SEEN, codec.encode(seen), 0o600)
        except CouldNotRunError as error:
            if self.pins.digests is None:
                log.warning("a later rollback of the bank %r may go unnoticed: %s", bank.name, error)

    def _add_trusted(self, change: Transaction, key: PublicKey, label: str) -> None:
        trust = self._read_state(_TRUST, _Trust)
        if key.id in trust.revoked:
            raise UsageError(f"the key {key.id} was revoked: its owner must run `probeid keys rotate`")
        trust.keys[key.id] = _TrustedKey(key, label)
        change.commit(self.folder / _TRUST, codec.encode(trust), 0o600)

    def _make_signing_key(self, change: Transaction) -> Ed25519PrivateKey:
        key = Ed25519PrivateKey.generate()
        pem = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        change.commit(self.folder / _SIGNING_KEY, pem, 0o600)
        return key

    def _usable_signing_key(self) -> Ed25519PrivateKey | None:
        key = self._read_signing_key()
        if key is None or PublicKey.of(key).id in self._read_state(_TRUST, _Trust).revoked:
            return None
        return key

    def _read_signing_key(self) -> Ed25519PrivateKey | None:
        pem = self._read(_SIGNING_KEY)
        if pem is None:
            return None
        if self._signing_key and self._signing_key[0] == pem:
            return self._signing_key[1]
        try:
            key = serialization.load_pem_private_key(pem, password=None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise self._damaged(_SIGNING_KEY)
        self._signing_key = pem, key
        return key

    def _read_state(self, name: str, kind: type[T]) -> T:
        """Damage is an error: to start afresh would forget revocations and sequences."""
        data = self._read(name)
        try:
            return kind() if data is None else codec.decode(data, kind)
        except ValueError:
            raise self._damaged(name) from None

    def _read(self, name: str) -> bytes | None:
        try:
            return read_file(self.folder / name, limits.HOME_FILE_BYTES)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise CouldNotRunError(
                f"cannot read {self.folder / name}: {error.strerror}; set PROBEID_HOME to your own folder"
            ) from None

    def _damaged(self, name: str) -> UntrustedBankError:
        return UntrustedBankError(
            f"{self.folder / name} is damaged: restore it, or delete it to start afresh"
        )
