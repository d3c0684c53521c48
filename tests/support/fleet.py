"""What the tests of a fleet use: its processes, and batches to give them."""

from pathlib import Path
from uuid import uuid4

from benchmarks.support.fleet import Process as Process
from benchmarks.support.fleet import free_port as free_port
from benchmarks.support.fleet import redis_server as redis_server
from benchmarks.support.fleet import start_redis as start_redis
from benchmarks.support.fleet import worker as worker
from probeid.bank import fixture
from probeid.model.calls import Call
from probeid.model.launch import Launch, Target
from probeid_workers.messages import Answered, Batch, Finished, Probe
from tests.support.processes import eventually as eventually
from tests.support.processes import processes_naming as processes_naming


def children(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def batch_of(command, calls, *, name="toy", files=None, **launch):
    """A batch of single calls, each a tool's name and its arguments, and its fixture."""
    archive = fixture.pack({path: fixture.Member("file", data) for path, data in (files or {}).items()})
    target = Target(name, Launch(tuple(command), **launch), fixture.digest(archive))
    probes = tuple(Probe((Call(*call),), "none", 60.0) for call in calls)
    return Batch(uuid4().hex, target, probes), archive


def run_to_end(executor, batch, archive, on_message=lambda message: None):
    """The texts that the probes were answered with, and the batch's `Finished`."""
    executor.submit(batch, archive, {})
    answers = []
    while not isinstance(message := executor.receive(), Finished):
        if isinstance(message, Answered):
            (seen,) = message.observations
            answers.append(seen.output["content"][0]["text"] if seen.status == "ok" else seen.status)
        on_message(message)
    return answers, message
