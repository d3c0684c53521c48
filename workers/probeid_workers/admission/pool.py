"""The servers that an admission works with, one for each core, and the replays that they run."""

import dataclasses
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeVar

from msgspec.structs import replace

from probeid import limits
from probeid.code.coverage.source import UnmeasurableError
from probeid.compare.contacts import contacts_of
from probeid.errors import StartError
from probeid.exploration.trace import Trace
from probeid.learning.recorded import RecordedEntry, Replay
from probeid.model.calls import Observation
from probeid.model.launch import Client, Target
from probeid.model.listing import Listing
from probeid.upstream.serving import Responder
from probeid_workers.admission.code_watch import CodeWatch, WatchedServer
from probeid_workers.admission.options import AdmissionOptions, Progress
from probeid_workers.admission.strays import StrayContacts
from probeid_workers.cores import cores
from probeid_workers.hosts.interface import Controls, ThrottleObserver
from probeid_workers.server import ObservedServer

Server = TypeVar("Server", bound=ObservedServer)

_STOP_POLL_SECONDS = 0.2
_START_FACTOR, _START_MARGIN_SECONDS = 4, 3.0  # For a server that may ignore a request for discovery.


class ReplayRequest(NamedTuple):
    """An entry to run again, and the clock to run it under."""

    record: RecordedEntry
    clock: float = 0.0  # Seconds ahead.


class ReplayResult(NamedTuple):
    """A replay that was made, and what it cost."""

    record: RecordedEntry
    replay: Replay
    seconds: float  # The reset included.


@dataclass(frozen=True)
class Pass:
    """Runs for one fresh sandbox, in order."""

    runs: Sequence[ReplayRequest]
    required: int = 0  # So many are made even after the deadline.
    second_start: int | None = None  # From this run on, a new process on the same disk.


