"""Starts either version in a new sandbox, plain or watched, and runs a list of inputs on it."""

import copy
import dataclasses
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple, Self

from msgspec.structs import replace

from probeid import limits
from probeid.code.coverage.source import Branch
from probeid.compare.outcome import label
from probeid.errors import CouldNotRunError, StartError
from probeid.model.calls import NO_ANSWER, Call, Observation, Reset
from probeid.model.comparison import USUAL, Surroundings, Version
from probeid.model.launch import Target
from probeid.model.listing import Listing
from probeid.model.values import JsonObject
from probeid.updates.reach import ReachIndex
from probeid.updates.replies import edited
from probeid.updates.runs import Input, Run
from probeid.upstream.serving import Responder
from probeid_sandbox import obstacle_to
from probeid_sandbox.interface import Variation
from probeid_workers.admission.code_watch import CodeWatch, WatchedServer
from probeid_workers.comparison.code import ChangedServer
from probeid_workers.cores import cores
from probeid_workers.hosts.interface import Controls
from probeid_workers.install import prepare
from probeid_workers.server import ObservedServer

_TIMER_SECONDS = 0.3  # For a waiting thread to notice that the clock has moved.
_MOST_TIMEOUTS = 2  # In one run. Each costs seconds, and says what the first did.


class Side(NamedTuple):
    """A version, and whether the coverage hook is loaded into it."""

    version: Version
    is_watched: bool = False


OLD, NEW = Side("old"), Side("new")


@dataclass(frozen=True)
class Plan:
    """Inputs for one process, in order."""

    inputs: Sequence[Input]
    surroundings: Surroundings = USUAL
    wait_before: int = 0  # The input before which the surroundings' wait comes.

    def until(self, end: int) -> "Plan":
        return dataclasses.replace(self, inputs=self.inputs[:end])


class LoggingServer(WatchedServer):
    """Keeps what each call ran, and the calls that ended in no answer, which exploration would drop."""

    def __init__(
        self, target: Target, fixture: bytes, secrets: Mapping[str, str], controls: Controls, watch: CodeWatch
    ) -> None:
        super().__init__(target, fixture, secrets, controls, watch)
        self.watch = watch
        self.log: list[tuple[Call, frozenset[Branch], bool]] = []  # Since the files were last restored.
        self.unanswered: list[Input] = []
        self._last: frozenset[Branch] = frozenset()  # Of the latest call, until they are taken.

    def reset(self, level: Reset) -> None:
        self.log = []
        super().reset(level)

    def call(self, tool: str, arguments: JsonObject, timeout: float) -> Observation:
        seen = super().call(tool, arguments, timeout)
        self._last = super().take_branches()
        self.log.append((Call(tool, arguments), self._last, label(seen) == "real"))
        if seen.status in NO_ANSWER:
            self.unanswered.append(tuple(call for call, *_ in self.log))
        return seen

    def take_branches(self) -> frozenset[Branch]:
        taken, self._last = self._last | super().take_branches(), frozenset()
        return taken


