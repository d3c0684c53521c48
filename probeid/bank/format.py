"""The bank file, and the steps that decide whether to trust one.

    probeid-bank/N LF   envelope LF   gzip(JSON of the launch, recording and waivers, LF, fixture archive)

The envelope signs an in-toto Statement whose subject is the gzip stream as stored. Nothing is
decompressed, and nothing but the envelope is parsed, before it has been verified.

Format 2 is format 1 with conditions: replies, databases, fixed folders, decoy variables or a client. Without
them a reader would refuse the honest server. It also holds once each long text that recurs in files.

Not checked: that the server was honest when it was admitted, and that the bank was kept secret.
"""

import gzip
import hashlib
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Literal

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec import Meta, Struct, field
from msgspec.structs import asdict

from probeid import limits
from probeid.bank import attestation, codec
from probeid.bank.attestation import Keyring
from probeid.bank.fixture import unpack
from probeid.bank.lazy import RawRecording
from probeid.bank.model import Bank, Recording
from probeid.bank.shared_texts import SharedTexts, share
from probeid.errors import UntrustedBankError, UsageError
from probeid.model.launch import Launch, Watch
from probeid.model.report import Waiver
from probeid.model.upstream import Upstream

VERSION = 2  # The latest. Every earlier one is read too.
_PREDICATE_TYPE = "urn:probeid:bank:{}"
_ANY_HEADER = re.compile(rb"probeid-bank/([1-9][0-9]{0,5})\n")
_GZIP_WINDOW = 16 + zlib.MAX_WBITS
_PIECE_BYTES = 4 * limits.KIB

Moment = Annotated[datetime, Meta(tz=True)]


class UnpinnedBankError(UntrustedBankError):
    """The bank may be sound, and the pin out of date."""


class Identity(Struct, frozen=True):
    """The statement's predicate: which bank this is, and for how long."""

    name: str
    lineage: str
    sequence: int
    created: Moment
    expires: Moment


class Signed(Struct, frozen=True):
    """A bank file whose statement is authentic. Its body has not been looked at."""

    identity: Identity
    key_id: str
    statement: bytes
    body: bytes
    body_digest: str
    version: int


class Expectation(Struct, frozen=True, kw_only=True):
    """What the reader knows from outside the file."""

    name: str
    now: datetime | None  # None lets an expired bank through, to show or re-sign it.
    floors: Mapping[str, int] = {}  # The highest sequence seen in each lineage.
    last_here: Identity | None = None  # The bank last seen at this path.
    pins: Mapping[str, str] | None = None  # If given, the digest of every bank that may be used.


class _Subject(Struct):
    name: str
    digest: dict[Literal["sha256"], str]


class _Statement(Struct, rename="camel"):
    type: Literal["https://in-toto.io/Statement/v1"] = field(name="_type")
    subject: tuple[_Subject]
    predicate_type: str
    predicate: Identity


class _Content(Struct, omit_defaults=True):
    launch: Launch
    recording: Recording
    waivers: tuple[Waiver, ...]
    texts: tuple[str, ...] = ()  # See `shared_texts`.


class _RawContent(_Content):
    recording: RawRecording


def digest(stored: bytes) -> str:
    return f"sha256:{hashlib.sha256(stored).hexdigest()}"


def identity_of(bank: Bank) -> Identity:
    return Identity(bank.name, bank.lineage, bank.sequence, bank.created, bank.expires)


def write(bank: Bank, key: Ed25519PrivateKey) -> bytes:
    _check_references(bank.recording)
    recording = bank.recording
    version = 2 if recording.upstream or recording.fixed_folders or recording.watch != Watch() else 1
    recording, texts, shared_characters = share(recording) if version > 1 else (recording, (), 0)
    content = codec.encode(_Content(bank.launch, recording, bank.waivers, texts)) + b"\n" + bank.fixture
    body = gzip.compress(content, compresslevel=6, mtime=0)
    subject = _Subject(bank.name, {"sha256": hashlib.sha256(body).hexdigest()})
    identity = identity_of(bank)
    statement = _Statement(
        "https://in-toto.io/Statement/v1", (subject,), _PREDICATE_TYPE.format(version), identity
    )
    stored = assemble(codec.encode(statement), body, key, version)
    if len(content) + shared_characters > limits.BANK_EXPANDED_BYTES or len(stored) > limits.BANK_FILE_BYTES:
        raise UsageError("the bank is too large to store: use a smaller fixture or fewer --probes")
    return stored


def assemble(statement: bytes, body: bytes, key: Ed25519PrivateKey, version: int = 1) -> bytes:
    return b"probeid-bank/%d\n" % version + attestation.sign(statement, key) + b"\n" + body


def authenticate(stored: bytes, keyring: Keyring) -> Signed:
    """Steps 1 to 5: who says this is a bank."""
    # 1. The size and version are ones we read. Stops a file made to exhaust memory, or to be misread.
    if len(stored) > limits.BANK_FILE_BYTES:
        raise UntrustedBankError(f"it is larger than any bank ({limits.BANK_FILE_BYTES // limits.MIB} MiB)")
    header = _ANY_HEADER.match(stored)
    if header is None:
        raise UntrustedBankError("it does not begin as a bank file does")
    if (version := int(header[1])) > VERSION:
        raise UntrustedBankError(
            f"it has format {version} and this ProbeID reads up to format {VERSION} (upgrade ProbeID)"
        )
    end = stored.find(b"\n", header.end(), limits.BANK_ENVELOPE_BYTES)
    if end < 0:
        raise UntrustedBankError("its envelope is damaged")

    payload, key_id = attestation.verify(stored[header.end() : end], keyring)

    # 5. The statement is about a bank of that format. Stops reuse of something else that the key signed,
    #    and an edit to the header, which is not signed.
    try:
        statement = codec.decode(payload, _Statement)
        body_digest = statement.subject[0].digest["sha256"]
        if statement.predicate_type != _PREDICATE_TYPE.format(version):
            raise ValueError(statement.predicate_type)
    except (ValueError, KeyError):
        raise UntrustedBankError(f"its signed statement is not that of a format {version} bank") from None
    return Signed(statement.predicate, key_id, payload, stored[end + 1 :], body_digest, version)


