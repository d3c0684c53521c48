import base64
import gzip
import hashlib
import json
import math
import tracemalloc
import zlib
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from securesystemslib.dsse import Envelope
from securesystemslib.signer import CryptoSigner, SSlibKey

from probeid import limits
from probeid.bank import format as bank_format
from probeid.bank.attestation import PAYLOAD_TYPE, Keyring, PublicKey
from probeid.bank.format import Expectation
from probeid.bank.model import Bank, Entry, Step
from probeid.errors import UntrustedBankError, UsageError
from probeid.model.calls import Call, Observation
from probeid.model.report import Waiver
from probeid.model.upstream import Reply, Route, Upstream
from tests.support.banks import FIXTURE, LAUNCH, recording

KEY = Ed25519PrivateKey.from_private_bytes(bytes(range(32)))
PUBLIC = PublicKey.of(KEY)
KEYRING = Keyring({PUBLIC.id: PUBLIC})
NOW = datetime(2026, 1, 1, tzinfo=UTC)
WAIVER = Waiver("greet", "new wording", NOW.date())
BANK = Bank("demo", "0" * 32, 2, NOW, NOW + timedelta(days=365), LAUNCH, recording(), FIXTURE, (WAIVER,))
STORED = bank_format.write(BANK, KEY)
HEADER, ENVELOPE, BODY = STORED.split(b"\n", 2)
STATEMENT = json.loads(base64.b64decode(json.loads(ENVELOPE)["payload"]))

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def load(stored):
    return bank_format.read(bank_format.verify(stored, KEYRING, Expectation(name="demo", now=NOW)))


def signed_around(body):
    """What a trusted key could sign by mistake or by malice."""
    subject = [{"name": "demo", "digest": {"sha256": hashlib.sha256(body).hexdigest()}}]
    return bank_format.assemble(json.dumps(STATEMENT | {"subject": subject}).encode(), body, KEY)


def with_output(output):
    entry = Entry((Step(Call("greet", {}), Observation("ok", output), "real"),), ("greet",))
    return replace(BANK, recording=replace(BANK.recording, entries=(entry,)))


def test_a_bank_is_read_back_whole():
    assert load(STORED) == BANK


@pytest.mark.parametrize(
    "value", [2**64, -(10**80) - 1, "\ud800", "a\nb\0", math.inf, math.nan, 1.0, True, 5e-324, {"": []}]
)
def test_whatever_a_server_said_is_kept_exactly(value):
    (step,) = load(bank_format.write(with_output([value]), KEY)).recording.entries[0].steps
    assert repr(step.expected.output) == repr([value])


def test_every_changed_bit_is_caught():
    for position in range(len(STORED)):
        for bit in range(8) if position < len(STORED) - len(BODY) else (position % 8,):
            changed = bytearray(STORED)
            changed[position] ^= 1 << bit
            with pytest.raises(UntrustedBankError):
                load(bytes(changed))


def test_every_truncation_and_any_addition_is_caught():
    for stored in (*(STORED[:length] for length in range(len(STORED))), STORED + b"\0", STORED + BODY):
        with pytest.raises(UntrustedBankError):
            load(stored)


@pytest.mark.parametrize(
    "envelope",
    [
        b" " + ENVELOPE,
        ENVELOPE[:-1] + b',"note":"trust me"}',
        b'{"payload":"",' + ENVELOPE[1:],
        b"[" * 10_000,
        b" " * limits.BANK_ENVELOPE_BYTES + ENVELOPE,
    ],
    ids=["space", "extra field", "repeated field", "nested", "long"],
)
def test_what_dsse_leaves_unsigned_cannot_be_edited(envelope):
    with pytest.raises(UntrustedBankError, match="envelope"):
        load(b"\n".join((HEADER, envelope, BODY)))


def test_a_forger_cannot_borrow_a_trusted_key_id():
    forger = Ed25519PrivateKey.generate()
    forged = bank_format.write(BANK, forger).replace(PublicKey.of(forger).id.encode(), PUBLIC.id.encode())
    with pytest.raises(UntrustedBankError, match="signature does not match"):
        load(forged)


def test_another_kind_of_statement_by_a_trusted_key_is_no_bank():
    provenance = json.dumps(STATEMENT | {"predicateType": "urn:example:provenance"}).encode()
    with pytest.raises(UntrustedBankError, match="not that of a format 1 bank"):
        load(bank_format.assemble(provenance, BODY, KEY))


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(UntrustedBankError, match=r"format 3 .*upgrade"):
        load(STORED.replace(b"probeid-bank/1", b"probeid-bank/3"))


def with_upstream(upstream):
    return replace(BANK, recording=replace(BANK.recording, upstream=upstream))


