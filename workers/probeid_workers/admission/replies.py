"""The stage of admission that learns replies, on a server with the hooks loaded."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache

from msgspec.structs import replace

from probeid.compare.outcome import label
from probeid.errors import CouldNotRunError, StartError
from probeid.model.calls import Observation
from probeid.model.launch import Target
from probeid.model.listing import Listing
from probeid.model.upstream import REPLY, UNMATCHED, Upstream
from probeid.model.values import JsonObject
from probeid.upstream.learning.effort import ToolEffort
from probeid.upstream.learning.learner import ReplyLearner
from probeid.upstream.learning.responder import GuessingResponder
from probeid.upstream.learning.table import GrowingTable
from probeid.upstream.requests import Request
from probeid.upstream.serving import NO_REPLY, Responder, Served
from probeid_sandbox.hooks import Hook
from probeid_workers.admission.exploration import Exploration
from probeid_workers.admission.options import AdmissionOptions, Progress
from probeid_workers.hosts.interface import Controls, ThrottleObserver
from probeid_workers.install.own_code import own_files
from probeid_workers.server import ObservedServer

_SHARE_OF_BUDGET = 0.4
_SHARE_PER_TOOL = 0.3  # Of that, at most.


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
    observer: ThrottleObserver | None = None,
) -> GrowingTable:
    @cache
    def sources() -> list[str]:
        return [path.read_text(errors="replace") for path in own_files(target).values()]

    def report(progress: Progress) -> None:
        on_progress(replace(progress, stage="learning replies"))

    deadline = time.monotonic() + _SHARE_OF_BUDGET * options.budget
    # A Node server that is told of an extra authority may parse all of its own roots for each connection.
    # Few need to be told, so that is done only if no request arrives without it.
    kept = options.conditions.upstream if options.conditions else None
    for hides in (kept.hides_extra_ca,) if kept else (True, False):
        upstream = replace(target.upstream or Upstream(), hides_extra_ca=hides)
        responder = GuessingResponder(options.known_replies, sources)
        learning = replace(target, upstream=upstream)
        with _LearningServer(learning, fixture, secrets, responder, deadline, stop, observer) as server:
            if listing := server.learn_start():
                server.set_tools(listing.tools)
                exploration = Exploration(listing, target, fixture, list(listing.tools), options, report)
                exploration.explore([server], deadline, server.has_nothing_to_learn)
        if responder.guesses:
            break
    return GrowingTable(responder, server.throttle, hides_extra_ca=hides, kept=kept)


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
        observer: ThrottleObserver | None = None,
    ) -> None:
        super().__init__(
            target,
            fixture,
            secrets,
            Controls(
                movable_clock=True,
                responder=responder,
                hooks=(Hook("reads", responder.add_report),),
                throttle_observer=observer,
            ),
        )
        self._responder = responder
        self._stop = stop
        self._learner = ReplyLearner(responder, self)
        self._deadline = deadline
        self._efforts: dict[str, ToolEffort] = {}
        self._effort = ToolEffort({}, 1, math.inf)  # That of the start, and then of the tool being called.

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
            seen = ObservedServer.call(self, tool, arguments, min(seconds, timeout))
            self._effort.add_run(self.last_seconds, has_sent=bool(self._responder.served))
            return seen, self.last_seconds

        self._effort = self._efforts[tool]
        seen, has_learned = self._learner.learn(tool, attempt)
        self._effort.end_call(has_learned=has_learned, has_succeeded=label(seen) == "real")
        return seen

    def _may_show_throttle(self, seen: Observation) -> bool:
        """A notice may be about the requests of one call, which only the learner can pace."""
        return seen.status == "timeout"

    def set_tools(self, definitions: Mapping[str, JsonObject]) -> None:
        self._responder.set_tools(definitions)
        seconds = max(_SHARE_PER_TOOL, 1 / max(len(definitions), 1)) * (self._deadline - time.monotonic())
        self._efforts = {
            name: ToolEffort(one, len(definitions), seconds) for name, one in definitions.items()
        }

    def has_nothing_to_learn(self, tool: str) -> bool:
        return self._efforts[tool].is_done

    def may_go_on(self) -> bool:
        return not self._effort.is_spent and time.monotonic() < self._deadline

    def set_pause(self, seconds: float, step: float = 0.0) -> bool:
        if can_pause := self.move_clock(0):
            self.throttle = replace(self.throttle, pause_seconds=seconds, step_seconds=step)
        return can_pause

    def restart(self) -> None:
        self._responder.prepare("", {})
        began = time.monotonic()
        with suppress(StartError):  # The call that follows is then observed as a crash.
            self.start()
        self._effort.add_restart(time.monotonic() - began)
