"""A bank that is read as needed holds what it holds when read whole."""

import math

import pytest
from msgspec.structs import astuple, replace

from probeid.bank import codec
from probeid.bank.model import Entry
from probeid.verification.trial import Scope, Trial
from tests.support.banks import default_store, save


@pytest.mark.parametrize("greeting", ["hello", "\ud800", math.inf])
def test_its_steps_are_the_same(greeting):
    store = default_store()
    digest = save(store, greeting=greeting).digest
    whole, lazy = (store.load("demo", known=known).bank.recording for known in ("another", digest))
    entries = tuple(Entry(one.steps[:], *astuple(one)[1:]) for one in lazy.entries)
    assert replace(lazy, entries=entries) == whole


def test_a_trial_decodes_no_step_before_it_is_drawn(monkeypatch):
    store = default_store()
    recording = store.load("demo", known=save(store).digest).bank.recording
    decoded, decode = [], codec.decode
    monkeypatch.setattr(codec, "decode", lambda data, kind: decoded.append(data) or decode(data, kind))
    Trial(recording, range(3), Scope())
    assert not decoded
    assert [step.call.arguments for _ in range(2) for step in recording.entries[1].steps] == [{"n": 1}] * 2
    assert len(decoded) == 1
