"""A server under test: its trial against a stored bank, and its report."""

import dataclasses
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from probeid.bank.waivers import apply_waivers, for_tools, waiver_name
from probeid.code.inventory import Inventory
from probeid.errors import ProbeIDError
from probeid.launchers import NpmRequest, PythonRequest, parse
from probeid.model.report import Evidence, ServerReport, ServerVerdict, ToolReport, Waiver
from probeid.verification.plan import secret_order
from probeid.verification.short import ShortTrial
from probeid.verification.trial import Scope, Trial
from probeid.verification.verdict import code_report, server_verdict, tool_reports
from probeid_orchestrator.engine.check import CheckOptions, Subject, failure_report, target_for
from probeid_orchestrator.engine.launch_check import check_launch
from probeid_orchestrator.store import Store, StoredBank
from probeid_orchestrator.store.exposure import record_exposure
from probeid_workers.trial_driver import TrialDriver

_UNREAD = "its install code could not be read, or is beyond the limits"
_RUNTIME_IS_SUSPECT = (
    " Its code is what was admitted, so the runtime is the likely cause: "
    "check it on the admitted version, or admit it on this one."
)


class Candidate(TrialDriver):
    """One server under test, with its trial and the batches that are running for it."""

    def __init__(
        self,
        subject: Subject,
        stored: StoredBank,
        order: Sequence[int],
        options: CheckOptions,
        is_verified: Callable[[Inventory], bool] | None = None,
    ) -> None:
        """Code of which `is_verified` holds gets a short draw."""
        self.name = subject.name
        self.subject = subject
        self.stored = stored
        self.options = options
        target, recording = target_for(subject, stored, options), stored.bank.recording
        tools, harmless = frozenset(options.tools) or None, recording.listing.harmless(target)
        scope = Scope(options.gate, options.depth, options.rivals, tools, harmless)
        trial = (
            ShortTrial(recording, order, scope, is_verified)
            if is_verified
            else Trial(recording, order, scope)
        )
        super().__init__(trial, target, options.timeout)
        self._launch = check_launch(stored.bank, subject)

    @staticmethod
    def with_own_draw(
        subject: Subject,
        stored: StoredBank,
        options: CheckOptions,
        is_verified: Callable[[Inventory], bool] | None = None,
    ) -> "Candidate":
        order = secret_order(len(stored.bank.recording.entries), options.seed)
        return Candidate(subject, stored, order, options, is_verified)

    @property
    def is_short(self) -> bool:
        return isinstance(self.trial, ShortTrial) and self.trial.is_short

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
        if self.error is not None and verdict != "refused":
            report = failure_report(self.name, self.error)
        hints = _waiver_hints(self.stored.bank.name, install_code)
        warnings = (*waived, *hints, *self._launch.warnings, *_warnings(trial, verdict, self.error))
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
            warnings=warnings,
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


def _waiver_hints(bank: str, install_code: Iterable[Evidence]) -> Iterator[str]:
    for name in filter(None, map(waiver_name, install_code)):
        command = shlex.join(("probeid", "waive", bank, name))
        yield f"Once you have read that code, `{command} --reason TEXT` lets it pass."


def _warnings(trial: Trial, verdict: ServerVerdict, error: ProbeIDError | None) -> Iterator[str]:
    """What the trial left unchecked, and what it met that the verdict does not show."""
    declared = trial.declared
    if calls := trial.recording.watch.throttle.calls:
        yield f"It was started anew every {calls} calls, as admitted, so a later change is unchecked."
    if hidden := declared.listing and ", ".join(declared.listing.hidden_files):
        yield f"Data beside its code was hidden from it, and is unchecked: {hidden}."
    if trial.platform.summary:
        is_suspect = trial.platform.only_runtime_differs and verdict != "accepted"
        yield f"It {trial.platform.summary}.{_RUNTIME_IS_SUSPECT * is_suspect}"
    if error is not None and verdict == "refused":
        yield f"The run ended early: {error}"
    if "no answer" not in declared.findings:
        yield from (f"Once, the server {outage.summary}." for outage in declared.outages.values())
    if verdict != "refused":
        yield from trial.flights.warnings()
    if lost := sorted(declared.blind - set(trial.recording.listing.unwatched)):
        yield f"Side effects that cannot be watched here were not compared: {', '.join(lost)}."
