"""Joins a trial to the batches that ask its questions, and to the messages that bring the answers."""

from collections import Counter
from collections.abc import Iterator, Sequence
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
            arguments = step.call.arguments
            if is_notice(seen, arguments) and not (
                seen.has_side_effects or is_notice(step.expected, arguments)
            ):
                return outcome.message(seen)
        return None

    def _batch(self, batch: str, plan: Plan) -> Batch:
        probes, wants_inventory = tuple(self._probes(plan)), batch == self._inventory_batch
        target = self.target.as_client(self._client_of(plan))
        return Batch(batch, target, probes, plan.second_start, plan.min_calls, wants_inventory)

    def _client_of(self, plan: Plan) -> Client | None:
        return next((self.trial.recording.entries[index].client for index in plan.entries), None)

    def _probes(self, plan: Plan) -> Iterator[Probe]:
        entries = [self.trial.recording.entries[index] for index in plan.entries]
        probes = probes_for(self.trial.recording, entries, plan.second_start)
        for entry, (probe, earlier) in zip(entries, probes, strict=True):
            yield replace(
                probe,
                timeout=self._timeout or probe.timeout,
                tools=entry.tools if plan.droppable else (),
                in_flight=self.trial.flights.allows(plan, entry, probe.calls[0].tool, earlier),
            )


def probes_for(
    recording: Recording, entries: Sequence[Entry], second_start: int | None
) -> Iterator[tuple[Probe, int]]:
    """Each with the fewest calls that its process will have served of any of its tools."""
    longest = max(profile.timeout for profile in recording.profiles.values())
    served: Counter[str] = Counter()
    for position, entry in enumerate(entries):
        calls = tuple(step.call for step in entry.steps)
        # The second start is itself a fresh process. Restarting again would wipe the disk it was given.
        reset = "files" if position == second_start else entry.reset
        if position == second_start or reset == "restart":
            served.clear()
        earlier = min(served[call.tool] for call in calls)
        timeout = max(recording.profiles[call.tool].timeout or limits.CALL_SECONDS for call in calls)
        # A tool's first call may pay for lazy loading that another tool paid for at admission.
        yield Probe(calls, reset, timeout if earlier else max(timeout, longest)), earlier
        if reset != "restart":
            served.update(call.tool for call in calls)
