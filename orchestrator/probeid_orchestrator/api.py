"""What `import probeid` gives. Each function does what the command of its name does; see docs/python.md."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import TypedDict, TypeVar, Unpack, cast, get_args

from probeid.errors import CouldNotRunError, NeedsWslError, ProbeIDError, UntrustedBankError, UsageError
from probeid.model.calls import Call
from probeid.model.launch import OAuthClient, SandboxName
from probeid.model.masks import Rule, parse_rule
from probeid.model.report import Report, ServerReport, ToolReport
from probeid.stats.gates.settings import GateSettings

if sys.platform == "win32":  # Before the imports that fail there.
    raise NeedsWslError

from probeid_orchestrator.configs import Choices
from probeid_orchestrator.engine.check import CheckOptions, Subject
from probeid_orchestrator.engine.executors import open_executor
from probeid_orchestrator.events import Event, Listener, ignore
from probeid_orchestrator.known_replies.files import read_replies
from probeid_orchestrator.launch.subjects import (
    build_subject,
    candidate_subject,
    with_settings,
)
from probeid_orchestrator.operations import admit as admission
from probeid_orchestrator.operations import audit as auditing
from probeid_orchestrator.operations import compare as comparison
from probeid_orchestrator.operations import selection
from probeid_orchestrator.operations import verify as verification
from probeid_orchestrator.operations.bank_summary import BankSummary, summarize_bank
from probeid_orchestrator.operations.configured import as_subjects, enabled_entries
from probeid_orchestrator.reports import render
from probeid_orchestrator.store import Home, Store, StoredBank
from probeid_workers.admission.options import AdmissionOptions

__all__ = [
    "BankSummary",
    "Call",
    "CouldNotRunError",
    "OAuthClient",
    "ProbeIDError",
    "Report",
    "Server",
    "ServerReport",
    "ToolReport",
    "UntrustedBankError",
    "UsageError",
    "admit",
    "admit_async",
    "audit",
    "audit_async",
    "compare",
    "compare_async",
    "parse_rule",
    "render",
    "select",
    "select_async",
    "verify",
    "verify_async",
]

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Server:
    """How to start or reach a server: a `command` or a `url`, and the launch flags of the same names."""

    command: Sequence[str] = ()
    url: str | None = None
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: Sequence[str] = ()
    mounts: Sequence[str] = ()
    data: Sequence[str] = ()
    network: bool = False
    allowed_tools: Sequence[str] = ()
    allow_scripts: bool = False
    oauth: bool | OAuthClient = False


class RunSettings(TypedDict, total=False):
    """The keywords that every function that runs a server takes."""

    store: str | Path
    broker: str | None
    sandbox: SandboxName | None
    tools: Sequence[str]
    timeout: float | None
    seed: int | None
    on_event: Listener


class AdmitSettings(RunSettings, total=False):
    """The keywords of `admit`."""

    probes: int
    fixture: str | Path
    examples: Iterable[Call | Sequence[Call]]
    replies: Sequence[str | Path]
    rules: Iterable[Rule]
    budget: float
    lifetime: timedelta
    replace: bool


class CheckSettings(RunSettings, total=False):
    """The keywords of `verify`."""

    delta: float
    tolerance: float
    full: bool
    depth: int
    strict: bool
    gate: str
    distance: str


class AuditSettings(CheckSettings, total=False):
    """The keywords of `audit`."""

    names: Sequence[str]
    compare: bool
    network: bool
    allowed_tools: Sequence[str]
    allow_scripts: bool


class SelectSettings(CheckSettings, total=False):
    """The keywords of `select`."""

    intent: str | None


class CompareSettings(RunSettings, total=False):
    """The keywords of `compare`."""

    old: Server | str  # As `--from` gives it.
    budget: float
    fixture: str | Path


def admit(name: str, server: Server, **settings: Unpack[AdmitSettings]) -> BankSummary:
    """Records and signs a bank. Raises a `ProbeIDError` if it cannot."""
    _check_names(settings, AdmitSettings.__optional_keys__)
    defaults = admission.Admission()
    options = AdmissionOptions(
        probes=settings.get("probes", defaults.options.probes),
        tools=tuple(settings.get("tools", ())),
        examples=tuple(
            (each,) if isinstance(each, Call) else tuple(each) for each in settings.get("examples", ())
        ),
        known_replies=read_replies(settings.get("replies", ())),
        rules=tuple(settings.get("rules", ())),
        budget=settings.get("budget", defaults.options.budget),
        timeout=settings.get("timeout"),
        seed=settings.get("seed"),
    )
    store, folder = _store(settings), settings.get("fixture")
    fixture = None if folder is None else admission.fixture_archive(Path(folder), store.private_folders)
    plan = admission.Admission(
        fixture, options, settings.get("sandbox"), settings.get("lifetime", defaults.lifetime)
    )
    subject, replace = _subject(name, server), settings.get("replace", False)
    with open_executor(_broker(settings)) as executor:
        listener = settings.get("on_event", ignore)
        return summarize_bank(admission.admit(subject, plan, store, executor, listener, replace=replace))


def verify(name: str, server: Server | None = None, **settings: Unpack[CheckSettings]) -> Report:
    """Checks `server`, or the admitted launch. A refusal is a report; an untrusted bank is raised."""
    check = prepare_check(name, server, settings)
    with open_executor(_broker(settings)) as executor:
        return verification.verify(*check, executor, settings.get("on_event", ignore))


def prepare_check(
    name: str, server: Server | None, settings: CheckSettings
) -> tuple[StoredBank, Subject, Store, CheckOptions]:
    """What `verify` and the guard both start from."""
    _check_names(settings, CheckSettings.__optional_keys__)
    options, store = _check_options(settings), _store(settings)
    stored = store.load(name)
    subject = candidate_subject(name, stored.bank.launch, _subject(name, server) if server else None)
    return stored, subject, store, options


def audit(config: str | Path | Sequence[str | Path], **settings: Unpack[AuditSettings]) -> Report:
    """Checks each enabled server of the client configs against the bank of its name.

    Only a config that cannot be read is raised. Whatever is wrong with one server or its bank is reported.
    """
    _check_names(settings, AuditSettings.__optional_keys__)
    options, store = _check_options(settings), _store(settings)
    paths = list(dict.fromkeys(map(Path, [config] if isinstance(config, str | Path) else config)))
    if not paths:
        raise UsageError("Name at least one MCP client config.")
    names = settings.get("names", ())
    entries = enabled_entries(paths, Choices(may_lack=True), names, were_named=True, store=store)
    allowed = {key: value for key, value in settings.items() if key in Server.__annotations__}
    servers = [
        with_settings(server, **allowed) if isinstance(server, Subject) else server
        for server in as_subjects(entries)
    ]
    words = (f"--store={settings['store']}",) if "store" in settings else ()
    comparing = comparison.CompareOptions.after(options, words) if settings.get("compare") else None
    with open_executor(_broker(settings)) as executor:
        return auditing.audit(servers, store, options, executor, settings.get("on_event", ignore), comparing)


def compare(name: str, server: Server | None = None, **settings: Unpack[CompareSettings]) -> Report:
    """Runs `server`, or the admitted launch resolved afresh, beside the admitted version or `old`."""
    _check_names(settings, CompareSettings.__optional_keys__)
    store, old, folder = _store(settings), settings.get("old"), settings.get("fixture")
    options = comparison.CompareOptions(
        tools=tuple(settings.get("tools", ())),
        budget=settings.get("budget", comparison.CompareOptions().budget),
        timeout=settings.get("timeout"),
        sandbox=settings.get("sandbox"),
        seed=settings.get("seed"),
        fixture=None if folder is None else admission.fixture_archive(Path(folder), store.private_folders),
        replay_words=tuple(
            f"--{key}={value}" for key, value in settings.items() if key in ("store", "fixture")
        ),
    )
    stored = store.load(name) if old is None or server is None or name in store.names() else None

    def subject(typed: Server | None) -> Subject:
        built = _subject(name, typed) if typed else None
        return candidate_subject(name, stored.bank.launch, built) if stored else cast(Subject, built)

    if isinstance(old, str):
        update = comparison.update_from(old, subject(server), stored)
    else:
        update = comparison.Update(subject(server), stored, subject(old) if old else None)
    with open_executor(_broker(settings)) as executor:
        return comparison.compare(update, store, options, executor, settings.get("on_event", ignore))


def select(name: str, candidates: Mapping[str, Server], **settings: Unpack[SelectSettings]) -> Report:
    """Picks the candidate that behaves as admitted. The report's `selected` is its key, or None."""
    _check_names(settings, SelectSettings.__optional_keys__)
    options, store = _check_options(settings), _store(settings)
    stored = store.load(name)
    subjects = [_subject(key, server) for key, server in candidates.items()]
    with open_executor(_broker(settings)) as executor:
        listener = settings.get("on_event", ignore)
        return selection.select(
            stored, subjects, store, options, executor, listener, intent=settings.get("intent")
        )


