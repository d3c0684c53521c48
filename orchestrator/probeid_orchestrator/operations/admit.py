"""Records a trusted server and signs its bank."""

import dataclasses
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from msgspec import structs
from msgspec.structs import replace

from probeid.bank import fixture
from probeid.bank.model import Bank, Recording
from probeid.bank.renewal import keeps_entries, with_tools_renewed
from probeid.errors import NoBankError, UntrustedBankError, UsageError
from probeid.exploration.files.default_fixture import default_fixture
from probeid.exploration.knowledge.harm import is_write
from probeid.model.calls import Call
from probeid.model.launch import SandboxName, Target
from probeid.model.report import ServerReport
from probeid.model.values import leaves
from probeid.secrets.placeholders import Redactor
from probeid_orchestrator.engine.check import Subject, check_timeout
from probeid_orchestrator.engine.executors.interface import Executor, RecordingRequest
from probeid_orchestrator.engine.launch_check import check_launch
from probeid_orchestrator.events import Advanced, Listener, ignore
from probeid_orchestrator.known_replies.scrubbing import scrubbed
from probeid_orchestrator.launch.no_account import without_account
from probeid_orchestrator.reports import approval
from probeid_orchestrator.store import Store, StoredBank
from probeid_orchestrator.store.fixtures import read_fixture
from probeid_workers.admission.options import NOT_ASKED_FOR, AdmissionOptions, Conditions, Progress

LIFETIME = timedelta(days=365)


@dataclass(frozen=True)
class Admission:
    """How a server is to be recorded, and how long its bank lasts."""

    fixture: bytes | None = None  # None means the default one.
    options: AdmissionOptions = field(default_factory=AdmissionOptions)
    sandbox: SandboxName | None = None
    lifetime: timedelta | None = None  # None means `LIFETIME`.

    def __post_init__(self) -> None:
        check_timeout(self.options.timeout)
        if self.options.probes is not None and self.options.probes < 1:
            raise UsageError(f"--probes must be at least 1, not {self.options.probes}.")
        if not self.options.budget > 0:
            raise UsageError(f"--budget is a number of seconds: give more than 0, not {self.options.budget}.")

    @property
    def archive(self) -> bytes:
        return fixture_archive(None, ()) if self.fixture is None else self.fixture

    def renewing(self, earlier: Bank) -> "Admission":
        """Keeps the settings that the replaced bank holds, unless others were given."""
        given = (each for each in earlier.recording.entries if each.example)
        examples = self.options.examples or tuple(tuple(step.call for step in each.steps) for each in given)
        rules = self.options.rules or earlier.recording.rules
        options = replace(
            self.options, rules=rules, examples=examples, examples_are_kept=not self.options.examples
        )
        if keeps_entries(earlier.recording, options.tools):
            if self.fixture not in (None, earlier.fixture):
                raise UsageError("The other tools' entries need their fixture: drop --fixture, or --tool.")
            kept = earlier.recording
            options = replace(options, conditions=Conditions(kept.upstream, kept.fixed_folders, kept.watch))
        profiles = earlier.recording.profiles
        chosen = tuple(tool for tool, profile in profiles.items() if profile.skipped != NOT_ASKED_FOR)
        if not options.tools and len(chosen) < len(profiles):
            options = replace(options, tools=chosen, tools_are_kept=True)
        archive = earlier.fixture if self.fixture is None else self.fixture
        lifetime = earlier.expires - earlier.created if self.lifetime is None else self.lifetime
        return Admission(archive, options, self.sandbox, lifetime)


@dataclass(frozen=True)
class Approval:
    """Why a bank is replaced, and what was found when the server was checked against it."""

    reason: str = ""
    review: ServerReport | None = None
    keeps_settings: bool = True

    @property
    def witnesses(self) -> tuple[tuple[Call, ...], ...]:
        """The calls on which the versions differed. An entry cannot hold the surroundings of one."""
        review = self.review
        found = (one for tool in review.tools for one in tool.evidence) if review else ()
        return tuple(one.witness.case.calls for one in found if one.witness and one.witness.case.calls)

    def found_drift_only_in(self, tools: Collection[str]) -> bool:
        """Whether the whole bank was read, and all but these tools are as admitted."""
        review = self.review
        if review is None or review.verdict == "error" or review.evidence:
            return False
        return all(tool.verdict in ("accepted", "skipped") or tool.name in tools for tool in review.tools)


