"""Runs an update beside the version before it."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from dataclasses import replace as replace_field
from typing import Any

from msgspec.structs import replace

from probeid import limits
from probeid.bank import codec, fixture
from probeid.errors import CodeGoneError, UsageError
from probeid.launchers import parse
from probeid.model.comparison import Case
from probeid.model.launch import SandboxName, Target, Watch
from probeid.model.report import COMPARISON, CodeReport, Evidence, Report, ServerReport
from probeid_orchestrator.engine.check import CheckOptions, Subject, check_timeout
from probeid_orchestrator.engine.executors.interface import ComparisonRequest, Executor
from probeid_orchestrator.engine.launch_check import check_launch
from probeid_orchestrator.engine.run import ReportBuilder
from probeid_orchestrator.events import Advanced, Listener, ignore
from probeid_orchestrator.launch import revisions
from probeid_orchestrator.launch.build import available_secrets
from probeid_orchestrator.launch.no_account import unset_credentials, with_dummies, without_account
from probeid_orchestrator.launch.subjects import build_subject, candidate_subject
from probeid_orchestrator.operations.admit import fixture_archive
from probeid_orchestrator.reports.replay_command import command_line, launch_words
from probeid_orchestrator.store import Store, StoredBank
from probeid_workers.admission.options import AdmissionOptions, Progress
from probeid_workers.comparison.job import ComparisonJob

UNNAMED = "server"  # What two versions with no bank are called.
GUARANTEE = (
    "Each difference showed again in two or more fresh processes of the new version, and in none of the old. "
    "An update is accepted only if all of its own changed code ran, and only for the inputs that were tried."
)


@dataclass(frozen=True)
class CompareOptions:
    """What the user may choose about a comparison."""

    tools: tuple[str, ...] = ()
    budget: float = limits.COMPARISON_SECONDS
    timeout: float | None = None
    sandbox: SandboxName | None = None
    seed: int | None = None
    fixture: bytes | None = None  # In place of the bank's, or of the default one.
    case: Case | None = None
    replay_words: tuple[str, ...] = ()  # What a replay needs beside the launches, such as the store.

    def __post_init__(self) -> None:
        check_timeout(self.timeout)
        if not self.budget > 0:
            raise UsageError(f"--budget is a number of seconds: give more than 0, not {self.budget}.")

    @staticmethod
    def after(check: CheckOptions, replay_words: tuple[str, ...] = ()) -> "CompareOptions":
        """For a comparison that follows a check against the bank."""
        return CompareOptions(
            check.tools,
            timeout=check.timeout,
            sandbox=check.sandbox,
            seed=check.seed,
            replay_words=replay_words,
        )


@dataclass(frozen=True)
class Update:
    """A new version, with the bank that its old version was admitted in, the old version itself, or both."""

    new: Subject
    stored: StoredBank | None = None
    old: Subject | None = None
    revision: str = ""  # The old version is the new one's launch at this git revision.


def parse_case(text: str) -> Case:
    try:
        case = codec.decode(text.encode(errors="surrogateescape"), Case)
    except codec.DecodeError as error:
        raise UsageError("--case takes the JSON that `probeid compare` printed.", error.detail) from None
    if not 0 <= case.repeats <= 2 * limits.REPEATED_CALLS or not all(case.earlier):
        raise UsageError("--case has a number of repeats that cannot be used, or an empty group of calls.")
    return case


def update_from(text: str, new: Subject, stored: StoredBank | None, **settings: Any) -> Update:
    """`text` is what --from was given, and `settings` are those of `build_subject`."""
    if text.startswith(revisions.PREFIX):
        return Update(new, stored, revision=text.removeprefix(revisions.PREFIX) or "HEAD")
    try:
        command = shlex.split(text)
    except ValueError as error:
        raise UsageError(f"--from takes a command in one pair of quotes: {str(error).lower()}.") from None
    if not command:
        raise UsageError("--from takes the old version's command, or git:REVISION.")
    old = build_subject(new.name, command=command, **settings)
    return Update(new, stored, candidate_subject(new.name, stored.bank.launch, old) if stored else old)


def compare(
    update: Update, store: Store, options: CompareOptions, executor: Executor, listener: Listener = ignore
) -> Report:
    run = ReportBuilder(CheckOptions(seed=options.seed), listener)
    report = compare_versions(update, store, options, executor, listener)
    if update.stored:
        evidence, warnings = check_launch(update.stored.bank, update.new)
        report = replace(
            report, evidence=(*evidence, *report.evidence), warnings=(*warnings, *report.warnings)
        )
        report = replace(report, verdict="refused", reason=evidence[0].summary) if evidence else report
    run.add(report)
    return run.finish(replace(run.report(), guarantee=GUARANTEE, gate=COMPARISON, delta=0.0, tolerance=0.0))


def compare_versions(
    update: Update, store: Store, options: CompareOptions, executor: Executor, listener: Listener = ignore
) -> ServerReport:
    def advance(progress: Progress) -> None:
        listener(Advanced(update.new.name, progress.stage, progress.done, progress.total))

    with _old_version(update) as old:

        def run(new: Subject) -> ServerReport:
            dummies = {*unset_credentials(old), *new.launch.env.keys() - update.new.launch.env.keys()}
            filled = with_dummies(old, dummies) if not update.stored else old
            return executor.compare(_request(filled, new, update.stored, store, options), advance)

        new, report, notes = without_account(update.new, options.sandbox, run)
    words = list(_replay_words(replace_field(update, new=new), options))
    bank, comparison = update.stored, report.comparison
    return replace(
        report,
        tools=tuple(replace(tool, evidence=_with_replay(tool.evidence, words)) for tool in report.tools),
        evidence=_with_replay(report.evidence, words),
        code=CodeReport(state="different", summary="The code differs from what was admitted.")
        if bank and comparison and (comparison.changes or comparison.packages or comparison.unmeasured)
        else None,
        bank=bank.bank.name if bank else None,
        bank_digest=bank.digest if bank else None,
        source=new.source,
        launch=new.launch,
        sandbox=options.sandbox,
        warnings=(*notes, *report.warnings),
    )


@contextmanager
def _old_version(update: Update) -> Iterator[Subject]:
    new, bank = update.new, update.stored.bank if update.stored else None
    if new.launch.url or (bank and bank.launch.url):
        raise UsageError("A remote server's old version cannot be run: check it with `probeid verify`.")
    if update.revision:
        with revisions.at_revision(new, update.revision) as old:
            yield old
    elif update.old:
        yield update.old
    else:
        assert bank is not None
        is_pinned = parse(bank.launch.command) and bank.recording.listing.packages
        if not bank.recording.inventory and not is_pinned:
            raise CodeGoneError(
                f"The bank of {new.name} has no digests of its code, so the admitted version cannot be told "
                "from this one. Say where it is with --from 'COMMAND' or --from git:REVISION."
            )
        allowed = tuple(dict.fromkeys((*bank.launch.allowed_tools, *new.launch.allowed_tools)))
        launch = replace(bank.launch, allowed_tools=allowed)
        yield Subject(new.name, launch, available_secrets(launch, new.secrets))


def _request(
    old: Subject, new: Subject, stored: StoredBank | None, store: Store, options: CompareOptions
) -> ComparisonRequest:
    recording = stored.bank.recording if stored else None
    archive = options.fixture or (stored.bank.fixture if stored else fixture_archive(None, ()))
    target = Target(
        new.name,
        new.launch,
        fixture.digest(archive),
        options.sandbox,
        packages=dict(new.packages),
        upstream=recording.upstream if recording else None,
        watch=recording.watch if recording else Watch(),
        stores=stored.stores if stored else store.private_folders,
    )
    calls = [
        (tuple(step.call for step in one.steps), one.example)
        for one in (recording.entries if recording else ())
    ]
    settings = AdmissionOptions(
        tools=options.tools,
        examples=tuple(one for one, is_example in calls if is_example),
        examples_are_kept=True,
        rules=recording.rules if recording else (),
        budget=options.budget,
        timeout=options.timeout,
        seed=options.seed,
    )
    job = ComparisonJob(
        replace(target, launch=old.launch, packages=recording.listing.packages if recording else {}),
        target,
        settings,
        recording.inventory if recording else None,
        tuple(one for one, _ in calls),
        options.case,
    )
    return ComparisonRequest(job, archive, {"old": old.secrets, "new": new.secrets})


def _replay_words(update: Update, options: CompareOptions) -> Iterator[str]:
    """All but the case. Launch options hold for both versions, so the old one's own go with its command."""
    new = update.new.launch
    yield from [update.stored.bank.name] if update.stored else []
    yield from options.replay_words
    yield from [f"--sandbox={options.sandbox}"] if options.sandbox else []
    if update.revision:
        yield f"--from={revisions.PREFIX}{update.revision}"
    elif update.old:
        old = update.old.launch
        own = [f"{name}={value}" for name, value in old.env.items() if new.env.get(name) != value]
        yield f"--from={shlex.join([*(['env', *own] if own else []), *old.command])}"
        yield from (f"--mount={path}" for path in old.mounts if path not in new.mounts)
    if not update.stored or new != update.stored.bank.launch:
        yield from launch_words(new)


def _with_replay(evidence: Sequence[Evidence], words: Sequence[str]) -> tuple[Evidence, ...]:
    def command(case: Case) -> str:
        return command_line(["compare", f"--case={codec.encode(case).decode()}", *words])

    return tuple(
        replace(one, witness=replace(one.witness, replay=command(one.witness.case))) if one.witness else one
        for one in evidence
    )
