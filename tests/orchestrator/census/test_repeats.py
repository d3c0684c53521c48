"""When a server may have a short draw."""

import random
from collections import Counter
from itertools import count

import pytest
from msgspec.structs import replace

from probeid.code.inventory import Inventory
from probeid.stats.gates.settings import GateSettings
from probeid_orchestrator.census.repeats import candidate, digest, is_full_check_due
from probeid_orchestrator.engine.check import CheckOptions, Subject
from probeid_orchestrator.history.model import LastCheck
from tests.support.banks import LAUNCH, default_store, save

CODE = Inventory({"server.py": "a"}, {"rates": "b"})


@pytest.mark.parametrize("full_every", [1, 4])
def test_every_gap_up_to_the_bound_is_equally_likely(full_every):
    chance = random.Random(1)
    gaps = Counter(
        next(gap for gap in count(1) if is_full_check_due(gap - 1, full_every, chance)) for _ in range(4000)
    )
    assert gaps == pytest.approx(dict.fromkeys(range(1, full_every + 1), 4000 / full_every), rel=0.1)
    assert is_full_check_due(9, full_every, chance)  # The bound was lowered meanwhile.


def test_whatever_a_verdict_rests_on_is_in_the_digest():
    stored, options = save(default_store()), CheckOptions()
    digests = [
        digest(stored, LAUNCH, options, CODE),
        digest(stored, LAUNCH, options, replace(CODE, packages={"rates": "c"})),
        digest(stored, replace(LAUNCH, env={}), options, CODE),
        digest(replace(stored, digest="sha256:00"), LAUNCH, options, CODE),
        digest(stored, LAUNCH, CheckOptions(GateSettings(tolerance=0.01)), CODE),
        digest(stored, LAUNCH, CheckOptions(depth=500), CODE),
    ]
    assert len(set(filter(None, digests))) == len(digests)
    assert digest(stored, LAUNCH, options, None) is None
    assert digest(stored, replace(LAUNCH, network=True), options, CODE) is None


@pytest.mark.parametrize(
    ("code", "is_same_bank", "is_short"), [(CODE, True, True), (CODE, False, False), (None, True, False)]
)
def test_a_short_draw_needs_the_bank_that_passed_and_its_inventory(code, is_same_bank, is_short):
    stored = save(default_store())
    bank = replace(stored.bank, recording=replace(stored.bank.recording, inventory=code))
    last = LastCheck(bank_digest=stored.digest if is_same_bank else "sha256:00", conditions_digest="a")
    found = candidate(Subject("demo", LAUNCH), replace(stored, bank=bank), CheckOptions(), last, 10**15)
    assert found.is_short == is_short
