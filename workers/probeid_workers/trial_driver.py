"""Joins a trial to the batches that ask its questions, and to the messages that bring the answers."""

from collections import Counter
from collections.abc import Iterator
from uuid import uuid4

from msgspec.structs import replace

from probeid import limits
from probeid.bank.model import Entry, Recording
from probeid.compare import outcome
from probeid.compare.rate_limits import is_notice
from probeid.errors import CouldNotRunError, ProbeIDError
from probeid.model.launch import Client, Target
from probeid.verification.plan import Plan
from probeid.verification.trial import Trial
from probeid_workers.messages import Answered, Batch, Listed, Message, Probe


class TrialDriver:
    """Holds a trial, and so its answers: it runs in an orchestrator, or in a worker that admits."""

    def __init__(self, trial: Trial, target: Target, timeout: float | None = None) -> None:
        self.trial = trial
        self.target = target
        self.error: ProbeIDError | None = None
        self.plans: dict[str, Plan] = {}  # By batch, while they run.
        self._timeout = timeout
        self._inventory_batch: str | None = None

    def next_batches(self, connections: int) -> list[Batch]:
        """The next round, or nothing once the trial is over."""
        if self.error is not None:
            return []
        # A remote server has one rate limit, however many connections share it.
        plans = self.trial.next_plans(1 if self.target.launch.url else connections)
        self.plans = {uuid4().hex: plan for plan in plans}
        self._inventory_batch = next(iter(self.plans), None) if self.trial.awaits_inventory else None
        return [self._batch(batch, plan) for batch, plan in self.plans.items()]

    def receive(self, message: Message) -> None:
        if isinstance(message, Answered) and (notice := self._rate_limit_in(message)):
            self.error = self.error or CouldNotRunError(
                f"{self.target.name} says that it limits our rate: try later, or lower PROBEID_RATE_LIMIT.",
                notice,
            )
        elif isinstance(message, Answered):
            plan, seen = self.plans[message.batch], message.observations
            self.trial.answered(plan, message.probe, seen, message.calls_before, message.in_flight)
        elif isinstance(message, Listed) and self._client_of(self.plans[message.batch]):
            self.trial.listed("another client", message.listing, message.effects)
        elif isinstance(message, Listed):
            self.trial.listed(message.moment, message.listing, message.effects)
            if message.batch == self._inventory_batch and message.moment == "start":
                self.trial.inventoried(message.inventory)
            # Later rounds must meet the same install, even if a release comes out meanwhile.
            listing = message.listing
            self.target = replace(self.target, packages=listing.packages, generation=listing.generation)
        elif error := message.error():
            del self.plans[message.batch]
            self.error = self.error or error
        else:
            self.trial.finished(self.plans.pop(message.batch))

    def _rate_limit_in(self, message: Answered) -> str | None:
        """A service beyond our sandbox may be busy, which says nothing of how it behaves."""
        steps = self.trial.recording.entries[self.plans[message.batch].entries[message.probe]].steps
        for step, seen in () if self.target.isolated else zip(steps, message.observations, strict=False):
            if is_notice(seen, step.call.arguments) and not is_notice(step.expected, step.call.arguments):
                return outcome.message(seen)
        return None

    def _batch(self, batch: str, plan: Plan) -> Batch:
        probes, wants_inventory = tuple(self._probes(plan)), batch == self._inventory_batch
        target = self.target.as_client(self._client_of(plan))
        return Batch(batch, target, probes, plan.second_start, plan.min_calls, wants_inventory)

    def _client_of(self, plan: Plan) -> Client | None:
        return next((self.trial.recording.entries[index].client for index in plan.entries), None)

    def _probes(self, plan: Plan) -> Iterator[Probe]:
        recording = self.trial.recording
        longest = max(profile.timeout for profile in recording.profiles.values())
        served: Counter[str] = Counter()  # By the process that the probe will meet.
        for position, index in enumerate(plan.entries):
            probe = self._probe(plan, position)
            if position == plan.second_start or probe.reset == "restart":
                served.clear()
            called = [call.tool for call in probe.calls]
            earlier = min(map(served.__getitem__, called))
            if self._timeout is None and not earlier:
                # A tool's first call may pay for lazy loading that another tool paid for at admission.
                probe = replace(probe, timeout=max(probe.timeout, longest))
            elif self.trial.flights.allows(plan, recording.entries[index], called[0], earlier):
                probe = replace(probe, in_flight=True)
            if probe.reset != "restart":
                for tool in called:
                    served[tool] += 1
            yield probe

    def _probe(self, plan: Plan, position: int) -> Probe:
        entry = self.trial.recording.entries[plan.entries[position]]
        probe = probe_for(entry, self.trial.recording, at_second_start=position == plan.second_start)
        tools = entry.tools if plan.droppable else ()
        return Probe(probe.calls, probe.reset, self._timeout or probe.timeout, tools)


def probe_for(entry: Entry, recording: Recording, at_second_start: bool) -> Probe:
    calls = tuple(step.call for step in entry.steps)
    timeout = max(recording.profiles[call.tool].timeout or limits.CALL_SECONDS for call in calls)
    # The second start is itself a fresh process. Restarting again would wipe the disk it was given.
    return Probe(calls, "files" if at_second_start else entry.reset, timeout)