class ServerPool:
    """An admission's servers, with what they listed and did outside any call, and their call times."""

    def __init__(
        self,
        target: Target,
        fixture: bytes,
        secrets: Mapping[str, str],
        options: AdmissionOptions,
        on_progress: Callable[[Progress], None],
        new_responder: Callable[[bool], Responder | None],
        observer: ThrottleObserver | None = None,
    ) -> None:
        """`new_responder` is told whether its server will explore."""
        self.servers: list[ObservedServer] = []  # For exploring. Replays open their own.
        self.listings: list[Listing] = []
        self.first_listings: list[Listing] = []  # Those of them given on a wiped disk, before any call.
        self.idle: list[Observation] = []
        self.occasional: dict[str, set[str]] = defaultdict(set)  # By channel.
        self.strays = StrayContacts()
        self.slowest: dict[str, float] = {}  # Seconds for one call, by tool.
        self.start_seconds = 0.0  # Of the latest start but the first, which may have had to install.
        self.clock_moves = False
        self.watch: CodeWatch | None = None  # Set if those for exploring report what they run.
        self.unwatched = ""  # Why they do not.
        self.hard_deadline = math.inf  # No run is begun after it, not even one that a pass requires.
        self.can_restart = target.launch.url is None
        self.target = target
        self._opened: list[ObservedServer] = []
        self._timeout = options.timeout
        self._on_progress = on_progress
        self._fixture, self._secrets = fixture, secrets
        self._new_responder = new_responder
        self._observer = observer
        self._size = min(cores(), options.servers) if self.can_restart else 1
        self._threads = ThreadPoolExecutor(self._size)
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        self._threads.shutdown(wait=False, cancel_futures=True)

    @property
    def is_closed(self) -> bool:
        return self._closed.is_set()

    @property
    def is_over_budget(self) -> bool:
        return time.monotonic() > self.hard_deadline

    def lanes_for(self, seconds: float) -> int:
        """Another server is worth its start only if there is more work than that."""
        return min(self._size, 1 + int(seconds / max(self.start_seconds, 0.1)))

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            opened = list(self._opened)
        for server in opened:
            server.close()

    def close_on(self, stop: threading.Event) -> None:
        def watch() -> None:
            while not self._closed.is_set():
                if stop.wait(_STOP_POLL_SECONDS):
                    self.close()

        threading.Thread(target=watch, daemon=True).start()

    def start(self) -> Listing:
        """One server goes first, so that the others meet the same install."""
        first = self._add(explores=True)
        listing = self._keep(*first.start())
        later = self._late_listing(first) or listing
        # If it announces a change as it starts, any tool may have made the first listing by luck.
        late = later.tools.keys() - (() if first.has_announced else listing.tools)
        if late and (client := self.target.watch.client):
            first.target = self.target = self.target.as_client(client.also_awaiting(late))
            listing, effects = first.start()
            self.listings = [listing, later]
            self.keep_idle(effects)
        self.clock_moves = self.target.isolated and first.move_clock(0)
        self.target = replace(self.target, packages=listing.packages, generation=listing.generation)
        try:
            self._start_watched()
            first.close()
        except UnmeasurableError as error:
            self.unwatched = str(error)
            self.servers = [first, *(self._add(explores=True) for _ in range(self._size - 1))]
            list(self._threads.map(self._start, self.servers[1:]))
        return listing

    def _start_watched(self) -> None:
        watch = CodeWatch(self.target)
        servers = [self._add_watched(watch, explores=True) for _ in range(self._size)]
        try:
            list(self._threads.map(WatchedServer.start, servers))
            reason = "" if watch.at_start else "the server did not report running any of its own files"
        except StartError:
            reason = "the server does not start with the collector loaded"
        if reason:
            for server in servers:
                server.close()
            raise UnmeasurableError(reason)
        self.watch, self.servers = watch, [*servers]

    def replay(self, stage: str, passes: Sequence[Pass], deadline: float) -> list[list[ReplayResult]]:
        """The runs of each pass that were made in time."""
        done, total = 0, sum(len(one.runs) for one in passes)

        def advance() -> None:
            nonlocal done
            with self._lock:
                done += 1
                if done == 1 or done * 100 // total != (done - 1) * 100 // total:
                    self._on_progress(Progress(stage, done, total))

        def in_a_new_sandbox(one: Pass) -> list[ReplayResult]:
            # Wiping an old one would keep its inode numbers, which a verification will not meet.
            with self._add(explores=False) as server:
                made = self._replay(server, one, deadline, advance)
            with self._lock:
                self._opened.remove(server)
                for ran in made:
                    self._keep_occasional(ran.record.trace.observations, ran.replay.observations)
            return made

        if not self.can_restart:
            return [self._replay(self.servers[0], one, deadline, advance) for one in passes]
        return list(self._threads.map(in_a_new_sandbox, passes))

    def with_watch(self, work: Callable[[WatchedServer], None], lanes: int) -> None:
        """Gives `work` so many new servers at once. Nothing is kept of what they do."""

        def in_a_new_sandbox(_: int) -> None:
            assert self.watch is not None
            with self._add_watched(self.watch, explores=False) as server:
                server.start()
                work(server)

        list(self._threads.map(in_a_new_sandbox, range(lanes)))

    @contextmanager
    def as_client(self, client: Client) -> Iterator[tuple[ObservedServer, Listing]]:
        """A new server that has been started for another client."""
        patience = _START_FACTOR * self.start_seconds + _START_MARGIN_SECONDS
        seconds = patience if client.discovers and self.can_restart else None
        controls = dataclasses.replace(self._controls(explores=False), start_seconds=seconds)
        # It may never be given the late tools, so those get only a moment.
        target = self.target.as_client(replace(client, late_tools=()))
        with self._track(ObservedServer(target, self._fixture, self._secrets, controls)) as server:
            listing = self._keep(*server.start())
            if client.late_tools:
                listing = self._late_listing(server) or listing
            server.target = server.target.as_client(client.awaiting_only(listing.tools))
            yield server, listing

    def as_verified(self, target: Target) -> ObservedServer:
        """A new server with no more in its sandbox than a verification has."""
        controls = dataclasses.replace(self._controls(explores=False), movable_clock=False)
        return self._track(ObservedServer(target, self._fixture, self._secrets, controls))

    def gather_background(self, kept: Iterable[Trace]) -> None:
        """What the exploring servers did that no kept call caused, and have done since."""
        for effects in (self.strays.beside(kept), *(server.idle_effects() for server in self.servers)):
            self.keep_idle(effects)

    def keep_idle(self, effects: Observation) -> None:
        if effects != Observation("ok") and effects not in self.idle:
            self.idle.append(effects)

    def timeout_for(self, record: RecordedEntry) -> float:
        return self._timeout or max(limits.CALL_SECONDS, limits.TIMEOUT_FACTOR * record.trace.seconds)

    def _replay(
        self, server: ObservedServer, one: Pass, deadline: float, advance: Callable[[], None]
    ) -> list[ReplayResult]:
        made: list[ReplayResult] = []
        clock = 0.0
        for at, run in enumerate(one.runs):
            if self.is_over_budget or (at >= one.required and time.monotonic() > deadline):
                break
            if run.clock != clock:
                server.move_clock(clock := run.clock)
            began = time.monotonic()
            if at == 0:
                self._start(server)
            elif at == one.second_start:
                self._keep(*server.relist())
                server.reset("files")
                self._keep(*server.start_again())
            began = began if run.record.restart else time.monotonic()
            observations = self._run(server, run.record)
            replay = Replay(observations, moved=bool(clock))
            made.append(ReplayResult(run.record, replay, time.monotonic() - began))
            advance()
        return made

    def _run(self, server: ObservedServer, record: RecordedEntry) -> tuple[Observation, ...]:
        if record.restart:
            server.reset("restart")
        began = time.monotonic()
        observations = server.run(record.trace.calls, record.reset, self.timeout_for(record))
        if Replay(observations).answered:
            seconds = server.last_seconds if len(observations) == 1 else time.monotonic() - began
            with self._lock:
                self.slowest |= {tool: max(seconds, self.slowest.get(tool, 0.0)) for tool in record.called}
        return observations

    def _add(self, *, explores: bool) -> ObservedServer:
        return self._track(
            ObservedServer(self.target, self._fixture, self._secrets, self._controls(explores))
        )

    def _add_watched(self, watch: CodeWatch, *, explores: bool) -> WatchedServer:
        return self._track(
            WatchedServer(self.target, self._fixture, self._secrets, self._controls(explores), watch)
        )

    def _controls(self, explores: bool) -> Controls:
        # Real hosts would turn away a client whose clock is wrong.
        responder = self._new_responder(explores)
        return Controls(
            movable_clock=self.target.isolated, responder=responder, throttle_observer=self._observer
        )

    def _track(self, server: Server) -> Server:
        with self._lock:
            self._opened.append(server)
            if self._closed.is_set():
                server.close()
        return server

    def _start(self, server: ObservedServer) -> None:
        began = time.monotonic()
        listing = self._keep(*server.start())
        self.start_seconds = time.monotonic() - began
        if listing not in self.first_listings:
            self.first_listings.append(listing)

    def _late_listing(self, server: ObservedServer) -> Listing | None:
        """What it lists a moment after its start. None if it says that its tools never change."""
        return self._keep(*server.relist()) if server.await_late_tools() else None

    def _keep(self, listing: Listing, effects: Observation) -> Listing:
        with self._lock:
            if listing not in self.listings:
                self.listings.append(listing)
            self.keep_idle(effects)
        return listing

    def _keep_occasional(self, recorded: Sequence[Observation], again: Sequence[Observation]) -> None:
        """The contacts of a replay or of its recording, but not of both."""
        for one, other in zip(map(contacts_of, recorded), map(contacts_of, again), strict=False):
            for channel in one:
                self.occasional[channel] |= one[channel] ^ other[channel]
