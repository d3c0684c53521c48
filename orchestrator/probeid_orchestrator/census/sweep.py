"""Verifies the servers that have a bank, then records the rest. Each result is saved as it comes."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from dataclasses import replace as replace_field
from datetime import timedelta
from os.path import lexists

from msgspec.structs import replace

from probeid import limits
from probeid.bank import fixture
from probeid.bank.model import Recording
from probeid.errors import CouldNotRunError, ProbeIDError, UsageError
from probeid.model.launch import Target
from probeid.model.report import ServerReport
from probeid_orchestrator.census.amendments import as_recorded
from probeid_orchestrator.census.discoveries import Levels, servers_tested
from probeid_orchestrator.census.entries import CensusEntry, EntryList, bank_name
from probeid_orchestrator.census.retries import record_with_retries
from probeid_orchestrator.engine.candidate import Candidate
from probeid_orchestrator.engine.check import CheckOptions, Subject
from probeid_orchestrator.engine.executors import open_executor
from probeid_orchestrator.engine.executors.interface import Executor, RecordingRequest
from probeid_orchestrator.engine.rounds import run_rounds
from probeid_orchestrator.events import ignore
from probeid_orchestrator.history import records
from probeid_orchestrator.history.database import History
from probeid_orchestrator.history.model import Outcome, ServerRecord
from probeid_orchestrator.launch.subjects import as_admitted
from probeid_orchestrator.operations.compare import CompareOptions, Update
from probeid_orchestrator.operations.review import has_changed_code, with_comparison
from probeid_orchestrator.store import Store
from probeid_workers.admission.options import AdmissionOptions

RECORDED_BANKS = "census"  # A folder of the store, so that nothing takes them for admitted ones.


@dataclass(frozen=True)
class Settings:
    """How a sweep records and verifies its servers."""

    check: CheckOptions
    admission: AdmissionOptions
    fixture: bytes
    false_discovery_rate: float
    follow_versions: bool = False


@dataclass
class Sweep:
    """Visits each entry of one census run that has no result yet."""

    run: int
    listing: EntryList
    settings: Settings
    store: Store
    history: History
    executor: Executor
    on_saved: Callable[[ServerRecord], None]
    broker: str | None

    def __post_init__(self) -> None:
        self._recorded = Store(self.store.folder / RECORDED_BANKS, self.store.home, self.store)
        # A resumed sweep may have tested servers that its source no longer lists.
        servers = servers_tested(self.history, self.run) + sum(
            entry.not_run is None and not self.history.has(self.run, entry.name) for entry in self.listing
        )
        self._levels = Levels(self.settings.check.gate.delta, self.settings.false_discovery_rate, servers)
        # Not saved: after a kill, a new version that was compared but not recorded waits for the next sweep.
        self._superseded: set[str] = set()
        self._running: dict[str, CensusEntry] = {}
        self._refused_once: dict[str, ServerRecord] = {}
        self._second_tests: deque[Candidate] = deque()
        # New versions that their banks did not refuse. They wait until the executor is free.
        self._to_compare: list[tuple[CensusEntry, Subject, ServerReport, ServerRecord]] = []

    def visit_all(self) -> None:
        candidates = self._candidates()
        while True:
            for candidate in run_rounds(candidates, self.executor, ignore):
                self._conclude(candidate)
            if not self._second_tests:
                break
            candidates = self._due_second_tests()
        while self._to_compare:
            self._compare(*self._to_compare.pop())
        for request, result in record_with_retries(self.executor, self._requests(), self._running):
            entry = replace(self._running.pop(request.target.name), launch=request.target.launch)
            if isinstance(result, ProbeIDError):
                self._save_failure(entry, result)
            elif not result.listing.tools:
                self._save(entry, _unchecked(entry, "it lists no tools"))
            else:
                self._keep(entry, result)

    def _keep(self, entry: CensusEntry, recording: Recording) -> None:
        name, lifetime = bank_name(entry.name), timedelta(days=limits.CENSUS_BANK_DAYS)
        try:
            stored = self._recorded.save(
                name, entry.launch, recording, self.settings.fixture, replace=True, lifetime=lifetime
            )
        except UsageError as error:  # Such as a bank that is too large. One server must not end the sweep.
            self._save_failure(entry, error)
        else:
            self._save(entry, records.first_seen(entry.name, stored, entry.version))

    def _candidates(self) -> Iterator[Candidate]:
        for entry in self.listing:
            yield from self._due_second_tests()
            if self.history.has(self.run, entry.name):
                continue
            if entry.not_run is not None:
                self._save(entry, _unchecked(entry, entry.not_run.reason, entry.not_run.cause))
                continue
            subject = Subject(entry.name, entry.launch, entry.secrets)
            try:
                if entry.configured and self._is_admitted(entry):
                    stored = self.store.load(entry.name)
                    subject = as_admitted(subject, stored.bank.launch)
                elif lexists(self._recorded.path(bank_name(entry.name))):
                    stored = self._recorded.load(bank_name(entry.name))
                    subject = replace_field(subject, launch=as_recorded(entry.launch, stored.bank.launch))
                else:
                    continue
            except ProbeIDError as error:
                self._save_failure(entry, error)
            else:
                self._running[entry.name] = entry
                yield Candidate.with_own_draw(subject, stored, self.settings.check)

    def _due_second_tests(self) -> Iterator[Candidate]:
        while self._second_tests:
            yield self._second_tests.popleft()

    def _is_admitted(self, entry: CensusEntry) -> bool:
        try:
            return lexists(self.store.path(entry.name))
        except ProbeIDError:
            return False

    def _conclude(self, candidate: Candidate) -> None:
        entry, report = self._running[candidate.name], candidate.conclude(self.store)
        self._stop_if_fleet_is_gone(candidate.error)
        if first := self._refused_once.pop(entry.name, None):
            record = replace(first, e_value=self._levels.e_value(report.verdict == "refused"))
        else:
            record = self._record(entry, candidate, report)
            if report.verdict == "refused" and not _is_certain(report):
                if (level := self._levels.strict) is not None:
                    self._refused_once[entry.name] = record
                    self._second_tests.append(_second_test(candidate, report, level))
                    return
                record = replace(record, e_value=self._levels.e_value(False))
        del self._running[entry.name]
        # Only a release moves a baseline, and only the very one that was just compared with it.
        is_release = (record.change, record.baseline) == ("new version", "recorded")
        if self.settings.follow_versions and is_release and record.verdict != "error":
            self._superseded.add(entry.name)
            if record.verdict != "refused" and has_changed_code(report):
                self._to_compare.append((entry, candidate.as_installed, report, record))
                return
        self._save(entry, record)

    def _compare(self, entry: CensusEntry, new: Subject, report: ServerReport, record: ServerRecord) -> None:
        update = Update(new, self._recorded.load(bank_name(entry.name)))
        options = CompareOptions.after(self.settings.check, (f"--store={self._recorded.folder}",))
        report = with_comparison(report, update, self._recorded, options, self.executor)
        if report.comparison is None:
            self._stop_if_fleet_is_gone(CouldNotRunError(report.reason))
        self._save(entry, records.compared(record, report))

    def _record(self, entry: CensusEntry, candidate: Candidate, report: ServerReport) -> ServerRecord:
        before = self.history.recorded_version(entry.name, candidate.stored.digest)
        relabelled = bool(entry.version and before and entry.version != before)
        record = records.checked(candidate, report, entry.version, relabelled=relabelled)
        recorded = candidate.stored.path.is_relative_to(self._recorded.folder)
        e_value = None if report.verdict == "refused" else 0.0
        return replace(record, baseline="recorded" if recorded else "admitted", e_value=e_value)

    def _requests(self) -> Iterator[RecordingRequest]:
        archive, digest = self.settings.fixture, fixture.digest(self.settings.fixture)
        for entry in self.listing:
            if not self.history.has(self.run, entry.name) or entry.name in self._superseded:
                self._running[entry.name] = entry
                target = Target(
                    entry.name,
                    entry.launch,
                    digest,
                    self.settings.check.sandbox,
                    stores=self._recorded.private_folders,
                )
                yield RecordingRequest(target, archive, entry.secrets, self.settings.admission)

    def _stop_if_fleet_is_gone(self, error: ProbeIDError | None) -> None:
        """With the fleet gone, every server left would be listed as failed, and so as finished."""
        if self.broker and error is not None and error.cause == CouldNotRunError.cause:
            with open_executor(self.broker):  # Raises if the broker or the workers are gone.
                pass

    def _save_failure(self, entry: CensusEntry, error: ProbeIDError) -> None:
        self._stop_if_fleet_is_gone(error)
        self._save(entry, replace(_unchecked(entry, str(error), error.cause), detail=error.detail))

    def _save(self, entry: CensusEntry, record: ServerRecord) -> None:
        if not self.history.has(self.run, entry.name):  # A new version's verdict stands when it is recorded.
            record = replace(record, run=self.run, status=entry.status)
            self.history.add(record)
            self.on_saved(record)


def _unchecked(entry: CensusEntry, reason: str, cause: str | None = None) -> ServerRecord:
    verdict: Outcome = "error" if cause else "skipped"
    return ServerRecord(name=entry.name, verdict=verdict, reason=reason, cause=cause, version=entry.version)


def _is_certain(report: ServerReport) -> bool:
    """These are compared whole, so chance plays no part."""
    judged = [found for tool in report.tools if tool.waiver is None for found in tool.evidence]
    kinds = ("definition", "instructions", "install code", "launch")
    return any(found.kind in kinds for found in (*judged, *report.evidence))


def _second_test(first: Candidate, report: ServerReport, level: float) -> Candidate:
    """Only the refused tools are probed again, each at the share of `level` that it would have among all."""
    refused = tuple(tool.name for tool in report.tools if tool.verdict == "refused" and tool.waiver is None)
    share = len(refused) / len(report.tools) if refused else 1.0
    gate = replace(first.options.gate, delta=level * share)
    options = replace_field(first.options, gate=gate, tools=refused)
    second = Candidate.with_own_draw(first.subject, first.stored, options)
    second.target = first.target  # The same install.
    return second
