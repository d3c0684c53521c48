"""A server under test: joins the reducer's trial to the batches and messages of the workers."""

import dataclasses
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from uuid import uuid4

from msgspec.structs import replace

from probeid import limits
from probeid.bank.model import Entry, Recording
from probeid.bank.waivers import apply_waivers, for_tools, waiver_name
from probeid.errors import ProbeIDError
from probeid.launchers import NpmRequest, PythonRequest, parse
from probeid.model.launch import Client
from probeid.model.report import ServerReport, ToolReport, Waiver
from probeid.verification.plan import Plan, secret_order
from probeid.verification.trial import Scope, Trial
from probeid.verification.verdict import code_report, server_verdict, tool_reports
from probeid_orchestrator.engine.check import CheckOptions, Subject, failure_report, target_for
from probeid_orchestrator.engine.launch_check import check_launch
from probeid_orchestrator.store import Store, StoredBank
from probeid_orchestrator.store.exposure import record_exposure
from probeid_workers.messages import Answered, Batch, Listed, Message, Probe

_UNREAD = "its install code could not be read, or is beyond the limits"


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
        self._inventory_batch: str | None = None
        recording = stored.bank.recording
        tools, harmless = frozenset(options.tools) or None, recording.listing.harmless(self.target)
        scope = Scope(options.gate, options.depth, options.rivals, tools, harmless)
        self.trial = Trial(recording, order, scope)
        self._launch = check_launch(stored.bank, subject)

    @staticmethod
    def with_own_draw(subject: Subject, stored: StoredBank, options: CheckOptions) -> "Candidate":
        order = secret_order(len(stored.bank.recording.entries), options.seed)
        return Candidate(subject, stored, order, options)

    @property
    def is_unresolved(self) -> bool:
        """Whether the server comes from packages whose versions no worker has reported yet."""
        return bool(self.trial.recording.listing.packages) and self.trial.declared.listing is None

    @property
    def as_installed(self) -> Subject:
        """The server with the very packages that were checked, whatever has been released since."""
        return dataclasses.replace(self.subject, packages=self.target.packages)

    @property
    def waivers(self) -> list[Waiver]:
        """Those that have not ended."""
        return [waiver for waiver in self.stored.bank.waivers if waiver.expires >= datetime.now(UTC).date()]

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
        if isinstance(message, Answered):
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

    def description(self) -> str:
        """How the candidate describes the tools under test."""
        listing, covers = self.trial.declared.listing, self.trial.scope.covers
        listed = listing.tools.items() if listing else ()
        return " ".join(str(tool.get("description", "")) for name, tool in listed if covers(name))

    def conclude(self, store: Store, *, waive: bool = True) -> ServerReport:
        """The final report. A candidate that could pass on what it saw is also counted as having seen it."""
        waivers = self.waivers if waive else []
        report = self.report(waivers)
        ended = [waiver for waiver in self.stored.bank.waivers if waive and waiver not in waivers]
        warnings = [f"The waiver for {old.tool} ended on {old.expires}." for old in ended]
        if not self.target.isolated:
            warnings += record_exposure(
                store.folder, self.stored.bank, self.target.launch, self.trial.results.keys()
            )
        return replace(report, warnings=(*report.warnings, *warnings))

    def report(self, waivers: Sequence[Waiver] = ()) -> ServerReport:
        trial, declared = self.trial, self.trial.declared
        tools = self._tool_reports(waivers) if declared.listing is not None else ()
        install_code, waived = apply_waivers(trial.install_code, waivers)
        findings = (*install_code, *self._launch.evidence, *declared.findings.values())
        asked = [tool for tool in tools if trial.scope.covers(tool.name) or tool.verdict != "skipped"]
        verdict, reason = server_verdict(asked, findings, strict=self.options.strict)
        if verdict == "accepted" and self._is_unread:  # No tool's waiver covers install code.
            verdict, reason = "inconclusive", _UNREAD
        report = ServerReport(name=self.name, verdict=verdict, reason=reason)
        waive = ("probeid", "waive", self.stored.bank.name)
        commands = (shlex.join((*waive, name)) for name in filter(None, map(waiver_name, install_code)))
        hints = [f"Once you have read that code, `{one} --reason TEXT` lets it pass." for one in commands]
        warnings = [*waived, *hints, *self._launch.warnings]
        if self.error is not None and verdict == "refused":
            warnings.append(f"The run ended early: {self.error}")
        elif self.error is not None:
            report = failure_report(self.name, self.error)
        if "no answer" not in declared.findings:
            warnings += [f"Once, the server {outage.summary}." for outage in declared.outages.values()]
        if verdict != "refused":
            warnings += trial.flights.warnings()
        if lost := sorted(declared.blind - set(trial.recording.listing.unwatched)):
            warnings.append(f"Side effects that cannot be watched here were not compared: {', '.join(lost)}.")
        return replace(
            report,
            tools=tools,
            evidence=findings,
            packages=declared.package_changes(),
            code=code_report(trial),
            depth=trial.depth,
            coverage=trial.recording.coverage,
            bank=self.stored.bank.name,
            bank_digest=self.stored.digest,
            source=self.subject.source,
            line=self.subject.line,
            launch=self.subject.launch if self.name == self.subject.name else None,
            sandbox=self.options.sandbox,
            warnings=tuple(warnings),
        )

    @property
    def _is_unread(self) -> bool:
        """A release must not escape the check of its install code by being too large to read."""
        trial, inventory = self.trial, self.trial.recording.inventory
        is_signed = inventory is not None and inventory.install_code is not None
        is_unread = is_signed and trial.code is not None and trial.code.state == "unknown"
        return is_unread and isinstance(parse(self.target.launch.command), NpmRequest | PythonRequest)

    def _tool_reports(self, waivers: Sequence[Waiver]) -> tuple[ToolReport, ...]:
        tools = tool_reports(self.trial, for_tools(waivers, self.trial.recording))
        if not self._is_unread:
            return tools
        return tuple(
            replace(tool, verdict="inconclusive", reason=_UNREAD) if tool.verdict == "accepted" else tool
            for tool in tools
        )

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
            if self.options.timeout is None and not earlier:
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
        return Probe(probe.calls, probe.reset, self.options.timeout or probe.timeout, tools)


def probe_for(entry: Entry, recording: Recording, at_second_start: bool) -> Probe:
    calls = tuple(step.call for step in entry.steps)
    timeout = max(recording.profiles[call.tool].timeout or limits.CALL_SECONDS for call in calls)
    # The second start is itself a fresh process. Restarting again would wipe the disk it was given.
    return Probe(calls, "files" if at_second_start else entry.reset, timeout)
