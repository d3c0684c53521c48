"""Real processes are killed in the middle of a run, and its verdicts must be those of a quiet one."""

import os
import signal
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from itertools import islice

import pytest
import redis

from probeid import limits
from probeid.model.launch import Launch
from probeid_orchestrator.engine.check import CheckOptions, Subject
from probeid_orchestrator.engine.executors import open_executor
from probeid_orchestrator.engine.executors.celery import CeleryExecutor
from probeid_orchestrator.engine.executors.fleet_link import FleetLink
from probeid_orchestrator.engine.executors.interface import SPARING, RecordingRequest
from probeid_orchestrator.engine.executors.local import LocalExecutor
from probeid_orchestrator.events import Advanced
from probeid_orchestrator.operations.admit import Admission, admit
from probeid_orchestrator.operations.audit import audit
from probeid_orchestrator.store import Home, Store
from probeid_workers.admission.options import AdmissionOptions
from probeid_workers.messages import Answered, Listed
from tests.support import fleet
from tests.support.toy import toy

pytestmark = pytest.mark.xdist_group("fleet-faults")

SERVER = """
import time

@tool
def double(n: int):
    time.sleep(0.02)
    return f"{{n * {factor}}} in all"

@tool
def greet(name: str):
    return f"Hello, {{name}}"

if "--slow" in sys.argv:
    @tool
    def wait(seconds: float):
        time.sleep(seconds)
        return "awake"
"""
QUIET = {
    "honest": ("accepted", {"double": "accepted", "greet": "accepted"}),
    "changed": ("refused", {"double": "refused", "greet": "accepted"}),
}


class Scene:
    """Two admitted servers, of which one has since changed."""

    def __init__(self, folder):
        self.code = folder / "code"
        self.store = Store(folder / "store", Home(folder / "home"))
        self.subjects = [
            Subject(name, Launch(tuple(toy(self.code, SERVER.format(factor=2), name)))) for name in QUIET
        ]
        with open_executor() as executor:
            honest = admit(
                self.subjects[0], Admission(options=AdmissionOptions(probes=24)), self.store, executor
            )
        self.store.save("changed", self.subjects[1].launch, honest.bank.recording, honest.bank.fixture)
        toy(self.code, SERVER.format(factor=3), "changed")

    def worker(self, url):
        return fleet.worker(url, "--admit", "--concurrency", 1, "--allow-mount", self.code)

    def slow_batch(self, *seconds):
        command = [*self.subjects[0].launch.command, "--slow"]
        return fleet.batch_of(command, [("wait", {"seconds": each}) for each in seconds])

    def verdicts(self, url, fault=lambda: None, **settings):
        """`fault` strikes once, while the honest server is being probed."""
        struck = []

        def listener(event):
            if isinstance(event, Advanced) and event.done >= 3 and not struck:
                struck.append(event.server)
                fault()

        with closing(CeleryExecutor(url, **settings)) as executor:
            report = audit(self.subjects, self.store, CheckOptions(), executor, listener)
        assert struck == ["honest"]
        assert report.servers[0].depth >= CheckOptions().depth
        assert [tool.mismatches for tool in report.servers[0].tools] == [0, 0]
        self.leaves_no_server()
        return {
            one.name: (one.verdict, {tool.name: tool.verdict for tool in one.tools}) for one in report.servers
        }

    def leaves_no_server(self):
        fleet.eventually(lambda: not fleet.processes_naming(f"{self.code}/"), "the servers to end")


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return Scene(tmp_path_factory.mktemp("scene"))


@pytest.fixture(scope="module")
def shared(scene, tmp_path_factory):
    with fleet.redis_server(tmp_path_factory.mktemp("redis")) as url, scene.worker(url) as worker:
        yield url, worker


def kill_child(worker):
    (child,) = fleet.children(worker.pid)
    os.kill(child, signal.SIGKILL)


def test_a_quiet_run(scene, shared):
    assert scene.verdicts(shared[0]) == QUIET


def test_a_killed_child_changes_no_verdict(scene, shared):
    url, worker = shared
    assert scene.verdicts(url, lambda: kill_child(worker), lease_seconds=3) == QUIET