@pytest.mark.parametrize(
    ("upstream", "version"),
    [
        (None, 1),
        (Upstream(), 2),
        (Upstream((Route("GET", "*", "/", usual=(0,)),), (Reply("[]"),)), 2),
        (Upstream(databases=("redis",)), 2),
    ],
)
def test_an_upstream_needs_format_2_and_the_header_must_agree(upstream, version):
    stored = bank_format.write(with_upstream(upstream), KEY)
    header, _, rest = stored.partition(b"\n")
    assert (header, load(stored)) == (b"probeid-bank/%d" % version, with_upstream(upstream))
    with pytest.raises(UntrustedBankError, match=f"not that of a format {3 - version} bank"):
        load(b"probeid-bank/%d\n%b" % (3 - version, rest))


def test_a_route_must_name_replies_that_are_there():
    with pytest.raises(ValueError, match="reply that is not there"):
        bank_format.write(with_upstream(Upstream((Route("GET", "*", "/", usual=(0,)),))), KEY)


def test_a_signed_bomb_is_not_expanded(monkeypatch):
    monkeypatch.setattr(limits, "BANK_EXPANDED_BYTES", limits.MIB)
    deflater = zlib.compressobj(wbits=31)
    bomb = signed_around(b"".join(deflater.compress(bytes(limits.MIB)) for _ in range(32)) + deflater.flush())
    tracemalloc.start()
    try:
        with pytest.raises(UntrustedBankError, match="does not end within"):
            load(bomb)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * limits.MIB


def test_a_bank_too_large_to_read_is_never_written(monkeypatch):
    monkeypatch.setattr(limits, "BANK_FILE_BYTES", len(STORED) - 1)
    with pytest.raises(UsageError, match="too large"):
        bank_format.write(BANK, KEY)
    with pytest.raises(UntrustedBankError, match="larger than any bank"):
        load(STORED)


@pytest.mark.parametrize(
    "body",
    [b"", b"plain", gzip.compress(b"[" * 100_000), gzip.compress(b'{"launch":{}}'), BODY + BODY, BODY[:-9]],
    ids=["empty", "not gzip", "nested", "incomplete", "two streams", "cut"],
)
def test_a_signed_body_that_is_no_bank_is_refused(body):
    with pytest.raises(UntrustedBankError):
        load(signed_around(body))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"tools":["greet"]', b'"tools":["other"]'),
        (b'"tools":["greet"]', b'"tools":[]'),
        (b'"tool":"greet","arg', b'"tool":"other","arg'),
        (b'"profiles":{"greet"', b'"profiles":{"other"'),
        (b"probeid-fixture/1", b"something else"),
        (b"notes/a.txt", b"notes/../.."),
    ],
)
def test_a_signed_body_at_odds_with_itself_is_refused(old, new):
    content = gzip.decompress(BODY)
    assert old in content
    with pytest.raises(UntrustedBankError, match="cannot be read"):
        load(signed_around(gzip.compress(content.replace(old, new))))


def test_a_malformed_body_is_refused_with_the_place_of_the_fault():
    content = gzip.decompress(BODY).replace(b'"tools":["greet"]', b'"tools":7')
    with pytest.raises(UntrustedBankError, match=r"recording\.entries\[0\]\.tools"):
        load(signed_around(gzip.compress(content)))


@st.composite
def spliced(draw, data):
    start = draw(st.integers(0, len(data)))
    filler = st.binary(max_size=8) | st.sampled_from([b"null", b"[]", b"{}", b"-1", b"1e999", b'"', b"\n"])
    return data[:start] + draw(filler) + data[start + draw(st.integers(0, 16)) :]


@seeded
@given(spliced(STORED) | st.binary().map(lambda tail: HEADER + b"\n" + tail))
def test_fuzzed_files_are_refused(stored):
    if stored != STORED:
        with pytest.raises(UntrustedBankError):
            load(stored)


@seeded
@given(spliced(gzip.decompress(BODY)), spliced(json.dumps(STATEMENT).encode()))
def test_fuzzing_behind_the_signature_gives_a_bank_or_a_refusal(content, statement):
    for stored in (signed_around(gzip.compress(content)), bank_format.assemble(statement, BODY, KEY)):
        try:
            bank = load(stored)
        except UntrustedBankError:
            continue
        assert bank.name == "demo"


def test_securesystemslib_verifies_our_envelope():
    key = SSlibKey.from_crypto(KEY.public_key(), keyid=PUBLIC.id)
    envelope = Envelope.from_dict(json.loads(ENVELOPE))
    assert list(envelope.verify([key], threshold=1)) == [PUBLIC.id]
    statement = json.loads(envelope.payload)
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert statement["subject"] == [{"name": "demo", "digest": {"sha256": hashlib.sha256(BODY).hexdigest()}}]


def test_we_verify_an_envelope_from_securesystemslib():
    envelope = Envelope(json.dumps(STATEMENT, indent=1).encode(), PAYLOAD_TYPE, {})
    envelope.sign(CryptoSigner(KEY, SSlibKey.from_crypto(KEY.public_key(), keyid=PUBLIC.id)))
    made = envelope.to_dict()
    ordered = {field: made[field] for field in ("payloadType", "payload", "signatures")}
    assert load(b"\n".join((HEADER, json.dumps(ordered, separators=(",", ":")).encode(), BODY))) == BANK
