"""Records a trusted server, ready to be signed."""

from dataclasses import dataclass
from pathlib import Path

from probeid.bank import fixture
from probeid.bank.model import Recording
from probeid.errors import UsageError
from probeid.launch import SandboxName, Target
from probeid.probes.default_fixture import default_fixture
from probeid_orchestrator.candidate import Subject
from probeid_orchestrator.events import Advanced, Listener, ignore
from probeid_orchestrator.executors.interface import Executor
from probeid_orchestrator.store.fixtures import read_fixture
from probeid_workers.admission.options import AdmissionOptions, Progress


@dataclass(frozen=True)
class Admission:
    fixture: bytes
    options: AdmissionOptions
    sandbox: SandboxName | None = None


def fixture_archive(folder: Path | None) -> bytes:
    return fixture.pack(default_fixture()) if folder is None else read_fixture(folder)


def record(subject: Subject, admission: Admission, executor: Executor, listener: Listener = ignore) -> Recording:
    def advance(progress: Progress) -> None:
        listener(Advanced(subject.name, progress.stage, progress.done, progress.total))

    target = Target(subject.name, subject.launch, fixture.digest(admission.fixture), admission.sandbox)
    recording = executor.record(target, admission.fixture, subject.secrets, admission.options, advance)
    if not recording.listing.tools:
        raise UsageError(f"{subject.name} lists no tools, so there is nothing to record.")
    return recording
