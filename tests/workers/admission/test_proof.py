import pytest
from msgspec.structs import replace

from probeid.bank.model import Entry
from probeid.model.calls import Observation
from probeid_workers.admission.proof import _corrected
from tests.support.simulator import recording_of, run, step, trial_of


@pytest.mark.parametrize(("real", "is_weak"), [(5, False), (1, True)])
def test_an_entry_that_leaves_its_own_server_undecided_is_left_out(real, is_weak):
    steps = [step("tool", n) for n in range(5)]
    steps[real:] = [replace(one, expected=Observation("error", -1), label="error") for one in steps[real:]]
    recording = recording_of([Entry((one,), ("tool",)) for one in steps], replays=16, mismatches=2)
    trial = trial_of(recording)
    report = run(trial, lambda asked: "error" if asked.number >= real else asked.number == 0)["tool"]
    assert report.verdict == "inconclusive"

    corrected = _corrected(trial, [report], can_restart=True)
    assert corrected.entries == recording.entries[1:]
    assert bool(corrected.profiles["tool"].weak) == is_weak
