"""Explores both versions with the coverage hook loaded, and spends the time on the tools nearest a change."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from msgspec.structs import replace

from probeid.code.changes.difference import Change
from probeid.code.coverage.source import Branch
from probeid.errors import StartError
from probeid.exploration.trace import Trace
from probeid.model.calls import NO_ANSWER, Observation
from probeid.model.comparison import Version
from probeid.model.listing import Listing
from probeid.model.upstream import REPLY, UNMATCHED
from probeid.updates.inputs import Tried
from probeid.updates.reach import Reached
from probeid.updates.runs import Input
from probeid_workers.admission.exploration import Exploration
from probeid_workers.admission.options import AdmissionOptions, Progress
from probeid_workers.comparison.versions import OLD, LoggingServer, Plan, Side, Versions

_SLOW_SECONDS = 0.5  # Such an input is compared last, lest it take the time of all others.
_ENTRIES = 1024  # Asked of the explorer for each tool, so that a round is ended by its turns.


class Effort(NamedTuple):
    """How far one round of exploration goes."""

    turns: int  # For every tool, to show how near it comes.
    near_turns: int  # For those that come nearest to some change.
    far_turns: int  # For every tool, while there is a change that none has come near.
    share: float  # Of the budget, at most.


class Search:
    """The inputs that exploration has tried, with the changes that each reached."""

    def __init__(
        self,
        versions: Versions,
        listing: Listing,
        tools: Sequence[str],
        options: AdmissionOptions,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.tried: list[Tried] = []
        self.run_at_start: set[Change] = set()
        self._versions, self._listing, self._tools = versions, listing, tools
        self._options, self._on_progress = options, on_progress
        self._explorations: dict[Version, Exploration] = {}  # Each goes on from where it stopped.
        self._closeness: defaultdict[Change, Counter[str]] = defaultdict(Counter)  # The best of each tool.
        self._requesting: set[str] = set()  # The tools that sent a request for which there was no reply.

    def explore(
        self,
        aims: Mapping[Version, Sequence[Change]],
        effort: Effort,
        seconds: float,
        *,
        stops_at_requests: bool = False,
    ) -> None:
        """Explores each of these versions. Where no change is named, all tools count as far from it."""
        jobs = [
            self._versions.threads.submit(self._explore, version, aim, effort, seconds, stops_at_requests)
            for version, aim in aims.items()
            if self._tools
        ]
        for job in jobs:
            job.result()

    def try_inputs(self, inputs: Sequence[Input], seconds: float) -> list[Tried]:
        """What inputs from elsewhere reach in the new version. It keeps none of them."""
        if "new" not in self._versions.watches:
            return []
        index, tried = self._versions.indexes["new"], []
        (run,) = self._versions.run([Side("new", is_watched=True)], Plan(inputs), seconds)
        for calls, steps, answers in zip(inputs, run.branches, run.answers, strict=False):
            is_real = bool(steps) and steps[-1][1]
            reached = index.of(frozenset[Branch]().union(*(one for one, _ in steps)), is_answered=is_real)
            tried.append(Tried(calls, reached, is_real, is_answered=answers[-1].status not in NO_ANSWER))
        return tried

    def look_for_requests(self, calls: Input) -> None:
        (run,) = self._versions.run([OLD], Plan([calls]))
        for seen in run.answers:
            self._note_requests(calls, seen)

    def in_need_of_replies(self) -> tuple[str, ...]:
        """The tools that sent a request, or may yet."""
        if not self._requesting:
            return ()
        answered = {one.calls[-1].tool for one in self.tried if one.is_answered}
        return tuple(tool for tool in self._tools if tool in self._requesting or tool not in answered)

    def near(self, tools: tuple[str, ...], aim: Sequence[Change]) -> tuple[str, ...]:
        """Those that came near one of these changes, or all while there is a change that none came near."""
        if not all(map(self._closeness.__getitem__, aim)):
            return tools
        return tuple(tool for tool in tools if any(tool in self._closeness[change] for change in aim))

    def _note_requests(self, calls: Input, answers: Sequence[Observation]) -> None:
        for call, seen in zip(calls, answers, strict=False):
            if any(event.get(REPLY) == UNMATCHED for event in seen.network):
                self._requesting.add(call.tool)

    def _explore(
        self,
        version: Version,
        aim: Sequence[Change],
        effort: Effort,
        seconds: float,
        stops_at_requests: bool,
    ) -> None:
        versions, index = self._versions, self._versions.indexes[version]
        turns: Counter[str] = Counter()

        def keep(trace: Trace) -> None:
            is_real = trace.labels[-1] == "real"
            tried = Tried(
                trace.calls,
                index.of(trace.branches, is_answered=is_real),
                is_real,
                trace.seconds > _SLOW_SECONDS,
            )
            self.tried.append(tried)
            self._note_requests(trace.calls, trace.observations)
            for change in (*tried.reached.run, *tried.reached.near):
                best = self._closeness[change]
                best[trace.tools[0]] = max(best[trace.tools[0]], tried.closeness(change))

        def is_done(tool: str) -> bool:
            versions.check_stop()
            turns[tool] += 1
            if stops_at_requests and tool in self._requesting:
                return True
            is_far = not aim or not all(map(self._closeness.__getitem__, aim))
            if turns[tool] < (effort.far_turns if is_far else effort.turns):
                return False
            return turns[tool] >= effort.near_turns or not any(self._leads_to(tool, one) for one in aim)

        with ExitStack() as stack:
            server = stack.enter_context(versions.open(Side(version, version in versions.watches)))
            try:
                server.start()
            except StartError:
                if versions.watches.pop(version, None) is None:
                    raise
                server = stack.enter_context(versions.open(Side(version)))
                server.start()
            watched = server if isinstance(server, LoggingServer) else None
            if watched and not watched.watch.at_start:  # As under `python -I`.
                del versions.watches[version]
            elif watched:
                self.run_at_start |= index.of(frozenset(watched.watch.at_start)).run
            if version not in self._explorations:
                self._explorations[version] = Exploration(
                    self._listing,
                    server.target,
                    versions.fixture,
                    self._tools,
                    replace(self._options, probes=_ENTRIES),
                    self._on_progress,
                    watched.watch if watched else None,
                )
            exploration = self._explorations[version]
            exploration.tell_of_traces(keep)
            exploration.explore([server], time.monotonic() + seconds, is_done)
        self.tried += [
            Tried(calls, Reached(frozenset(), {}), False, is_answered=False)
            for calls in (watched.unanswered if watched else ())
        ]

    def _leads_to(self, tool: str, change: Change) -> bool:
        best = self._closeness[change]
        return tool in best and best[tool] == max(best.values())
