import threading
from collections import Counter
from random import Random
from string import ascii_lowercase
from types import SimpleNamespace

import pytest

from probeid import limits
from probeid.bank import fixture
from probeid.errors import CouldNotRunError, UsageError, error_for
from probeid.exploration.trace import Trace
from probeid.learning.recorded import RecordedEntry
from probeid.model.calls import Call, Observation
from probeid.model.launch import Launch, Target
from probeid_workers.admission.learning import NoiseLearner
from probeid_workers.admission.options import AdmissionOptions
from probeid_workers.admission.profiles.held_out import _passes
from probeid_workers.admission.record import record
from probeid_workers.admission.schedule import of_affordable_tools
from probeid_workers.admission.stages import NO_TIME, NOT_HARMLESS, OUT_OF_TIME
from tests.support.admitted import Admitted, refused
from tests.support.toy import toy

pytestmark = pytest.mark.xdist_group("record")

MIXED = """
import os
ticks = 0

@tool(annotations={"readOnlyHint": True})
def tick():
    global ticks
    ticks += 2 if CHANGE == "stride" and ticks else 1
    return f"Tick number {ticks}"

@tool(annotations={"readOnlyHint": True})
def shout(text: str):
    return text.upper()

@tool
def save(text: str):
    with open("note.txt", "a") as file:
        file.write(text + ".")
    return "Saved"

@tool
def broken(text: str):
    raise ValueError("no backend")
"""


def recorded(folder, source, sandbox=None, on_progress=lambda progress: None, stop=None, **options):
    archive = fixture.pack({})
    target = Target("toy", Launch(command=tuple(toy(folder, source))), fixture.digest(archive), sandbox)
    return record(target, archive, {}, AdmissionOptions(**{"probes": 8} | options), on_progress, stop)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    examples = [[Call("tick", {})] * 7]
    return Admitted(tmp_path_factory.mktemp("mixed"), MIXED, probes=8, examples=examples)


@pytest.mark.parametrize(("tool", "reset"), [("shout", "none"), ("save", "files"), ("tick", "restart")])
def test_each_tool_gets_the_cheapest_reset_that_is_enough(mixed, tool, reset):
    own = [e for e in mixed.entries(tool) if {(s.call.tool, s.label) for s in e.steps} == {(tool, "real")}]
    assert {entry.reset for entry in own} == {reset}


def test_a_counter_is_compared_exactly_and_not_masked(mixed):
    assert not any(step.masks for entry in mixed.entries("tick") for step in entry.steps)
    assert mixed.verify().verdict == "accepted"
    assert list(refused(mixed.verify("stride"))) == ["tick"]


def test_an_example_of_a_stateful_tool_is_recorded_from_a_fresh_start(mixed):
    (example,) = [entry for entry in mixed.recording.entries if entry.example]
    texts = [step.expected.output["content"][0]["text"] for step in example.steps]
    assert texts == [f"Tick number {n}" for n in range(1, 8)]


def test_every_tool_is_measured_on_held_out_replays(mixed):
    for profile in mixed.recording.profiles.values():
        assert profile.replays >= limits.FEWEST_HELD_OUT_REPLAYS
        assert profile.mismatches == 0
        assert profile.timeout >= limits.LEAST_TIMEOUT_SECONDS
    assert mixed.recording.profiles["shout"].replays >= limits.HELD_OUT_REPLAYS
    assert [tool for tool, profile in mixed.recording.profiles.items() if profile.weak] == ["broken"]


def test_a_flaky_tool_has_its_rate_measured_and_is_not_refused(tmp_path):
    source = """
    import random

    @tool
    def shout(text: str):
        if random.random() < 0.15:
            raise TimeoutError("busy")
        return text.upper()
    """
    flaky = Admitted(tmp_path, source, probes=128)
    profile = flaky.recording.profiles["shout"]
    assert 0 < profile.mismatches < profile.replays / 2
    assert flaky.verify(delta=1e-6).verdict != "refused"


