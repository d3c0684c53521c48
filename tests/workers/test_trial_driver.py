from msgspec.structs import replace

from probeid_workers.trial_driver import probes_for
from tests.support.simulator import bank


def test_a_tools_first_call_on_each_start_gets_the_longest_learned_timeout():
    recording = bank(2, tools=("quick", "loaded first"))
    for tool, timeout in (("quick", 5), ("loaded first", 40)):
        recording.profiles[tool] = replace(recording.profiles[tool], timeout=timeout)
    quick = next(entry for entry in recording.entries if entry.tools == ("quick",))
    assert [probe.timeout for probe, _ in probes_for(recording, [quick] * 4, second_start=2)] == [
        40,
        5,
        40,
        5,
    ]
