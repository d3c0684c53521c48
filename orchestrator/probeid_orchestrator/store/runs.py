"""The reports of recent runs, one numbered file each."""

from contextlib import suppress
from pathlib import Path

from probeid import limits
from probeid.bank import codec
from probeid.errors import UsageError
from probeid.model.report import SCHEMA, Report
from probeid_orchestrator.store.files import Transaction, read_file

_DIGITS = 9


def add(change: Transaction, folder: Path, report: Report) -> None:
    saved = _newest_first(folder)
    number = int(saved[0].stem) + 1 if saved else 1
    change.commit(folder / f"{number:0{_DIGITS}}.json", codec.encode(report))
    for path in saved[limits.SAVED_REPORTS - 1 :]:
        with suppress(OSError):
            path.unlink()


def last(folder: Path, name: str | None) -> Report:
    for path in _newest_first(folder):
        report = _read(path)
        if name is None or any(name in (server.name, server.bank) for server in report.servers):
            return report
    subject = "" if name is None else f" of {name!r}"
    raise UsageError(f"no saved run{subject} in {folder.parent}: run `probeid verify` first")


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]" * _DIGITS + ".json"), reverse=True)


def _read(path: Path) -> Report:
    """A damaged run is not skipped: the acceptance before it would pass for the latest verdict."""
    with suppress(OSError, ValueError):
        report = codec.decode(read_file(path, limits.SAVED_REPORT_BYTES), Report)
        if report.schema == SCHEMA:
            return report
    raise UsageError(f"the saved run {path} is damaged or from another version: delete it, or verify again")
