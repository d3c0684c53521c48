import math

import pytest

from probeid.bank import fixture
from probeid.exploration.trace import Trace
from probeid.learning.recorded import RecordedEntry, Replay
from probeid.model.calls import Call, Observation
from probeid.model.launch import Launch, Target
from probeid_workers.admission.carried_state import tools_with_carried_state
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
def from_memory(key: str):
    return f"item {KEYS.index(key)}"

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
    if len(CALLS) < 6:
        raise OSError("try again")
    return key.upper()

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


def entry(*tools, recorded=WORKED, replayed=None):
    calls, setup = tuple(Call(tool, {"key": "jam"}) for tool in tools), (WORKED,) * (len(tools) - 1)
    trace = Trace(calls, (*setup, recorded), ("real",) * len(tools), tools[-1:], 0.0)
    return RecordedEntry(trace, replays=[Replay((*setup, replayed or recorded))])


@pytest.mark.parametrize(
    ("tool", "has_state"),
    [("from_memory", True), ("search", True), ("from_file", False), ("stateless", False), ("unlucky", False)],
)
def test_an_episode_shows_state_only_if_its_setup_is_needed_and_outlives_the_files(pool, tool, has_state):
    assert tools_with_carried_state(pool, [entry("put", tool)], math.inf) == ({tool} if has_state else set())


@pytest.mark.parametrize(
    "records",
    [
        [entry("from_memory", replayed=FAILED)],
        [entry("from_memory", recorded=FAILED, replayed=WORKED)],
        [entry("from_memory"), *[entry("from_memory", recorded=FAILED)] * 7],
    ],
    ids=["when recorded", "when replayed", "as the only one of its tool"],
)
def test_a_single_call_shows_state_if_it_has_worked_only_on_a_used_process(pool, records):
    assert tools_with_carried_state(pool, records, math.inf) == {"from_memory"}


def test_a_tool_that_mostly_works_alone_is_spared_restarts(pool):
    records = [entry("put", "from_memory"), *[entry("from_memory")] * 2]
    assert tools_with_carried_state(pool, records, math.inf) == set()


def test_a_call_without_an_answer_is_no_evidence_and_hides_no_other_tool(pool):
    records = [entry("put", "stalls"), entry("put", "from_memory")]
    assert tools_with_carried_state(pool, records, math.inf) == {"from_memory"}


def test_nothing_is_found_after_the_deadline(pool):
    assert tools_with_carried_state(pool, [entry("put", "from_memory")], 0.0) == set()
