"""Verifies the servers that have a bank, then records the rest. Each result is saved as it comes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from dataclasses import replace as replace_field
from datetime import timedelta
from functools import partial
from os.path import lexists

from msgspec.structs import replace

from probeid import limits
from probeid.bank.model import Recording
from probeid.errors import CouldNotRunError, ProbeIDError, UsageError
from probeid.model.launch import Target
from probeid.model.report import ServerReport
from probeid_orchestrator.census import repeats
from probeid_orchestrator.census.amendments import as_recorded
from probeid_orchestrator.census.discoveries import Levels, servers_tested
from probeid_orchestrator.census.entries import CensusEntry, EntryList, bank_name
from probeid_orchestrator.census.leases import Lease
from probeid_orchestrator.census.reasons import reason_for
from probeid_orchestrator.census.retries import record_with_retries
from probeid_orchestrator.census.second_tests import is_certain, second_test
from probeid_orchestrator.census.settings import Settings
from probeid_orchestrator.engine.candidate import Candidate
from probeid_orchestrator.engine.check import Subject
from probeid_orchestrator.engine.executors import open_executor
from probeid_orchestrator.engine.executors.interface import Executor, RecordingRequest
from probeid_orchestrator.engine.rounds import run_rounds
from probeid_orchestrator.events import ignore
from probeid_orchestrator.history import records
from probeid_orchestrator.history.database import History
from probeid_orchestrator.history.model import Outcome, Run, ServerRecord
from probeid_orchestrator.launch.subjects import as_admitted
from probeid_orchestrator.operations.compare import CompareOptions, Update
from probeid_orchestrator.operations.review import has_changed_code, with_comparison
from probeid_orchestrator.store import Store, StoredBank

RECORDED_BANKS = "census"  # A folder of the store, so that nothing takes them for admitted ones.


@dataclass
class Sweep:
    """Visits each entry of one census run that has no result yet, and that no other orchestrator holds."""

    run: Run
    lease: Lease
    listing: EntryList
    settings: Settings
    store: Store
    history: History
    executor: Executor
    on_saved: Callable[[], None]
    broker: str | None

    def __post_init__(self) -> None:
        self._recorded = Store(self.store.folder / RECORDED_BANKS, self.store.home, self.store)
        self._left: set[str] = set()  # Those with no result, when that was last looked up.
        self._new_versions: set[str] = set()
        with self.history.transaction():  # Other orchestrators are adding results.
            # A resumed sweep may have tested servers that its source no longer lists.
            servers = servers_tested(self.history, self.run.id)
            for entry in self.listing:
                if not self.history.has(self.run.id, entry.name):
                    self._left.add(entry.name)
                    servers += entry.not_run is None
        for entry in self.listing:
            if entry.version and self.history.last_check(entry.name).version not in ("", entry.version):
                self._new_versions.add(entry.name)
        before = self.history.last_run(self.run.source, before=self.run.id)
        self._left_before = self.history.unfinished(before.id) if before else set()
        self._levels = Levels(self.settings.check.gate.delta, self.settings.false_discovery_rate, servers)
        # Not saved: after a kill, a new version that was compared but not recorded waits for the next sweep.
        self._superseded: dict[str, dict[str, str]] = {}  # Each with the packages that were checked.
        self._running: dict[str, CensusEntry] = {}
        self._refused_once: dict[str, ServerRecord] = {}
        self._second_tests: deque[Candidate] = deque()
        # New versions that their banks did not refuse. They wait until the executor is free.
        self._to_compare: list[tuple[CensusEntry, Subject, ServerReport, ServerRecord]] = []

    def visit_all(self) -> None:
        """Goes round again for servers that failed through our fault, or whose orchestrator was lost."""
        while self._left:
            self._visit_free()
            self._superseded.clear()
            self._left = self.lease.await_free(self._left)

    def _visit_free(self) -> None:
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
            entry = self._running.pop(request.target.name)
            if isinstance(result, ProbeIDError):
                self._save_failure(entry, result, repeats.failure_digest(entry, self.settings, result))
            elif not result.listing.tools:
                self._save(entry, _unchecked(entry, "it lists no tools"))
            else:
                self._keep(replace(entry, launch=request.target.launch), result)

    def _keep(self, entry: CensusEntry, recording: Recording) -> None:
        name, lifetime = bank_name(entry.name), timedelta(days=limits.CENSUS_BANK_DAYS)
        is_release = entry.name in self._superseded
        if not (is_release or self.lease.holds(entry.name)):
            return
        try:
            stored = self._recorded.save(
                name, entry.launch, recording, self.settings.fixture, replace=is_release, lifetime=lifetime
            )
        except UsageError as error:  # Such as a bank that is too large. One server must not end the sweep.
            self._save_failure(entry, error)
        else:
            self._save_first_sighting(entry, stored)

    def _save_first_sighting(self, entry: CensusEntry, stored: StoredBank) -> None:
        """Recording replays the whole bank, so it counts as a full check."""
        bank = stored.bank
        passed = repeats.digest(stored, bank.launch, self.settings.check, bank.recording.inventory)
        self._save(
            entry, replace(records.first_seen(entry.name, stored, entry.version), conditions_digest=passed)
        )

    def _candidates(self) -> Iterator[Candidate]:
        for names in (self._left & self._new_versions, self._left - self._new_versions):
            for entry in self._entries(names):
                yield from self._due_second_tests()
                if (entry.not_run or self._has_bank(entry)) and self.lease.claim(entry.name):
                    yield from self._candidate(entry)

    def _entries(self, names: set[str]) -> Iterable[CensusEntry]:
        return (entry for entry in self.listing if entry.name in names) if names else ()

    def _candidate(self, entry: CensusEntry) -> Iterator[Candidate]:
        """Yields nothing for an entry whose result is known without running it."""
        if entry.not_run is not None:
            self._save(entry, _unchecked(entry, entry.not_run.reason, entry.not_run.cause))
            return
        subject, is_admitted = Subject(entry.name, entry.launch, entry.secrets), self._is_admitted(entry)
        store, name = (self.store, entry.name) if is_admitted else (self._recorded, bank_name(entry.name))
        last = self.history.last_check(entry.name)
        try:
            stored = store.load(name, known=last.bank_digest)
            if is_admitted:
                subject = as_admitted(subject, stored.bank.launch)
            else:
                subject = replace_field(subject, launch=as_recorded(entry.launch, stored.bank.launch))
        except ProbeIDError as error:
            self._save_failure(entry, error)
            return
        is_of_this_sweep = not is_admitted and stored.bank.created >= self.run.started
        if is_of_this_sweep and not self.history.has_met(entry.name, stored.digest):
            self._save_first_sighting(entry, stored)  # Its orchestrator was lost just after saving the bank.
            return
        self._running[entry.name] = entry
        # A check that came to nothing may have been a full one that was about to refuse.
        is_retry = entry.name in self.lease.retaken or entry.name in self._left_before
        full_every = 1 if is_retry else self.settings.full_every
        yield repeats.candidate(subject, stored, self.settings.check, last, full_every)

    def _due_second_tests(self) -> Iterator[Candidate]:
        while self._second_tests:
            yield self._second_tests.popleft()

    def _has_bank(self, entry: CensusEntry) -> bool:
        return self._is_admitted(entry) or lexists(self._recorded.path(bank_name(entry.name)))

    def _is_admitted(self, entry: CensusEntry) -> bool:
        try:
            return entry.configured and lexists(self.store.path(entry.name))
        except ProbeIDError:
            return False

    def _conclude(self, candidate: Candidate) -> None:
        entry, report = self._running[candidate.name], candidate.conclude(self.store)
        if first := self._refused_once.pop(entry.name, None):  # It is kept however the second test ends.
            record = replace(first, e_value=self._levels.e_value(report.verdict == "refused"))
        elif candidate.error and report.verdict == "error" and self._is_our_failure(entry, candidate.error):
            del self._running[entry.name]
            self.lease.put_off(entry.name, str(candidate.error))
            return
        else:
            record = self._record(entry, candidate, report)
            if report.verdict == "refused" and not is_certain(report):
                if (level := self._levels.strict) is not None:
                    self._refused_once[entry.name] = record
                    self._second_tests.append(second_test(candidate, report, level))
                    return
                record = replace(record, e_value=self._levels.e_value(False))
        del self._running[entry.name]
        # Only a release moves a baseline, and only the very one that was just compared with it.
        is_release = (record.change, record.baseline) == ("new version", "recorded")
        if self.settings.follow_versions and is_release and record.verdict != "error":
            self._superseded[entry.name] = candidate.target.packages
            if record.verdict != "refused" and has_changed_code(report):
                self._to_compare.append((entry, candidate.as_installed, report, record))
                return
        self._save(entry, record)

    def _compare(self, entry: CensusEntry, new: Subject, report: ServerReport, record: ServerRecord) -> None:
        options = CompareOptions.after(self.settings.check, (f"--store={self._recorded.folder}",))
        is_ours = partial(self._is_our_failure, entry)
        try:
            update = Update(new, self._recorded.load(bank_name(entry.name)))
            report = with_comparison(
                report, update, self._recorded, options, self.executor, will_retry=is_ours
            )
        except ProbeIDError as error:
            del self._superseded[entry.name]
            self._save_failure(entry, error)
        else:
            self._save(entry, records.compared(record, report))

    def _record(self, entry: CensusEntry, candidate: Candidate, report: ServerReport) -> ServerRecord:
        before = self.history.recorded_version(entry.name, candidate.stored.digest)
        relabelled = bool(entry.version and before and entry.version != before)
        record = records.checked(candidate, report, entry.version, relabelled=relabelled)
        recorded = candidate.stored.path.is_relative_to(self._recorded.folder)
        e_value = None if report.verdict == "refused" else 0.0
        record = repeats.noted(record, candidate, self.history.last_check(entry.name))
        return replace(record, baseline="recorded" if recorded else "admitted", e_value=e_value)

    def _requests(self) -> Iterator[RecordingRequest]:
        archive, digest = self.settings.fixture, self.settings.fixture_digest
        for entry in self._entries(self._left):
            if entry.name in self._superseded or self._claim_for_recording(entry):
                self._running[entry.name] = entry
                target = Target(
                    entry.name,
                    entry.launch,
                    digest,
                    self.settings.check.sandbox,
                    packages=self._superseded.get(entry.name, {}),
                    stores=self._recorded.private_folders,
                )
                yield RecordingRequest(target, archive, entry.secrets, self.settings.admission)

    def _claim_for_recording(self, entry: CensusEntry) -> bool:
        """Never one with a bank: a check that came to nothing must not replace it."""
        if entry.not_run or self._has_bank(entry) or not self.lease.claim(entry.name):
            return False
        every, digest = self.settings.full_every, repeats.failure_digest(entry, self.settings)
        if failure := repeats.known_failure(self.history.of_server(entry.name, last=every), digest, every):
            self._save(entry, failure)
        return failure is None

    def _is_our_failure(self, entry: CensusEntry, error: ProbeIDError) -> bool:
        """A remote server that cannot be used is taken to be at fault itself."""
        if error.cause != CouldNotRunError.cause:
            return False
        if self.broker:
            with open_executor(self.broker):  # Raises if the fleet is gone: every server left would fail too.
                pass
        return entry.launch.url is None

    def _save_failure(self, entry: CensusEntry, error: ProbeIDError, digest: str | None = None) -> None:
        if self._is_our_failure(entry, error):
            self.lease.put_off(entry.name, str(error))
        else:
            record = _unchecked(entry, reason_for(error), error.cause)
            self._save(entry, replace(record, detail=error.detail, conditions_digest=digest))

    def _save(self, entry: CensusEntry, record: ServerRecord) -> None:
        """The first result ends the claim, so a new version's verdict stands when it is recorded."""
        if record.short_draws:
            record = replace(record, reason=f"{record.reason}; {repeats.SHORT_DRAW}")
        with self.history.transaction():
            if is_held := self.lease.release(entry.name):
                self.history.add(replace(record, run=self.run.id, status=entry.status))
        if is_held:
            self.on_saved()
        else:  # The baseline is for the orchestrator that took the server over to move.
            self._superseded.pop(entry.name, None)


def _unchecked(entry: CensusEntry, reason: str, cause: str | None = None) -> ServerRecord:
    verdict: Outcome = "error" if cause else "skipped"
    return ServerRecord(name=entry.name, verdict=verdict, reason=reason, cause=cause, version=entry.version)