def _may_harm(calls: tuple[Call, ...], earlier: StoredBank | None) -> bool:
    """A tool that is marked read-only may later be probed on live data."""
    listing = earlier.bank.recording.listing if earlier else None
    marked = (
        one for one in calls if not listing or one.tool not in listing.tools or listing.is_read_only(one.tool)
    )
    return any(is_write(text) for one in marked for _, text in leaves(one.arguments) if isinstance(text, str))


def fixture_archive(folder: Path | None, stores: tuple[str, ...]) -> bytes:
    return fixture.pack(default_fixture()) if folder is None else read_fixture(folder, stores)


def record(
    subject: Subject, admission: Admission, store: Store, executor: Executor, listener: Listener = ignore
) -> Recording:
    def advance(progress: Progress) -> None:
        listener(Advanced(subject.name, progress.stage, progress.done, progress.total))

    archive = admission.archive
    target = Target(
        subject.name, subject.launch, fixture.digest(archive), admission.sandbox, stores=store.private_folders
    )
    known = tuple(scrubbed(admission.options.known_replies, subject.secrets.values()))
    request = RecordingRequest(
        target, archive, subject.secrets, replace(admission.options, known_replies=known)
    )
    recording = executor.record(request, advance)
    if not recording.listing.tools:
        raise UsageError(f"{subject.name} lists no tools, so there is nothing to record.")
    return recording


def admit(
    subject: Subject,
    admission: Admission,
    store: Store,
    executor: Executor,
    listener: Listener = ignore,
    *,
    replace: bool = False,
    approved: Approval | None = None,
) -> StoredBank:
    store.check_writable(subject.name, replace)
    approved, earlier = approved or Approval(), None
    if supersedes := replace and subject.name in store.names():
        with suppress(NoBankError, UntrustedBankError):
            earlier = store.load(subject.name, allow_expired=True)
    if earlier and approved.keeps_settings:
        admission = admission.renewing(earlier.bank)
    kept = earlier.bank if earlier and admission.options.conditions else None
    if kept and (refusal := check_launch(kept, subject).evidence):
        raise UsageError(f"--tool cannot approve this, as it bears on every tool: {refusal[0].summary}.")
    if witnesses := [calls for calls in approved.witnesses if not _may_harm(calls, earlier)]:
        options = admission.options
        is_kept = options.examples_are_kept or not options.examples
        options = structs.replace(
            options, examples=(*options.examples, *witnesses), examples_are_kept=is_kept
        )
        admission = dataclasses.replace(admission, options=options)
    subject, recording, notes = without_account(
        subject, admission.sandbox, lambda filled: record(filled, admission, store, executor, listener)
    )
    recording = structs.replace(recording, notes=(*notes, *recording.notes))
    if kept:
        tools = admission.options.tools
        recording = with_tools_renewed(
            kept.recording, recording, tools, signs_code=approved.found_drift_only_in(tools)
        )
    name, archive = subject.name, admission.archive
    lifetime = LIFETIME if admission.lifetime is None else admission.lifetime
    waivers = tuple(one for one in kept.waivers if one.tool not in admission.options.tools) if kept else ()
    stored = store.save(
        name, subject.launch, recording, archive, replace=replace, lifetime=lifetime, waivers=waivers
    )
    if supersedes:
        reason = Redactor(subject.secrets).text(approved.reason)
        before = _version(earlier) if earlier else None
        store.save_approval(stored, approval.render(before, _version(stored), approved.review, reason))
    return stored


def _version(stored: StoredBank) -> approval.Version:
    return approval.Version(stored.bank, stored.digest, stored.key_id)