async def admit_async(name: str, server: Server, **settings: Unpack[AdmitSettings]) -> BankSummary:
    return await _in_thread(lambda: admit(name, server, **settings), settings)


async def verify_async(name: str, server: Server | None = None, **settings: Unpack[CheckSettings]) -> Report:
    return await _in_thread(lambda: verify(name, server, **settings), settings)


async def audit_async(config: str | Path | Sequence[str | Path], **settings: Unpack[AuditSettings]) -> Report:
    return await _in_thread(lambda: audit(config, **settings), settings)


async def compare_async(
    name: str, server: Server | None = None, **settings: Unpack[CompareSettings]
) -> Report:
    return await _in_thread(lambda: compare(name, server, **settings), settings)


async def select_async(
    name: str, candidates: Mapping[str, Server], **settings: Unpack[SelectSettings]
) -> Report:
    return await _in_thread(lambda: select(name, candidates, **settings), settings)


async def _in_thread(run: Callable[[], _Result], settings: RunSettings) -> _Result:
    """A thread cannot be cancelled, so a cancelled task ends the run at its next event."""
    cancelled, listener = threading.Event(), settings.get("on_event", ignore)

    def until_cancelled(event: Event) -> None:
        if cancelled.is_set():
            raise CouldNotRunError("The run was cancelled.")
        listener(event)

    settings["on_event"] = until_cancelled
    try:
        return await asyncio.to_thread(run)
    finally:
        cancelled.set()