def test_every_task_delivered_twice_changes_no_verdict(scene, shared, monkeypatch):
    enqueue = FleetLink.enqueue
    monkeypatch.setattr(FleetLink, "enqueue", lambda link, job: enqueue(link, job) and enqueue(link, job))
    assert scene.verdicts(shared[0]) == QUIET
    with closing(CeleryExecutor(shared[0])) as executor:
        assert fleet.run_to_end(executor, *scene.slow_batch(0, 0, 0))[0] == ["awake"] * 3


def test_a_task_lost_on_its_way_is_sent_again(scene, shared, monkeypatch):
    enqueue, lost = FleetLink.enqueue, []
    monkeypatch.setattr(
        FleetLink, "enqueue", lambda link, job: enqueue(link, job) if lost else lost.append(job) or 1
    )
    with closing(CeleryExecutor(shared[0])) as executor:
        assert fleet.run_to_end(executor, *scene.slow_batch(0))[0] == ["awake"]


def test_a_call_that_outlasts_its_lease_runs_once(scene, shared, monkeypatch):
    monkeypatch.setattr(limits, "JOB_ATTEMPTS", 1)
    with closing(CeleryExecutor(shared[0], lease_seconds=3)) as executor:
        answers, finished = fleet.run_to_end(executor, *scene.slow_batch(4))
    assert (answers, finished.cause) == (["awake"], None)


def test_answers_that_gather_for_long_are_each_read_once(scene, shared, monkeypatch):
    read, reports = FleetLink.read, []
    monkeypatch.setattr(FleetLink, "read", lambda *given: reports.append(read(*given)) or reports[-1])
    calls = [("greet", {"name": str(number)}) for number in range(600)]
    with closing(CeleryExecutor(shared[0], polling=SPARING)) as executor:
        answers, _ = fleet.run_to_end(executor, *fleet.batch_of(scene.subjects[0].launch.command, calls))
    assert answers == [f"Hello, {number}" for number in range(600)]
    assert sum(map(len, reports)) == 600 + 2  # With the listing and the end.


def test_a_cancelled_batch_stops(scene, shared):
    batch, archive = scene.slow_batch(*[0.1] * 500)
    with closing(CeleryExecutor(shared[0])) as executor:
        answers, finished = fleet.run_to_end(executor, batch, archive, lambda _: executor.cancel(batch.id))
    assert len(answers) < 100 and finished.cause is None


def test_a_task_that_always_kills_its_worker_ends_in_an_error(scene, shared, monkeypatch):
    url, worker = shared
    monkeypatch.setattr(limits, "JOB_ATTEMPTS", 2)
    take = CeleryExecutor._take

    def kill_on_every_start(executor, job, data):
        if isinstance(job.read(data), Listed):
            kill_child(worker)
        take(executor, job, data)

    with closing(CeleryExecutor(url, lease_seconds=2)) as executor:
        with monkeypatch.context() as patch:
            patch.setattr(CeleryExecutor, "_take", kill_on_every_start)
            answers, finished = fleet.run_to_end(executor, *scene.slow_batch(30))
        assert (answers, finished.cause) == ([], "could not run")
        assert finished.message == "Gave up on toy after 2 attempts: its worker was lost."
        assert fleet.run_to_end(executor, *scene.slow_batch(0))[0] == ["awake"]
    scene.leaves_no_server()


def test_an_admission_outlives_a_killed_child(scene, shared):
    url, worker = shared
    batch, archive = fleet.batch_of(scene.subjects[0].launch.command, [])
    killed = []
    with closing(CeleryExecutor(url, lease_seconds=3)) as executor:
        recording = executor.record(
            RecordingRequest(batch.target, archive, {}, AdmissionOptions(probes=4)),
            lambda _: killed or killed.append(kill_child(worker)),
        )
    drawn = Counter(entry.tools for entry in recording.entries if not entry.client)
    assert killed and drawn == {("double",): 4, ("greet",): 4}


