"""A real Redis and real workers, on loopback."""

import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from probeid.bank import fixture
from probeid.model.calls import Call
from probeid.model.launch import Launch, Target
from probeid_workers.messages import Answered, Batch, Finished, Probe
from tests.support.processes import eventually
from tests.support.processes import processes_naming as processes_naming


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Process:
    """A background process that has printed `ready`."""

    def __init__(self, command, ready, **settings):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            **settings,
        )
        self.pid = self.process.pid
        try:
            eventually(lambda: ready in self.log or self.process.poll() is not None, ready)
            assert self.process.poll() is None, self.log
        except BaseException:
            self.stop()
            raise

    @property
    def log(self):
        return Path(self._log.name).read_text(errors="replace")

    def stop(self):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.process.kill()
        return self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        print(self.log[-4000:], file=sys.stderr)  # pytest shows it if the test fails.
        self._log.close()


def start_redis(folder, port, *options):
    """Keeps nothing on disk, so a restart forgets everything."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder, *options]
    return Process(command, "Ready to accept connections")


@contextmanager
def redis_server(folder, *options):
    """Yields the URL of a new Redis."""
    port = free_port()
    with start_redis(folder, port, *options):
        yield f"redis://127.0.0.1:{port}/0"


def worker(url, *arguments, prefix=(), **settings):
    """`probeid worker`, as a context manager. Give it `--admit` and `--allow-mount FOLDER` as needed."""
    command = [*prefix, sys.executable, "-m", "probeid_orchestrator", "worker", "--broker", url, *arguments]
    return Process(command, "is ready", **settings)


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
