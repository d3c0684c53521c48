"""A real Redis and real workers, on loopback."""

import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

START_SECONDS = 90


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
            deadline = time.monotonic() + START_SECONDS
            while ready not in self.log:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} never printed {ready!r}:\n{self.log}")
                time.sleep(0.05)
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
