import dataclasses
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click
import msgspec

from probeid.errors import (
    CouldNotRunError,
    NoBankError,
    OutOfTimeError,
    ProbeIDError,
    UnknownKeyError,
    UntrustedBankError,
    UsageError,
)
from probeid.model.launch import Launch
from probeid.model.report import ServerReport
from probeid.secrets.placeholders import secret_names
from probeid.stats.gates.settings import GateSettings
from probeid_orchestrator.cli.options.admit import admission_options
from probeid_orchestrator.cli.options.check import show_report
from probeid_orchestrator.cli.options.common import (
    broker_option,
    json_option,
    store_option,
    store_words,
    yes_option,
)
from probeid_orchestrator.cli.options.configured import config_option, configured_servers, confirm_unrecorded
from probeid_orchestrator.cli.options.launch import LaunchCommand, LaunchFlags, launch_options
from probeid_orchestrator.cli.output.bank_view import print_admitted
from probeid_orchestrator.cli.output.progress import progress_bars
from probeid_orchestrator.engine.check import CheckOptions, Subject, failure_report
from probeid_orchestrator.engine.executors import open_executor
from probeid_orchestrator.engine.executors.interface import Executor
from probeid_orchestrator.launch.build import with_credentials_as_in
from probeid_orchestrator.launch.subjects import renewed_subject, successor_subject
from probeid_orchestrator.operations.admit import Admission, Approval, admit
from probeid_orchestrator.operations.bank_summary import BankSummary, summarize_bank
from probeid_orchestrator.operations.compare import CompareOptions, Update
from probeid_orchestrator.operations.review import has_changed_code, with_comparison
from probeid_orchestrator.operations.verify import verify
from probeid_orchestrator.reports.replay_command import permissions
from probeid_orchestrator.reports.text import printable
from probeid_orchestrator.store import PUBLISHING, Store, StoredBank


@click.command(cls=LaunchCommand)
@click.argument("names", nargs=-1, metavar="[NAME...]")
@config_option
@click.option("--replace", is_flag=True, help="Show what has changed, then supersede the bank.")
@click.option("--reason", default="", metavar="TEXT", help="With --replace: why, for the approval's record.")
@click.option("--reset", is_flag=True, help="With --replace: keep none of the earlier admission's settings.")
@yes_option
@launch_options
@admission_options
@broker_option
@store_option
@json_option
def command(
    names: tuple[str, ...],
    configs: tuple[Path, ...],
    replace: bool,
    reason: str,
    reset: bool,
    yes: bool,
    launch: LaunchFlags,
    admission: Admission,
    broker: str | None,
    store: Store,
    as_json: bool,
) -> None:
    """Record how a server that you trust behaves, and sign that as the bank NAME.

    Give the server as a command after --, or with --url. Otherwise the servers, or those named, come from
    --config or from the usual places. `admit NAME --replace` alone records the admitted launch anew.
    """
    if launch.given and (configs or len(names) != 1):
        raise UsageError("A command or --url needs exactly one NAME, and no --config.")
    if (reason or reset) and not replace:
        raise UsageError(f"{'--reason' if reason else '--reset'} goes with --replace.")
    approval = Approval(reason, keeps_settings=not reset) if replace else None
    renewal = replace and len(names) == 1 and not configs and names[0] in store.names()
    alone = launch.given or renewal
    try:
        if alone:
            servers: list[Subject | ServerReport] = [_named_server(names[0], launch, store, approval)]
        else:
            servers = _from_configs(configs, launch, names, store)
        if not alone and not configs:
            confirm_unrecorded([server for server in servers if isinstance(server, Subject)], store, yes)
        with open_executor(broker) as executor:
            run = _Admissions(admission, store, executor, approval, yes, as_json)
            outcomes = [run.outcome(server, raises=alone and not as_json) for server in _once_each(servers)]
    except (CouldNotRunError, UntrustedBankError) as error:
        if as_json:
            _print_json([failure_report(name, error) for name in names or ("admit",)])
        raise
    failed = [outcome for outcome in outcomes if isinstance(outcome, ServerReport)]
    if len(failed) < len(outcomes) and store.in_repository():
        _say(f"Warning: {PUBLISHING}")
    if as_json:
        _print_json(outcomes)
    if failed:
        is_usage = {each.cause for each in failed} <= {UsageError.cause, OutOfTimeError.cause}
        raise click.exceptions.Exit(2 if is_usage else 4)


def _from_configs(
    configs: Sequence[Path], launch: LaunchFlags, names: Sequence[str], store: Store
) -> list[Subject | ServerReport]:
    try:
        return configured_servers(configs, launch, names, store, admitting=True)
    except UsageError as error:
        if configs or not names:
            raise
        raise UsageError(f"{error} To give a command, put -- before it.") from None


def _named_server(name: str, launch: LaunchFlags, store: Store, approval: Approval | None) -> Subject:
    store.check_writable(name, replace=approval is not None)
    if not launch.given:
        return renewed_subject(name, store.load(name, allow_expired=True).bank.launch, **launch.settings())
    typed = launch.subject(name)
    if approval and approval.keeps_settings:
        with suppress(NoBankError, UntrustedBankError):
            admitted = store.load(name, allow_expired=True).bank.launch
            subject = successor_subject(typed, admitted)
            notes = _inheritance_notes(admitted, typed.launch, subject.launch)
            return dataclasses.replace(subject, notes=(*subject.notes, *notes))
    return typed


