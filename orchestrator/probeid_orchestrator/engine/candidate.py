"""A server under test: joins the reducer's trial to the batches and messages of the workers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from uuid import uuid4

from msgspec.structs import replace

from probeid import limits
from probeid.errors import ProbeIDError, error_for
from probeid.model.report import ServerReport, Waiver
from probeid.verification.draw import secret_order
from probeid.verification.plan import Plan
from probeid.verification.suspects import evidence_of
from probeid.verification.trial import Scope, Trial
from probeid.verification.verdict import server_verdict, tool_reports
from probeid_orchestrator.engine.check import CheckOptions, Subject, failure_report, target_for
from probeid_orchestrator.store import Store, StoredBank
from probeid_orchestrator.store.exposure import record_exposure
from probeid_workers.messages import Answered, Batch, Listed, Message, Probe


class Candidate:
    """One server under test, with its trial and the batches that are running for it."""

    def __init__(
        self, subject: Subject, stored: StoredBank, order: Sequence[int], options: CheckOptions
    ) -> None:
        self.name = subject.name
        self.subject = subject
        self.stored = stored
        self.options = options
        self.target = target_for(subject, stored, options)
        self.error: ProbeIDError | None = None
        self.plans: dict[str, Plan] = {}  # By batch, while they run.
        recording = stored.bank.recording
        tools, harmless = frozenset(options.tools) or None, recording.listing.harmless(self.target)
        self.trial = Trial(
            recording, order, Scope(options.gate, options.depth, options.rivals, tools, harmless)
        )

    @staticmethod
    def with_own_draw(subject: Subject, stored: StoredBank, options: CheckOptions) -> "Candidate":
        return Candidate(
            subject, stored, secret_order(len(stored.bank.recording.entries), options.seed), options
        )

    @property
    def is_unresolved(self) -> bool:
        """Whether the server comes from packages whose versions no worker has reported yet."""
        return bool(self.trial.recording.listing.packages) and self.trial.listing is None

    def next_batches(self, connections: int) -> list[Batch]:
        """The next round, or nothing once the trial is over."""
        if self.error is not None:
            return []
        # A remote server has one rate limit, however many connections share it.
        plans = self.trial.next_plans(1 if self.target.launch.url else connections)
        self.plans = {uuid4().hex: plan for plan in plans}
        return [self._batch(batch, plan) for batch, plan in self.plans.items()]

    def receive(self, message: Message) -> None:
        if isinstance(message, Answered):
            plan = self.plans[message.batch]
            self.trial.answered(
                plan, message.probe, message.observations, message.calls_before, in_flight=message.in_flight
            )
        elif isinstance(message, Listed):
            self.trial.listed(message.moment, message.listing, message.effects)
            # Later rounds must meet the same install, even if a release comes out meanwhile.
            listing = message.listing
            self.target = replace(self.target, packages=listing.packages, generation=listing.generation)
        elif message.cause is None:
            self.trial.finished(self.plans.pop(message.batch))
        else:
            del self.plans[message.batch]
            self.error = self.error or error_for(message.cause)(message.message, message.detail)

    def description(self) -> str:
        """How the candidate describes the tools under test."""
        listed = self.trial.listing.tools.items() if self.trial.listing else ()
        return " ".join(
            str(tool.get("description", "")) for name, tool in listed if self.trial.scope.covers(name)
        )

    def conclude(self, store: Store, *, waive: bool = True) -> ServerReport:
        """The final report. A candidate that could pass on what it saw is also counted as having seen it."""
        today = datetime.now(UTC).date()
        waivers = self.stored.bank.waivers if waive else ()
        report = self.report([waiver for waiver in waivers if waiver.expires >= today])
        warnings = [
            f"The waiver for {old.tool} ended on {old.expires}." for old in waivers if old.expires < today
        ]
        if not self.target.isolated:
            warnings += record_exposure(
                store.folder, self.stored.bank, self.target.launch, self.trial.results.keys()
            )
        return replace(report, warnings=(*report.warnings, *warnings))

    def report(self, waivers: Sequence[Waiver] = ()) -> ServerReport:
        trial = self.trial
        tools = tool_reports(trial, waivers) if trial.listing is not None else ()
        findings = tuple(trial.findings.values())
        verdict, reason = server_verdict(tools, findings, strict=self.options.strict)
        report = ServerReport(name=self.name, verdict=verdict, reason=reason)
        warnings = []
        if self.error is not None and verdict == "refused":
            warnings.append(f"The run ended early: {self.error}")
        elif self.error is not None:
            report = failure_report(self.name, self.error)
        if "no answer" not in trial.findings:
            warnings += [f"Once, the server {outage.summary}." for outage in trial.outages.values()]
        if (raced := trial.flights.mismatch) and verdict != "refused":
            what = f"{raced.tool} differed ({evidence_of(raced, confirmed=None).summary})"
            warnings.append(f"With calls in flight together, {what}. It was asked again one call at a time.")
        if lost := sorted(trial.blind - set(trial.recording.listing.unwatched)):
            warnings.append(f"Side effects that cannot be watched here were not compared: {', '.join(lost)}.")
        return replace(
            report,
            tools=tools,
            evidence=findings,
            packages=trial.packages,
            depth=trial.depth,
            bank=self.stored.bank.name,
            bank_digest=self.stored.digest,
            source=self.subject.source,
            launch=self.subject.launch if self.name == self.subject.name else None,
            sandbox=self.options.sandbox,
            warnings=tuple(warnings),
        )

    def _batch(self, batch: str, plan: Plan) -> Batch:
        return Batch(batch, self.target, tuple(self._probes(plan)), plan.second_start, plan.min_calls)

    def _probes(self, plan: Plan) -> Iterator[Probe]:
        recording = self.trial.recording
        longest = max(profile.timeout for profile in recording.profiles.values())
        concurrent = {tool for tool, profile in recording.profiles.items() if profile.concurrent}
        may_fly = plan.droppable and self.target.isolated and self.trial.flights.allowed
        served: Counter[str] = Counter()  # By the process that the probe will meet.
        for position, index in enumerate(plan.entries):
            probe = self._probe(plan, position)
            if position == plan.second_start or probe.reset == "restart":
                served.clear()
            called = [call.tool for call in probe.calls]
            earlier = min(map(served.__getitem__, called))
            if self.options.timeout is None and not earlier:
                # A tool's first call may pay for lazy loading that another tool paid for at admission.
                probe = replace(probe, timeout=max(probe.timeout, longest))
            elif may_fly and earlier >= limits.CALLS_BEFORE_FLIGHT and called[0] in concurrent:
                probe = replace(probe, in_flight=recording.entries[index].is_lone_call)
            if probe.reset != "restart":
                for tool in called:
                    served[tool] += 1
            yield probe

    def _probe(self, plan: Plan, position: int) -> Probe:
        recording = self.trial.recording
        entry = recording.entries[plan.entries[position]]
        calls = tuple(step.call for step in entry.steps)
        learned = max(recording.profiles[call.tool].timeout or limits.CALL_SECONDS for call in calls)
        # The second start is itself a fresh process. Restarting again would wipe the disk it was given.
        reset = "files" if position == plan.second_start else entry.reset
        return Probe(calls, reset, self.options.timeout or learned, entry.tools if plan.droppable else ())
