"""Records a registry's package again with the settings that it asks for."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from dataclasses import replace as replace_field

from msgspec.structs import replace

from probeid import limits
from probeid.bank.model import Recording
from probeid.errors import ProbeIDError, StartError
from probeid.model.launch import Launch
from probeid_orchestrator.census.amendments import (
    amended_launch,
    launch_for_tools,
    strong_tools,
    with_variables,
)
from probeid_orchestrator.census.entries import CensusEntry
from probeid_orchestrator.engine.executors.interface import Executor, RecordingRequest, RecordingResult


@dataclass
class _Attempts:
    """The launches that one entry has been tried with, and the best that has come of them."""

    entry: CensusEntry
    tried: list[Launch] = field(default_factory=list)
    best: RecordingResult | None = None

    def first(self) -> Launch:
        """Many entries call a credential optional without which their tools only complain."""
        return with_variables(
            self.entry.launch, {name: self.entry.optional[name] for name in self.entry.credentials}
        )

    def after(self, request: RecordingRequest, result: Recording | ProbeIDError) -> Launch | None:
        """The launch to try next."""
        launch = request.target.launch
        self.tried.append(launch)
        earlier = self.best[1] if self.best else None
        if isinstance(result, Recording):
            if isinstance(earlier, Recording) and strong_tools(result) <= strong_tools(earlier):
                return None
            self.best, due = (request, result), [launch_for_tools(launch, result, self.entry.optional)]
        elif isinstance(result, StartError):
            # A failure with what it asked for says more than one without.
            if earlier is None or (not isinstance(earlier, Recording) and launch != self.entry.launch):
                self.best = request, result
            due = [amended_launch(launch, result, self.entry.optional)]
            due += [] if isinstance(earlier, Recording) else [self.entry.launch]
        else:
            self.best, due = self.best if isinstance(earlier, Recording) else (request, result), []
        untried = (one for one in due if one not in self.tried)
        return next(untried, None) if len(self.tried) <= limits.SETTING_RETRIES else None


def record_with_retries(
    executor: Executor, requests: Iterable[RecordingRequest], entries: Mapping[str, CensusEntry]
) -> Iterator[RecordingResult]:
    """As `Executor.record_many`, but each result comes with the request that gave it.

    `entries` must hold an entry, by name, from when its request is taken until its result is given.
    """
    attempts: dict[str, _Attempts] = {}
    again: deque[RecordingRequest] = deque()
    waiting = iter(requests)

    def due() -> Iterator[RecordingRequest]:
        yield from _emptied(again)
        for request in waiting:
            if request.target.launch.untrusted and request.target.isolated:
                attempts[request.target.name] = _Attempts(entries[request.target.name])
                request = _with_launch(request, attempts[request.target.name].first())
            yield request
            yield from _emptied(again)

    while True:
        for request, result in executor.record_many(due()):
            tried = attempts.pop(request.target.name, None)
            if tried and (launch := tried.after(request, result)):
                attempts[request.target.name] = tried
                again.append(_with_launch(request, launch))
            else:
                yield tried.best if tried and tried.best else (request, result)
        if not again:
            return


def _with_launch(request: RecordingRequest, launch: Launch) -> RecordingRequest:
    return replace_field(request, target=replace(request.target, launch=launch))


def _emptied(queue: deque[RecordingRequest]) -> Iterator[RecordingRequest]:
    while queue:
        yield queue.popleft()
