"""The stage of admission that learns replies, on a server with the hooks loaded."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache

from msgspec.structs import replace

from probeid import limits
from probeid.compare.outcome import label
from probeid.errors import CouldNotRunError, StartError
from probeid.model.calls import Observation
from probeid.model.launch import Target
from probeid.model.listing import Listing
from probeid.model.upstream import REPLY, UNMATCHED
from probeid.model.values import JsonObject
from probeid.upstream.learning.learner import ReplyLearner
from probeid.upstream.learning.responder import GuessingResponder
from probeid.upstream.learning.table import GrowingTable
from probeid.upstream.requests import Request
from probeid.upstream.serving import NO_REPLY, Responder, Served
from probeid_sandbox.hooks import Hook
from probeid_workers.admission.exploration import Exploration
from probeid_workers.admission.options import AdmissionOptions, Progress
from probeid_workers.hosts.interface import Controls
from probeid_workers.install.own_code import own_files
from probeid_workers.server import ObservedServer

_SHARE_OF_BUDGET = 0.4
# Calls in a row that teach nothing, after which a tool is left: once it has succeeded, and before.
_IDLE_CALLS, _IDLE_CALLS_UNREACHED = 10, 32
_IDLE_PER_SECOND = 4
_SHARES_PER_TOOL = 4


class RequestSeenError(Exception):
    """The server sends requests, so its replies must be learned before anything is recorded."""


class RequestWatch(Responder):
    """Ends an admission at the first call after a request. Most servers that send none never pay for it."""

    def __init__(self) -> None:
        super().__init__()
        self.has_seen = False

    def begin(self, arguments: JsonObject) -> None:
        if self.has_seen:
            raise RequestSeenError

    def _serve(self, request: Request) -> Served:
        self.has_seen = True
        return Served(NO_REPLY, {REPLY: UNMATCHED})


def learn_replies(
    target: Target,
    fixture: bytes,
    secrets: Mapping[str, str],
    options: AdmissionOptions,
    on_progress: Callable[[Progress], None],
    stop: threading.Event,
) -> GrowingTable:
    @cache
    def sources() -> list[str]:
        return [path.read_text(errors="replace") for path in own_files(target).values()]

    def report(progress: Progress) -> None:
        on_progress(replace(progress, stage="learning replies"))

    deadline = time.monotonic() + _SHARE_OF_BUDGET * options.budget
    responder = GuessingResponder(options.known_replies, sources)
    with _LearningServer(target, fixture, secrets, responder, deadline, stop) as server:
        if listing := server.learn_start():
            responder.set_tools(listing.tools)
            server.share_time(len(options.tools or listing.tools))
            exploration = Exploration(listing, target, fixture, list(listing.tools), options, report)
            exploration.explore([server], deadline, server.has_nothing_to_learn)
    return GrowingTable(responder)


class _LearningServer(ObservedServer):
    """Exploration sees each call once, as it turns out when its replies have been worked out."""

    def __init__(
        self,
        target: Target,
        fixture: bytes,
        secrets: Mapping[str, str],
        responder: GuessingResponder,
        deadline: float,
        stop: threading.Event,
    ) -> None:
        super().__init__(
            target,
            fixture,
            secrets,
            Controls(movable_clock=True, responder=responder, hooks=(Hook("reads", responder.add_report),)),
        )
        self._responder = responder
        self._stop = stop
        self._learner = ReplyLearner(responder, self)
        self._deadline = self._call_deadline = deadline
        self._seconds_left: dict[str, float] = defaultdict(lambda: self._tool_seconds)
        self._tool_seconds: float = limits.TOOL_LEARNING_SECONDS
        self._idle: Counter[str] = Counter()
        self._reached: set[str] = set()

    def learn_start(self) -> Listing | None:
        """None if it does not start with the hooks loaded. Recording then says whether it starts at all."""

        def attempt(seconds: float) -> tuple[Observation, float]:
            began = time.monotonic()
            try:
                self.start()
            except StartError as error:
                return Observation("error", error.detail), time.monotonic() - began
            return Observation("ok"), time.monotonic() - began

        started = self._learner.learn_start(attempt)
        return self._listing if started else None

    def call(self, tool: str, arguments: JsonObject, timeout: float) -> Observation:
        def attempt(seconds: float) -> tuple[Observation, float]:
            if self._stop.is_set():
                raise CouldNotRunError(f"{self.target.name} was stopped before the check had finished")
            return ObservedServer.call(self, tool, arguments, min(seconds, timeout)), self.last_seconds

        began = time.monotonic()
        self._call_deadline = min(self._deadline, began + self._seconds_left[tool])
        seen, has_learned = self._learner.learn(tool, attempt)
        self._seconds_left[tool] -= time.monotonic() - began
        # A slow call counts for several.
        self._idle[tool] = (
            0 if has_learned else self._idle[tool] + 1 + int(_IDLE_PER_SECOND * self.last_seconds)
        )
        if label(seen) == "real":
            self._reached.add(tool)
        return seen

    def share_time(self, tools: int) -> None:
        """Most tools need far less than an even share, so each may take a few."""
        share = _SHARES_PER_TOOL * (self._deadline - time.monotonic()) / max(tools, 1)
        self._tool_seconds = min(limits.TOOL_LEARNING_SECONDS, share)

    def has_nothing_to_learn(self, tool: str) -> bool:
        enough = _IDLE_CALLS if tool in self._reached else _IDLE_CALLS_UNREACHED
        return self._idle[tool] >= enough or self._seconds_left[tool] <= 0

    def has_time(self) -> bool:
        return time.monotonic() < self._call_deadline

    def set_pause(self, seconds: float, step: float = 0.0) -> bool:
        can_pause = self.move_clock(0)
        self.pause_seconds, self.step_seconds = seconds * can_pause, step * can_pause
        return can_pause

    def restart(self) -> None:
        self._responder.prepare("", {})
        with suppress(StartError):  # The call that follows is then observed as a crash.
            self.start()
