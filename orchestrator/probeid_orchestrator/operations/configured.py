"""From client configs to the servers to check."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from probeid.errors import UsageError
from probeid.model.report import ServerReport
from probeid_orchestrator.configs import Choices, ConfiguredServer, read_config
from probeid_orchestrator.configs.names import with_bank_names
from probeid_orchestrator.configs.plugins import with_named_files
from probeid_orchestrator.engine.check import Subject, failure_report
from probeid_orchestrator.store import Store


def enabled_entries(
    paths: Sequence[Path],
    choices: Choices,
    names: Sequence[str],
    *,
    were_named: bool,
    store: Store | None = None,
    admitting: bool = False,
) -> list[ConfiguredServer]:
    """All, or those in `names`. A broken file stops the rest only if the user named it.

    With a `store`, each is named as its bank there is, or will be.
    """
    if were_named:
        paths = list(dict.fromkeys(file for path in paths for file in with_named_files(path)))
    entries: list[ConfiguredServer] = []
    for path in paths:
        try:
            entries += [entry for entry in read_config(path, choices) if not entry.disabled]
        except UsageError as error:
            if were_named:
                raise
            entries.append(ConfiguredServer(path.name, path, error=error, title=path.name))
    names = [name.replace("/", "-") for name in names]
    if store:
        entries = with_bank_names(entries, store, names, admitting)
    where = ", ".join(map(str, paths))
    if missing := set(names) - {name for entry in entries for name in (entry.name, entry.title)}:
        raise UsageError(f"There is no enabled server named {min(missing)!r} in {where}.")
    if not entries:
        raise UsageError(f"There are no enabled servers in {where}.")
    return [entry for entry in entries if not names or {entry.name, entry.title} & set(names)]


def as_subjects(entries: Sequence[ConfiguredServer]) -> list[Subject | ServerReport]:
    """A report stands for each that cannot be used."""
    return _distinct(list(map(_as_subject, entries)))


def _as_subject(entry: ConfiguredServer) -> Subject | ServerReport:
    if built := entry.built:
        return Subject(
            entry.name,
            built.launch,
            built.secrets,
            str(entry.source),
            built.notes,
            left_out=built.left_out,
            line=entry.line,
        )
    assert entry.error is not None
    return replace(failure_report(entry.name, entry.error, str(entry.source)), line=entry.line)


def _distinct(servers: list[Subject | ServerReport]) -> list[Subject | ServerReport]:
    """People give several clients the same server, which needs checking only once."""
    kept: list[Subject | ServerReport] = []
    seen = []
    for server in servers:
        identity = (server.name, server.launch, server.secrets) if isinstance(server, Subject) else server
        if identity not in seen:
            seen.append(identity)
            kept.append(server)
    return kept