def _check_names(settings: Mapping[str, object], known: frozenset[str]) -> None:
    """A misspelt `tolerance` must not pass for the default."""
    if unknown := settings.keys() - known:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    for key in ("tools", "names", "allowed_tools"):
        if isinstance(settings.get(key), str):
            raise TypeError(f"`{key}` takes a list of names")
    if isinstance(settings.get("replies"), str | Path):
        raise TypeError("`replies` takes a list of paths")
    if settings.get("sandbox") not in (None, *get_args(SandboxName)):
        raise UsageError(f"There is no sandbox {settings['sandbox']!r}.")


def _broker(settings: RunSettings) -> str | None:
    return settings.get("broker", os.environ.get("PROBEID_BROKER"))


def _store(settings: RunSettings) -> Store:
    return Store(Path(settings.get("store") or os.environ.get("PROBEID_STORE") or ".probeid"), Home.default())


def _check_options(settings: CheckSettings) -> CheckOptions:
    gate, defaults = GateSettings(), CheckOptions()
    return CheckOptions(
        gate=GateSettings(
            gate=settings.get("gate", gate.gate),
            distance=settings.get("distance", gate.distance),
            delta=settings.get("delta", gate.delta),
            tolerance=settings.get("tolerance", gate.tolerance),
            full=settings.get("full", gate.full),
        ),
        tools=tuple(settings.get("tools", ())),
        depth=settings.get("depth", defaults.depth),
        strict=settings.get("strict", defaults.strict),
        timeout=settings.get("timeout"),
        sandbox=settings.get("sandbox"),
        seed=settings.get("seed"),
    )


def _subject(name: str, server: Server) -> Subject:
    if isinstance(server.command, str):
        raise TypeError("`command` takes a list of words: no launch goes through a shell")
    for part in ("secrets", "mounts", "data", "allowed_tools"):
        if isinstance(getattr(server, part), str):  # Read letter by letter, a path would name the root.
            raise TypeError(f"`{part}` takes a list")
    return build_subject(name, **vars(server))
