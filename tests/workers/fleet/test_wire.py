import math

import pytest

from probeid_workers.fleet import wire
from tests.support.fleet import batch_of


@pytest.mark.parametrize("value", [2**64, -(2**63) - 1, "\ud800", "é", math.nan, -0.0, [True, 1, 1.0, None]])
def test_a_job_reaches_its_worker_intact(value):
    batch, _ = batch_of(["server"], [("tool", {"value": value})])
    job = wire.Job("run", 12.0, batch)
    assert repr(wire.decode_job(wire.encode_job(job))) == repr(job)


@pytest.mark.parametrize("data", [b"", b"{", b"\x80", b"\xc1", b"\x81\xa1x" + b"\x91" * 100_000], ids=len)
def test_what_is_no_job_is_an_error(data):
    with pytest.raises(ValueError, match=r"^not "):
        wire.decode_job(data)
