"""Ed25519 signatures in DSSE envelopes, and the keys that are trusted to make them."""

import hashlib
import re
from collections.abc import Mapping

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec import Struct

from probeid.errors import UnknownKeyError, UntrustedBankError, UsageError

PAYLOAD_TYPE = "application/vnd.in-toto+json"
KEY_ID = re.compile(r"[0-9a-f]{32}")
_EXPORTED_KEY = re.compile(r"ed25519:([0-9a-f]{64})")


class PublicKey(Struct, frozen=True):
    """An Ed25519 key that verifies signatures."""

    raw: bytes

    @classmethod
    def of(cls, key: Ed25519PrivateKey) -> "PublicKey":
        return cls(key.public_key().public_bytes_raw())

    @classmethod
    def parse(cls, text: str, source: str) -> "PublicKey":
        """The error does not quote the text, which may be a private key pasted by mistake."""
        match = _EXPORTED_KEY.fullmatch(text.strip())
        if match is None:
            raise UsageError(f"{source} is not a public key: give the line that `probeid keys export` prints")
        return cls(bytes.fromhex(match[1]))

    @property
    def id(self) -> str:
        return hashlib.sha256(self.raw).hexdigest()[:32]

    def export(self) -> str:
        return f"ed25519:{self.raw.hex()}"


class Keyring(Struct, frozen=True):
    """The keys whose signatures are trusted, and those that were revoked."""

    trusted: Mapping[str, PublicKey]  # By id.
    revoked: frozenset[str] = frozenset()


class _Signature(Struct):
    keyid: str
    sig: bytes


class _Envelope(Struct, rename="camel"):
    payload_type: str
    payload: bytes
    signatures: tuple[_Signature]


def sign(payload: bytes, key: Ed25519PrivateKey) -> bytes:
    """The envelope, as one line of JSON."""
    signature = _Signature(PublicKey.of(key).id, key.sign(_signed_bytes(payload)))
    return msgspec.json.encode(_Envelope(PAYLOAD_TYPE, payload, (signature,)))


def verify(stored: bytes, keyring: Keyring) -> tuple[bytes, str]:
    """The payload and the id of the key that signed it. Steps 2 to 4 of `probeid.bank.format`."""
    # 2. The envelope has one spelling. Stops edits to what DSSE leaves unsigned: whitespace, extra or
    #    repeated fields, further signatures and the spare bits of base64.
    try:
        envelope = msgspec.json.decode(stored, type=_Envelope)
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise UntrustedBankError("its envelope is damaged") from None
    (signature,) = envelope.signatures
    if (
        msgspec.json.encode(envelope) != stored
        or envelope.payload_type != PAYLOAD_TYPE
        or not KEY_ID.fullmatch(signature.keyid)
    ):
        raise UntrustedBankError("its envelope was altered")

    # 3. The key is trusted and not revoked. Stops a bank signed by its forger, or with a stolen key.
    if signature.keyid in keyring.revoked:
        raise UntrustedBankError(f"it was signed by the revoked key {signature.keyid}")
    key = keyring.trusted.get(signature.keyid)
    if key is None:
        raise UnknownKeyError(f"it was signed by the unknown key {signature.keyid}", signature.keyid)

    # 4. That key made the signature. Stops any edit to the statement, and a borrowed key id.
    try:
        Ed25519PublicKey.from_public_bytes(key.raw).verify(signature.sig, _signed_bytes(envelope.payload))
    except (InvalidSignature, ValueError):
        raise UntrustedBankError("its signature does not match") from None
    return envelope.payload, signature.keyid


def _signed_bytes(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)