@pytest.mark.parametrize("on_workers", [False, True])
def test_admissions_are_taken_up_only_as_there_is_room(shared, on_workers):
    batch, archive = fleet.batch_of(["false"], [])
    waiting = iter([RecordingRequest(batch.target, archive, {}, AdmissionOptions())] * 100)
    with closing(CeleryExecutor(shared[0]) if on_workers else LocalExecutor(1)) as executor:
        results = list(islice(executor.record_many(waiting), 2))
    assert [error.cause for _, error in results] == ["failed to start"] * 2
    assert len(list(waiting)) == 98


def test_every_key_expires(scene, shared):
    url, _ = shared
    client, kinds, lasting = redis.Redis.from_url(url), set(), set()

    def look(message):
        for key in client.scan_iter():
            kinds.add(key.split(b":")[1].decode())
            if client.ttl(key) == -1:
                lasting.add(key)

    with closing(CeleryExecutor(url)) as executor:
        executor.submit(*scene.slow_batch(0.2, 0.2, 0.2), {})
        fleet.run_to_end(executor, *scene.slow_batch(0), look)
    assert kinds >= {"job", "lease", "reports", "fixture", "worker", "celery"}
    assert not lasting


def test_a_killed_worker_is_replaced_within_thirty_seconds(scene, tmp_path, monkeypatch):
    killed_at, resumed_at = [], []
    take = CeleryExecutor._take

    def note_the_retry(executor, job, data):
        if job.attempts > 1:
            resumed_at.append(time.monotonic())
        take(executor, job, data)

    monkeypatch.setattr(CeleryExecutor, "_take", note_the_retry)
    with fleet.redis_server(tmp_path) as url, scene.worker(url) as first, ExitStack() as later:

        def fault():
            pool = fleet.children(first.pid)
            first.process.kill()
            killed_at.append(time.monotonic())
            later.enter_context(scene.worker(url))
            fleet.eventually(lambda: not set(pool) & set(fleet.processes_naming(url)), "its pool to end")

        assert scene.verdicts(url, fault) == QUIET
    assert resumed_at[0] - killed_at[0] < 30
    assert not fleet.processes_naming(url)


def test_a_worker_that_is_shut_down_hands_its_batch_back(scene, tmp_path):
    with fleet.redis_server(tmp_path) as url, scene.worker(url) as first, ExitStack() as later:

        def fault():
            # As a service manager does it: the servers may die before the worker knows why.
            for pid in (*fleet.processes_naming(f"{scene.code}/"), *fleet.children(first.pid), first.pid):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGTERM)
            later.enter_context(scene.worker(url))

        assert scene.verdicts(url, fault, lease_seconds=600) == QUIET
        assert first.process.wait(60) == 0


def test_a_redis_that_restarts_empty_changes_no_verdict(scene, tmp_path):
    port = fleet.free_port()
    url = f"redis://127.0.0.1:{port}"
    with ExitStack() as stack:
        first = stack.enter_context(fleet.start_redis(tmp_path, port))

        def fault():
            first.process.kill()
            first.process.wait()
            stack.enter_context(fleet.start_redis(tmp_path, port))

        with scene.worker(url):
            assert scene.verdicts(url, fault) == QUIET


@pytest.mark.parametrize(
    ("lost", "said"), [("broker", "Cannot use the broker"), ("worker", "No worker is listening")]
)
def test_a_fleet_that_stays_away_ends_the_run(scene, tmp_path, lost, said):
    port = fleet.free_port()
    url = f"redis://127.0.0.1:{port}"
    with fleet.start_redis(tmp_path, port) as broker, scene.worker(url) as worker:
        gone = {"broker": broker, "worker": worker}[lost]

        def fault(message):
            if isinstance(message, Answered):
                gone.process.terminate()

        with closing(CeleryExecutor(url, outage_seconds=1)) as executor:
            answers, finished = fleet.run_to_end(executor, *scene.slow_batch(*[0.1] * 500), fault)
        assert set(answers) == {"awake"}
        assert finished.cause == "could not run" and said in finished.message
    scene.leaves_no_server()