class Versions:
    """The two versions of one server."""

    def __init__(
        self,
        targets: Mapping[Version, Target],
        fixture: bytes,
        secrets: Mapping[Version, Mapping[str, str]],
        code: ChangedServer,
        timeout: float | None,
        stop: threading.Event,
    ) -> None:
        self.targets = dict(targets)
        self.fixture, self.secrets, self.stop = fixture, secrets, stop
        self.watches = dict(code.watches)
        self.indexes = {
            version: ReachIndex([one for one in code.changes if one.shown.version == version])
            for version in targets
        }
        # A short run mostly waits, for side effects that come late.
        self.threads = ThreadPoolExecutor(min(2 * cores(), limits.ADMISSION_SERVERS))
        self._timeout = timeout or limits.CALL_SECONDS
        self._opened: set[ObservedServer] = set()
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed = True
        for server in list(self._opened):
            server.close()
        self.threads.shutdown(wait=False, cancel_futures=True)

    @property
    def are_isolated(self) -> bool:
        return all(target.isolated for target in self.targets.values())

    @property
    def can_vary(self) -> bool:
        """Whether both run under bubblewrap, and with no network."""
        return obstacle_to("bwrap") is None and all(
            target.isolated and target.sandbox in (None, "bwrap") and not prepare(target).image
            for target in self.targets.values()
        )

    def list_tools(self, version: Version, responder: Responder | None) -> Listing:
        """Raises if that version does not start. Later sandboxes then meet the same install."""
        with self.open(Side(version), responder=responder) as server:
            try:
                listing, _ = server.start()
            except StartError as error:
                raise StartError(f"The {version} version of {error}", error.detail) from None
        target = server.target
        if client := target.watch.client:  # Else every run would wait for a tool that this version lacks.
            target = target.as_client(client.awaiting_only(listing.tools))
        self.targets[version] = replace(target, packages=listing.packages, generation=listing.generation)
        return listing

    @contextmanager
    def open(
        self, side: Side, varied: Surroundings = USUAL, responder: Responder | None = None
    ) -> Iterator[ObservedServer]:
        target = self.targets[side.version]
        target = replace(target, upstream=edited(target.upstream, varied))
        variation = Variation(
            varied.variables, varied.host, varied.user, varied.files, bool(varied.waited_seconds)
        )
        controls = Controls(bool(varied.date or varied.waited_seconds), responder, variation=variation)
        settings = target, self.fixture, self.secrets[side.version], controls
        if side.is_watched:
            watch = copy.copy(self.watches[side.version])
            watch.at_start, watch.line_parts = set(), self.indexes[side.version].line_parts
            server: ObservedServer = LoggingServer(*settings, watch)
        else:
            server = ObservedServer(*settings)
        self._opened.add(server)
        try:
            self.check_stop()
            yield server
        finally:
            server.close()
            self._opened.discard(server)

    def check_stop(self) -> None:
        if self._is_closed or self.stop.is_set():
            raise CouldNotRunError(f"{self.targets['new'].name} was stopped before the check had finished")

    def run(self, sides: Sequence[Side], plan: Plan, seconds: float = math.inf) -> list[Run]:
        """A new process for each side. It takes no further input once it has served for so long."""
        return list(self.threads.map(lambda side: self._run(side, plan, seconds), sides))

    @contextmanager
    def kept_running(self, varied: Surroundings) -> Iterator[Callable[[Sequence[Input]], list[Run]]]:
        """One process of the old version and one of the new, for inputs that depend on earlier answers."""

        def send(server: ObservedServer, start: Run, inputs: Sequence[Input]) -> Run:
            run = dataclasses.replace(start, answers=[])
            self._send(server, run, inputs if run.moments else (), math.inf)
            run.ended = run.began + time.monotonic() - began
            return run

        began = time.monotonic()
        with self.open(OLD, varied) as old, self.open(NEW, varied) as new:
            starts = list(self.threads.map(self._start, (old, new), repeat(varied)))
            yield lambda inputs: list(self.threads.map(send, (old, new), starts, repeat(inputs)))

    def _start(self, server: ObservedServer, varied: Surroundings) -> Run:
        run = Run(varied.date.timestamp() if varied.date else time.time())
        if not (varied.date or varied.waited_seconds) or server.move_clock(run.began - time.time()):
            with suppress(StartError):
                run.moments.append(("start", *server.start()))
        for _ in range(varied.earlier_starts if run.moments else 0):
            run.moments.append(("second start", *server.start_again()))
        return run

    def _run(self, side: Side, plan: Plan, seconds: float) -> Run:
        varied = plan.surroundings
        with self.open(side, varied) as server:
            ahead = varied.date.timestamp() - time.time() if varied.date else 0.0
            run = self._start(server, varied)
            if not run.moments:
                return run
            deadline = time.monotonic() + seconds
            self._send(server, run, plan.inputs[: plan.wait_before], deadline)
            if varied.waited_seconds:
                server.move_clock(ahead := ahead + varied.waited_seconds)
                self._rest(server, run)  # The request wakes an event loop, whose timers then run.
                time.sleep(_TIMER_SECONDS)
                self._rest(server, run)
            if len(run.answers) == min(plan.wait_before, len(plan.inputs)):
                self._send(server, run, plan.inputs[plan.wait_before :], deadline)
            self._rest(server, run)
            run.ended = time.time() + ahead
            return run

    def _send(self, server: ObservedServer, run: Run, inputs: Sequence[Input], deadline: float) -> None:
        timeouts = 0
        for calls in inputs:
            self.check_stop()
            run.answers.append(server.run(calls, "files", self._timeout))
            if isinstance(server, LoggingServer):
                server.take_branches()
                run.branches.append(tuple(step[1:] for step in server.log))
            timeouts += run.answers[-1][-1].status == "timeout"
            if timeouts >= _MOST_TIMEOUTS or time.monotonic() > deadline:
                return

    def _rest(self, server: ObservedServer, run: Run) -> None:
        run.moments.append(("after use", *server.relist()))
        if isinstance(server, LoggingServer):
            run.outside_calls |= server.take_branches() | server.watch.at_start