def verify(stored: bytes, keyring: Keyring, expected: Expectation) -> Signed:
    """Steps 1 to 10: whether this is the bank to use."""
    signed = authenticate(stored, keyring)
    found = signed.identity

    # 6. The body is the statement's subject. Stops truncation and edits to anything that it holds.
    if hashlib.sha256(signed.body).hexdigest() != signed.body_digest:
        raise UntrustedBankError("its content was changed or cut short after signing")

    # 7. It has the name asked for. Stops one server's bank from vouching for another.
    if found.name != expected.name:
        raise UntrustedBankError(f"it was signed for {found.name!r}")

    # 8. Nothing newer has been seen. Stops a rollback to the bank of a release since found bad, even
    #    from a lineage that was deleted.
    lowest = expected.floors.get(found.lineage, 0)
    if found.sequence < lowest:
        raise UntrustedBankError(f"it was rolled back to sequence {found.sequence} from {lowest}")
    last = expected.last_here
    if last is not None and found.lineage != last.lineage and found.created < last.created:
        raise UntrustedBankError("it was rolled back: a newer bank of another lineage was here before it")

    # 9. It is the pinned file. Stops a rollback where there is no memory of sequences, as in CI.
    if expected.pins is not None and expected.pins.get(found.name) != digest(stored):
        raise UnpinnedBankError(f"PROBEID_BANK_DIGEST does not pin {found.name}={digest(stored)}")

    # 10. It has not expired. Stops a reader from being held on an old bank for ever.
    if expected.now is not None and expected.now >= found.expires:
        raise UntrustedBankError(f"it expired on {found.expires:%Y-%m-%d}")
    return signed


def read(signed: Signed, *, lazily: bool = False) -> Bank:
    """Step 11, for what `verify` returned. Only a file that has passed it before may be read `lazily`."""
    # 11. The body expands within bounds to a well-formed bank. Stops a decompression bomb, or a fixture
    #     whose paths escape, from a trusted key.
    try:
        text, fixture = _expand(signed.body)
        content = _content(text, lazily)
        unpack(fixture)
    except (zlib.error, ValueError, RecursionError, UsageError) as error:
        cause = error.detail if isinstance(error, codec.DecodeError) else error
        raise UntrustedBankError(f"its content cannot be read ({cause})") from None
    return Bank(
        **asdict(signed.identity),
        launch=content.launch,
        recording=content.recording,
        fixture=fixture,
        waivers=content.waivers,
    )


def _expand(body: bytes) -> tuple[memoryview, bytes]:
    """The JSON and the fixture. One buffer grows piece by piece, as a copy costs more than inflating does."""
    inflater, expanded = zlib.decompressobj(_GZIP_WINDOW), bytearray()
    for start in range(0, len(body), _PIECE_BYTES):
        room = limits.BANK_EXPANDED_BYTES + 1 - len(expanded)
        if not room or inflater.unused_data:
            break
        expanded += inflater.decompress(body[start : start + _PIECE_BYTES], room)
    if len(expanded) > limits.BANK_EXPANDED_BYTES or not inflater.eof or inflater.unused_data:
        raise UntrustedBankError("its content does not end within the size of a bank")
    if (end := expanded.find(b"\n")) < 0:
        end = len(expanded)
    view = memoryview(expanded)
    return view[:end], bytes(view[end + 1 :])


def _content(text: memoryview, lazily: bool) -> _Content:
    if lazily:
        with suppress(msgspec.DecodeError):  # Such as for a NaN, which only `codec` reads.
            raw = msgspec.json.decode(text, type=_RawContent)
            return _Content(raw.launch, raw.recording.lazily(SharedTexts(raw.texts)), raw.waivers)
    content = codec.decode(text, _Content)
    _check_references(content.recording)
    texts = SharedTexts(content.texts)
    texts.restore(step for entry in content.recording.entries for step in entry.steps)
    if len(text) + texts.restored_characters > limits.BANK_EXPANDED_BYTES:
        raise ValueError("its shared texts exceed the size of a bank")
    return content


def _check_references(recording: Recording) -> None:
    tools = recording.listing.tools
    if tools.keys() - recording.profiles.keys():
        raise ValueError("a listed tool has no profile")
    for entry in recording.entries:
        called = {step.call.tool for step in entry.steps}
        if (
            not (entry.tools or entry.client)
            or not called.issuperset(entry.tools)
            or not called <= tools.keys()
        ):
            raise ValueError("an entry names a tool that it does not call, or that is not listed")
    upstream = recording.upstream or Upstream()
    for route in upstream.routes:
        if not all(0 <= at < len(upstream.replies) for at in (*route.usual, *route.rare, *route.pages)):
            raise ValueError("a route names a reply that is not there")