def _inheritance_notes(admitted: Launch, typed: Launch, launch: Launch) -> list[str]:
    kept = [
        *(f"--env {key}" for key in launch.env if key not in typed.env),
        *(f"--mount {path}" for path in launch.mounts if path not in typed.mounts),
        *(f"--data {path}" for path in launch.data_paths if path not in typed.data_paths),
    ]
    dropped = [
        *(f"the secret {name}" for name in sorted(secret_names(admitted) - secret_names(launch))),
        *(word for word in permissions(admitted) if word not in permissions(launch)),
    ]
    notes = {"Kept from the earlier admission": kept, "Not kept unless you give them again": dropped}
    return [f"{label}: {', '.join(items)}." for label, items in notes.items() if items]


@dataclass(frozen=True)
class _Admissions:
    admission: Admission
    store: Store
    executor: Executor
    approval: Approval | None  # None without --replace.
    yes: bool
    quiet: bool

    def outcome(self, server: Subject | ServerReport, raises: bool) -> BankSummary | ServerReport:
        """One server's failure does not stop the rest."""
        if isinstance(server, Subject):
            try:
                summary = summarize_bank(self._admit(server))
            except ProbeIDError as error:
                if raises:
                    raise
                server = failure_report(server.name, error, server.source)
            else:
                if not self.quiet:
                    print_admitted(summary)
                return summary
        _say(f"probeid: {server.name} was not admitted: {server.reason}")
        for line in server.detail.splitlines():
            _say(f"  | {line}")
        return server

    def _admit(self, subject: Subject) -> StoredBank:
        approval, replace = self.approval, self.approval is not None
        self.store.check_writable(subject.name, replace)
        for note in subject.notes:
            _say(f"{subject.name}: {note}")
        if approval and (earlier := self._earlier(subject.name)):
            approval = dataclasses.replace(approval, review=self._review(subject, earlier))
        with progress_bars() as listener:
            stored = admit(
                subject,
                self.admission,
                self.store,
                self.executor,
                listener,
                replace=replace,
                approved=approval,
            )
        if replace and stored.approval_path.exists():
            _say(f"{subject.name}: commit the record of this approval with the bank: {stored.approval_path}")
        return stored

    def _earlier(self, name: str) -> StoredBank | None:
        try:
            return self.store.load(name, allow_expired=True)
        except NoBankError:
            return None
        except UntrustedBankError as error:
            _say(f"{name}: the bank in place is not trusted, so nothing can be compared with it.")
            if isinstance(error, UnknownKeyError):
                _say(f"{name}: {error}.")
            return None

    def _review(self, subject: Subject, earlier: StoredBank) -> ServerReport:
        built = with_credentials_as_in(earlier.bank.launch, subject.launch, subject.secrets)
        subject = dataclasses.replace(subject, launch=built.launch, secrets=built.secrets)
        timeout, sandbox = self.admission.options.timeout, self.admission.sandbox
        options = CheckOptions(GateSettings(full=True), timeout=timeout, sandbox=sandbox)
        with progress_bars() as listener:
            report = verify(earlier, subject, self.store, options, self.executor, listener, waive=False)
            if has_changed_code(server := report.servers[0]):
                comparing = CompareOptions.after(options, store_words())
                update = Update(subject, earlier)
                server = with_comparison(server, update, self.store, comparing, self.executor, listener)
                report = msgspec.structs.replace(report, verdict=server.verdict, servers=(server,))
        _say(f"Compared with the bank of {earlier.bank.created:%Y-%m-%d}, which is kept under earlier/:")
        show_report(report, stderr=True)
        asks = report.verdict != "accepted" and not self.yes and sys.stdin.isatty()
        if asks and not click.confirm("Trust the server as it is now?", err=True):
            raise UsageError(f"The bank of {subject.name} was left as it was.")
        return server


def _once_each(servers: list[Subject | ServerReport]) -> list[Subject | ServerReport]:
    """Several clients often list one server. A name has one bank, which `audit` holds them all to."""
    first: dict[str, Subject | ServerReport] = {}
    for server in servers:
        if not isinstance(first.get(server.name), Subject):
            first[server.name] = server
    return list(first.values())


def _print_json(outcomes: Sequence[BankSummary | ServerReport]) -> None:
    document = {
        "schema": "probeid.admission/1",
        "verdict": "admitted" if all(isinstance(outcome, BankSummary) for outcome in outcomes) else "error",
        "servers": [_as_json(outcome) for outcome in outcomes],
    }
    click.echo(msgspec.json.format(msgspec.json.encode(document)))


def _as_json(outcome: BankSummary | ServerReport) -> dict[str, object]:
    if isinstance(outcome, BankSummary):
        return {"verdict": "admitted", **msgspec.structs.asdict(outcome)}
    return {part: getattr(outcome, part) for part in ("name", "verdict", "cause", "reason", "detail")}


def _say(line: str) -> None:
    click.echo(printable(line), err=True)