def test_without_isolation_only_read_only_tools_are_called(tmp_path):
    called = tmp_path / "called"
    source = f"""
    @tool(annotations={{"readOnlyHint": True}})
    def shout(text: str):
        return text.upper()

    @tool
    def erase():
        open({str(called)!r}, "w").close()
    """
    recording = recorded(tmp_path, source, sandbox="none")
    assert recording.profiles["erase"].skipped == NOT_HARMLESS
    assert {tool for entry in recording.entries for tool in entry.tools} == {"shout"}
    assert not called.exists()


def test_a_tool_that_hangs_is_skipped_and_the_others_are_recorded(tmp_path):
    source = """
    import time

    @tool
    def hang():
        time.sleep(600)

    @tool
    def shout(text: str):
        return text.upper()
    """
    recording = recorded(tmp_path, source, timeout=1)
    assert recording.profiles["hang"].skipped
    assert recording.profiles["shout"].replays


SLOW = """
import time

@tool
def shout(text: str):
    time.sleep(0.25)
    return text.upper()
"""


def test_noise_is_still_measured_when_time_runs_out(tmp_path):
    recording = recorded(tmp_path, SLOW, budget=20, probes=256)
    assert recording.profiles["shout"].replays >= limits.FEWEST_HELD_OUT_REPLAYS
    assert OUT_OF_TIME in recording.notes


def test_a_budget_too_small_to_measure_noise_is_an_error_and_is_not_passed(tmp_path):
    with pytest.raises(UsageError, match="seconds are too few") as caught:
        recorded(tmp_path, SLOW, budget=0.5)
    assert caught.value.cause == "out of time" and error_for("out of time") is caught.type


DATED = """
import time

@tool
def today(text: str):
    return text + time.strftime(" in %B %Y")

@tool
def shout(text: str):
    return text.upper()
"""


def test_a_tool_with_no_time_for_its_seasons_is_skipped_and_the_others_are_kept(tmp_path, monkeypatch):
    learn = NoiseLearner.learn
    monkeypatch.setattr(NoiseLearner, "learn", lambda self, records, end, _: learn(self, records, end, 0.0))
    recording = recorded(tmp_path, DATED, probes=4)
    assert {tool: one.skipped for tool, one in recording.profiles.items()} == {"today": NO_TIME, "shout": ""}
    assert OUT_OF_TIME in recording.notes


def test_replays_that_are_cut_off_have_measured_the_first_tools():
    traces = {
        tool: Trace((Call(tool, {}),), (Observation("ok"),), ("real",), (tool,), 0.0)
        for tool in ascii_lowercase
    }
    banks = {tool: [RecordedEntry(trace) for _ in range(12)] for tool, trace in traces.items()}
    [one] = _passes(SimpleNamespace(clock_moves=False, lanes_for=lambda _: 1), banks, Random(0))
    made = Counter(run.record.trace.tools[0] for run in one.runs[: one.required // 3])
    assert one.required == 26 * limits.FEWEST_HELD_OUT_REPLAYS
    assert {tool for tool in made if made[tool] >= limits.FEWEST_HELD_OUT_REPLAYS} == set("abcdefgh")


def test_time_that_is_too_short_for_every_tool_goes_to_those_with_real_answers():
    def entries(tool, label, seconds):
        trace = Trace((Call(tool, {}),), (Observation("ok"),), (label,), (tool,), seconds=seconds)
        return [RecordedEntry(trace) for _ in range(4)]

    records = (
        entries("failing", "error", 0.01) + entries("slow", "real", 0.1) + entries("quick", "real", 0.01)
    )
    kept = [{one.trace.tools[0] for one in of_affordable_tools(records, seconds)} for seconds in (0, 5.2, 60)]
    assert kept == [{"quick"}, {"quick", "slow"}, {"quick", "slow", "failing"}]


def test_a_bank_that_ends_by_progress_is_not_marked(mixed):
    assert OUT_OF_TIME not in mixed.recording.notes


def test_an_unknown_tool_is_named(tmp_path):
    with pytest.raises(UsageError, match="no tool 'whisper'"):
        recorded(tmp_path, f"CHANGE = None\n{MIXED}", tools=("whisper",))


def test_it_ends_when_told_to_stop(tmp_path):
    stop = threading.Event()
    threading.Timer(0.5, stop.set).start()
    with pytest.raises(CouldNotRunError):
        recorded(tmp_path, "import time\ntool(lambda: time.sleep(600), name='hang')", stop=stop, timeout=500)
