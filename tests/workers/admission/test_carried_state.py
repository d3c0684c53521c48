import math
import time
from random import Random

import pytest

from probeid.bank import fixture
from probeid.exploration.trace import Trace
from probeid.learning.masks.present import Present
from probeid.learning.recorded import LearningContext, RecordedEntry, Replay
from probeid.model.calls import Call, Observation
from probeid.model.launch import Launch, Target
from probeid_workers.admission.carried_state import tools_with_carried_state
from probeid_workers.admission.learning import NoiseLearner
from probeid_workers.admission.options import AdmissionOptions
from probeid_workers.admission.pool import ServerPool
from tests.support.toy import toy

pytestmark = pytest.mark.xdist_group("carried state")

SOURCE = """
import pathlib, time
KEYS, CALLS = [], []

@tool
def put(key: str):
    KEYS.append(key)
    pathlib.Path(key).write_text("plum")
    return "stored"

@tool
def note(key: str):
    KEYS.append(key)
    return "stored"

@tool
def from_memory(key: str):
    return KEYS[KEYS.index(key)].upper()

@tool
def search(key: str):
    return [one for one in KEYS if one == key]

@tool
def from_file(key: str):
    return pathlib.Path(key).read_text()

@tool
def stateless(key: str):
    return key.upper()

@tool
def unlucky(key: str):
    CALLS.append(key)
    if len(CALLS) <= int(key):
        raise OSError("try again")
    return key.upper()

@tool
def down(key: str):
    raise OSError("unavailable")

@tool
def stalls(key: str):
    time.sleep(0 if KEYS else 60)
    return key.upper()
"""
WORKED, FAILED = Observation("ok", "plum"), Observation("error", "no such key")


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    archive, command = fixture.pack({}), toy(tmp_path_factory.mktemp("carried"), SOURCE)
    target = Target("toy", Launch(command=tuple(command)), fixture.digest(archive))
    with ServerPool(target, archive, {}, AdmissionOptions(timeout=5), lambda _: None, lambda _: None) as pool:
        pool.start()
        yield pool


def entry(*tools, recorded=WORKED, replayed=None, key="plum jam"):
    calls, setup = tuple(Call(tool, {"key": key}) for tool in tools), (WORKED,) * (len(tools) - 1)
    trace = Trace(calls, (*setup, recorded), ("real",) * len(tools), tools[-1:], 0.0)
    return RecordedEntry(trace, replays=[Replay((*setup, replayed or recorded))])


@pytest.mark.parametrize(
    ("tool", "has_state"),
    [("from_memory", True), ("search", True), ("from_file", False), ("stateless", False), ("down", False)],
)
@pytest.mark.parametrize("is_episode", [True, False])
def test_state_is_a_setup_that_is_needed_and_outlives_the_files(pool, tool, has_state, is_episode):
    records = [entry("put", tool)] if is_episode else [entry(tool, replayed=FAILED), entry("put")]
    assert tools_with_carried_state(pool, records, math.inf) == ({tool} if has_state else set())


@pytest.mark.parametrize(
    "records",
    [
        [entry("from_memory", recorded=FAILED, replayed=WORKED)],
        [entry("from_memory"), *[entry("from_memory", recorded=FAILED)] * 7],
    ],
    ids=["only when replayed", "as the only one of its tool"],
)
def test_a_single_call_that_worked_by_luck_is_tested(pool, records):
    others = [entry("put", key=f"other {number}") for number in range(20)]
    assert tools_with_carried_state(pool, [*records, *others, entry("put")], math.inf) == {"from_memory"}


@pytest.mark.parametrize("failures", range(1, 8))
def test_a_few_failures_in_a_row_are_no_state(pool, failures):
    assert tools_with_carried_state(pool, [entry("put", "unlucky", key=str(failures))], math.inf) == set()


def test_a_tool_that_mostly_works_alone_is_spared_restarts(pool):
    records = [entry("put", "from_memory"), *[entry("from_memory")] * 2]
    assert tools_with_carried_state(pool, records, math.inf) == set()


def test_tools_that_need_the_same_setup_are_all_found_but_not_one_that_gave_no_answer(pool):
    records = [entry("put", tool) for tool in ("stalls", "from_memory", "search")]
    assert tools_with_carried_state(pool, records, math.inf) == {"from_memory", "search"}


def test_nothing_is_found_after_the_deadline(pool):
    assert tools_with_carried_state(pool, [entry("put", "from_memory")], 0.0) == set()


def test_admission_finds_the_state_of_episodes_that_replay_alike_in_any_order(pool):
    episodes = [entry("note", "from_memory", key=f"key {number}") for number in range(4)]
    records = [one.with_answers(pool.servers[0].run(one.trace.calls, "files", 5), 0.0) for one in episodes]
    learner = NoiseLearner(pool, LearningContext(Present(time.time(), time.time())), Random(0))
    assert learner.find_state(records, math.inf, math.inf) == ({"from_memory"}, records)
    assert all(one.observations == record.trace.observations for record in records for one in record.replays)
