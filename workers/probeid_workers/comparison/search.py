"""Explores both versions with the coverage hook loaded, and spends the time on the tools nearest a change."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from probeid.code.changes.difference import Change
from probeid.errors import StartError
from probeid.exploration.trace import Trace
from probeid.model.comparison import Version
from probeid.model.listing import Listing
from probeid.updates.inputs import Tried
from probeid.updates.reach import Reached
from probeid.upstream.serving import Responder
from probeid_workers.admission.exploration import Exploration
from probeid_workers.admission.options import AdmissionOptions, Progress
from probeid_workers.comparison.versions import LoggingServer, Side, Versions

_FIRST_TURNS = 16  # That every tool gets, to show how near it comes.


class Search:
    """The inputs that exploration has tried, with the changes that each reached."""

    def __init__(
        self,
        versions: Versions,
        listing: Listing,
        tools: Sequence[str],
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.tried: list[Tried] = []
        self._versions, self._listing, self._tools, self._on_progress = versions, listing, tools, on_progress
        self._closeness: defaultdict[Change, Counter[str]] = defaultdict(Counter)  # The best of each tool.

    def explore(
        self,
        aim: Sequence[Change],
        options: AdmissionOptions,
        deadline: float,
        responder: Responder | None = None,
        *,
        is_broad: bool = False,
    ) -> None:
        """Removed code is looked for in the old version. With `is_broad`, no tool is left early."""
        versions = {change.shown.version for change in aim if change.place} or {"new"}
        explore = partial(self._explore, options=options, deadline=deadline, responder=responder)
        jobs = [
            self._versions.threads.submit(
                explore, version, [one for one in aim if one.shown.version == version and not is_broad]
            )
            for version in sorted(versions)
        ]
        for job in jobs:
            job.result()

    def _explore(
        self,
        version: Version,
        aim: Sequence[Change],
        options: AdmissionOptions,
        deadline: float,
        responder: Responder | None,
    ) -> None:
        versions, index = self._versions, self._versions.indexes[version]
        aim = [change for change in aim if change.place and not change.is_declaration]
        turns: Counter[str] = Counter()

        def keep(trace: Trace) -> None:
            is_real = trace.labels[-1] == "real"
            tried = Tried(trace.calls, index.of(trace.branches, is_answered=is_real), is_real, trace.seconds)
            self.tried.append(tried)
            for change in (*tried.reached.run, *tried.reached.near):
                best = self._closeness[change]
                best[trace.tools[0]] = max(best[trace.tools[0]], tried.closeness(change))

        def is_done(tool: str) -> bool:
            versions.check_stop()
            turns[tool] += 1
            return (
                bool(aim) and turns[tool] > _FIRST_TURNS and not any(self._leads_to(tool, one) for one in aim)
            )

        with ExitStack() as stack:
            server = stack.enter_context(
                versions.open(Side(version, version in versions.watches), responder=responder)
            )
            try:
                server.start()
            except StartError:
                if versions.watches.pop(version, None) is None:
                    raise
                server = stack.enter_context(versions.open(Side(version), responder=responder))
                server.start()
            watched = server if isinstance(server, LoggingServer) else None
            exploration = Exploration(
                self._listing,
                server.target,
                versions.fixture,
                self._tools,
                options,
                self._on_progress,
                watched.watch if watched else None,
            )
            exploration.tell_of_traces(keep)
            exploration.explore([server], deadline, is_done)
        self.tried += [
            Tried(calls, Reached(frozenset(), {}), False, 0.0, is_answered=False)
            for calls in (watched.unanswered if watched else ())
        ]

    def _leads_to(self, tool: str, change: Change) -> bool:
        """True of all tools until one comes near, and so for good where the change is to shared data."""
        best = self._closeness[change]
        return best[tool] == max(best.values(), default=0)
