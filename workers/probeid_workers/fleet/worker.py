"""The worker process: Celery's prefork pool, its two tasks, and its shutdown."""

import mmap
import os
import secrets
import signal
import socket
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import redis
from celery import bootsteps, signals
from celery.exceptions import SecurityWarning
from celery.worker.control import Panel

from probeid.errors import CouldNotRunError
from probeid_sandbox.backends.choice import best_backend
from probeid_sandbox.interface import SandboxError
from probeid_workers.fleet import presence, wire
from probeid_workers.fleet.app import make_app
from probeid_workers.fleet.broker import Broker
from probeid_workers.fleet.jobs import JobRunner
from probeid_workers.fleet.lease import Lease
from probeid_workers.fleet.policy import WorkerPolicy

_ANNOUNCE_SECONDS = 2.0
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)

# Enough for Flower to watch. The rest would let a message add a queue, grow the pool or stop the worker.
_REMOTE_COMMANDS = frozenset(
    {"ping", "stats", "conf", "registered", "active_queues", "enable_events", "heartbeat"}
    | {"active", "reserved", "scheduled", "revoked"}
)


def serve(broker: Broker, policy: WorkerPolicy, concurrency: int, on_ready: Callable[[str], None]) -> int:
    """Works until told to stop, and returns the exit code. `on_ready` gets the worker's name."""
    broker.connect().close()
    try:
        best_backend()  # A worker without one would take its share of the jobs, and fail them all.
    except SandboxError as error:
        raise CouldNotRunError(str(error)) from None
    # Celery lets these override its settings, which would split the worker between two brokers.
    for variable in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[variable]
    warnings.simplefilter("ignore", SecurityWarning)  # About root: sandboxes drop its privileges.
    for command in Panel.data.keys() - _REMOTE_COMMANDS:
        del Panel.data[command]

    queues = (wire.BATCHES, wire.ADMISSIONS) if policy.admit else (wire.BATCHES,)
    name = f"probeid-{os.getpid()}-{secrets.token_hex(2)}@{socket.gethostname()}"
    client = broker.client()  # Each forked process opens connections of its own.
    shutdown = _Shutdown()
    app = make_app(broker)
    for queue in (wire.BATCHES, wire.ADMISSIONS):
        app.task(name=queue, shared=False)(_task(queue, client, policy, shutdown))
    app.steps["consumer"].add(_announcer(client, presence.Presence(name, queues, concurrency)))

    def ready(**_: object) -> None:
        signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM))  # Celery would re-execute itself.
        on_ready(name)

    signals.worker_ready.connect(ready, weak=False)
    signals.worker_shutting_down.connect(lambda **_: shutdown.begin(), weak=False)
    worker = app.Worker(
        hostname=name,
        queues=queues,
        concurrency=concurrency,
        loglevel="WARNING",
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
    )
    worker.start()
    return int(worker.exitcode or 0)


class _Shutdown:
    """Tells a job at once that its process, or the whole worker, has been told to stop."""

    def __init__(self) -> None:
        self._whole_worker = mmap.mmap(-1, 1)  # Shared with every forked process.
        self._signal: int | None = None

    def begin(self) -> None:
        self._whole_worker[0] = 1

    def begun(self) -> bool:
        return self._signal is not None or self._whole_worker[0] == 1

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Holds back stop signals, so that the job can close its sandboxes and be handed back."""

        def note(number: int, _frame: object) -> None:
            self._signal = number

        handlers = {number: signal.signal(number, note) for number in _STOP_SIGNALS}
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
            received, self._signal = self._signal, None
            if received is not None:
                signal.raise_signal(received)


def _task(
    queue: str, client: redis.Redis, policy: WorkerPolicy, shutdown: _Shutdown
) -> Callable[..., object]:
    def run(ticket: str, **shown_by_flower: object) -> object:
        with shutdown.deferred():
            return JobRunner(client, Lease(client, str(ticket), shutdown.begun), policy, queue).run()

    return run


def _announcer(client: redis.Redis, worker: presence.Presence) -> type:
    def announce() -> None:
        with suppress(redis.RedisError):  # Celery reports a lost broker, and reconnects.
            presence.announce(client, worker)

    class Announcer(bootsteps.StartStopStep):  # type: ignore[misc]
        """Runs on the consumer's own loop, so that a worker is listed only while it takes tasks."""

        requires = ("celery.worker.consumer.tasks:Tasks", "celery.worker.consumer.control:Control")
        timer: Any = None

        def start(self, consumer: Any) -> None:
            announce()
            self.timer = consumer.timer.call_repeatedly(_ANNOUNCE_SECONDS, announce)

        def stop(self, consumer: Any) -> None:
            if self.timer is not None:
                self.timer.cancel()
                self.timer = None
                with suppress(redis.RedisError):
                    presence.withdraw(client, worker)

        shutdown = stop

    return Announcer
