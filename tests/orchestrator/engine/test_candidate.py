from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from probeid.bank.model import Bank
from probeid.model.launch import Launch
from probeid_orchestrator.engine.candidate import Candidate
from probeid_orchestrator.engine.check import CheckOptions, Subject
from probeid_orchestrator.store import StoredBank
from tests.support.simulator import bank


@pytest.mark.parametrize(("given", "timeouts"), [(None, [40, 5, 40, 40]), (2, [2, 2, 2, 2])])
def test_a_first_call_gets_the_longest_learned_timeout(given, timeouts):
    recording = bank(2, tools=("quick", "loaded first"))
    for tool, timeout in (("quick", 5), ("loaded first", 40)):
        recording.profiles[tool] = replace(recording.profiles[tool], timeout=timeout)
    launch, now = Launch(("server",)), datetime.now(UTC)
    stored = StoredBank(Bank("server", "", 1, now, now, launch, recording, b""), "", "", Path())
    candidate = Candidate(Subject("server", launch), stored, range(4), CheckOptions(depth=0, timeout=given))
    (batch,) = candidate.next_batches(1)
    assert [probe.timeout for probe in batch.probes] == timeouts
