"""Records a trusted server and signs its bank."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from msgspec.structs import replace

from probeid import limits
from probeid.bank import fixture
from probeid.bank.model import Bank, Recording
from probeid.errors import NoBankError, StartError, UntrustedBankError, UsageError
from probeid.exploration.files.default_fixture import default_fixture
from probeid.model.launch import SandboxName, Target
from probeid.secrets.placeholders import require_secrets
from probeid_orchestrator.engine.check import Subject, check_timeout
from probeid_orchestrator.engine.executors.interface import Executor, RecordingRequest
from probeid_orchestrator.events import Advanced, Listener, ignore
from probeid_orchestrator.known_replies.scrubbing import scrubbed
from probeid_orchestrator.launch.no_account import demanded_credentials, unset_credentials, with_dummies
from probeid_orchestrator.store import Store, StoredBank
from probeid_orchestrator.store.fixtures import read_fixture
from probeid_workers.admission.options import AdmissionOptions, Progress


@dataclass(frozen=True)
class Admission:
    """How a server is to be recorded, and how long its bank lasts."""

    fixture: bytes | None = None  # None means the default one.
    options: AdmissionOptions = field(default_factory=AdmissionOptions)
    sandbox: SandboxName | None = None
    lifetime: timedelta = timedelta(days=365)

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
        """Keeps the fixture, rules and examples of the bank that is replaced, unless others were given."""
        given = (each for each in earlier.recording.entries if each.example)
        examples = self.options.examples or tuple(tuple(step.call for step in each.steps) for each in given)
        rules = self.options.rules or earlier.recording.rules
        options = replace(self.options, rules=rules, examples=examples)
        archive = earlier.fixture if self.fixture is None else self.fixture
        return Admission(archive, options, self.sandbox, self.lifetime)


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


def _record_without_account(
    subject: Subject, admission: Admission, store: Store, executor: Executor, listener: Listener
) -> tuple[Subject, Recording]:
    """A real host would turn a dummy away, so only an isolated server gets any."""
    if not Target(subject.name, subject.launch, "", admission.sandbox).isolated:
        require_secrets(subject.launch, subject.secrets)
        return subject, record(subject, admission, store, executor, listener)
    names = unset_credentials(subject)
    notes = [f"{name} is not set, so it got a placeholder." for name in names]
    retries = limits.CREDENTIAL_RETRIES
    while True:
        subject = with_dummies(subject, names)
        try:
            recording = record(subject, admission, store, executor, listener)
        except StartError as failure:
            names = demanded_credentials(subject, failure)
            if not names or not retries:
                raise
            retries -= 1
            notes += [
                f"The server would not start without {name}, so it got a placeholder." for name in names
            ]
        else:
            return subject, replace(recording, notes=(*notes, *recording.notes))


def admit(
    subject: Subject,
    admission: Admission,
    store: Store,
    executor: Executor,
    listener: Listener = ignore,
    *,
    replace: bool = False,
) -> StoredBank:
    store.check_writable(subject.name, replace)
    if replace:
        with suppress(NoBankError, UntrustedBankError):
            admission = admission.renewing(store.load(subject.name, allow_expired=True).bank)
    subject, recording = _record_without_account(subject, admission, store, executor, listener)
    name, archive = subject.name, admission.archive
    return store.save(name, subject.launch, recording, archive, replace=replace, lifetime=admission.lifetime)
