"""A long text that recurs in a bank's files is stored once, and every file is read back as it was."""

import gzip
from datetime import UTC, datetime

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec.structs import replace

from probeid import limits
from probeid.bank import format as bank_format
from probeid.bank.model import Bank, Entry, Step
from probeid.errors import UntrustedBankError, UsageError
from probeid.model.calls import Call, Observation
from tests.support.banks import LAUNCH, recording

THEME = "<theme/>" * 100
NOW = datetime(2026, 1, 1, tzinfo=UTC)


def bank_with(*files, version=2):
    steps = (Step(Call("greet", {}), Observation("ok", files=one), "real") for one in files)
    entries = tuple(Entry((step,), ("greet",)) for step in steps)
    recorded = replace(recording(), entries=entries, fixed_folders=version == 2)
    return Bank("demo", "0" * 32, 1, NOW, NOW, LAUNCH, recorded, b"")


def content_of(bank):
    return gzip.decompress(bank_format.write(bank, Ed25519PrivateKey.generate()).split(b"\n", 2)[2])


def files_in(content, lazily=False):
    signed = bank_format.Signed(bank_format.identity_of(bank_with()), "", b"", gzip.compress(content), "", 2)
    return [
        entry.steps[0].expected.files for entry in bank_format.read(signed, lazily=lazily).recording.entries
    ]


@pytest.mark.parametrize("lazily", [False, True])
@pytest.mark.parametrize(("version", "copies"), [(1, 3), (2, 1)])
@pytest.mark.parametrize("odd", ["plain", "\0" + "0", "\0", "\ud800" * 300])
def test_files_are_read_back_as_they_were(version, copies, lazily, odd):
    files = [
        {"/a": {"$zip": {"t": THEME, "\0" + "0": odd}}, "/b": None},
        {"/c": [[THEME, 1, odd]], "/d": THEME},
        {},
    ]
    content = content_of(bank_with(*files, version=version))
    assert content.count(THEME.encode()) == copies
    assert files_in(content, lazily) == files


def test_a_reference_to_no_text_is_refused():
    content = content_of(bank_with({"/a": THEME, "/b": THEME}))
    with pytest.raises(UntrustedBankError, match="a text that is not there"):
        files_in(content.replace(rb'"\u00000"', rb'"\u00001"'))


def test_a_text_counts_toward_the_size_of_a_bank_wherever_it_stands(monkeypatch):
    bank = bank_with(*[{"/a": THEME}] * 100)
    content = content_of(bank)
    monkeypatch.setattr(limits, "BANK_EXPANDED_BYTES", len(content) + 50 * len(THEME))
    with pytest.raises(UntrustedBankError, match="exceed the size of a bank"):
        files_in(content)
    with pytest.raises(UsageError, match="too large"):
        content_of(bank)
