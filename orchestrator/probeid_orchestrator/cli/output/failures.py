"""How any command ends when it fails: a line on stderr, an exit code, and with `--json` one document."""

import io
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from tempfile import SpooledTemporaryFile
from typing import NamedTuple, TextIO

import click

from probeid import limits
from probeid.errors import ProbeIDError, UsageError
from probeid_orchestrator.reports.text import printable

INTERRUPTED = 130


class _Failure(NamedTuple):
    exit_code: int
    cause: str
    reason: str
    detail: str = ""


@contextmanager
def reporting_failure(as_json: bool) -> Iterator[None]:
    """Left to click or Python, most failures would exit with 1, which means "refused"."""
    with _held_stdout() if as_json else nullcontext() as held:
        try:
            yield
        except click.exceptions.Exit:
            raise
        except (Exception, KeyboardInterrupt) as error:
            failure = _failure_of(error)
            if held:
                _leave_one_document(held, failure)
            if isinstance(error, click.ClickException):
                raise  # click shows it with the command's usage.
            print(f"probeid: {printable(failure.reason)}", file=sys.stderr)
            for line in failure.detail.splitlines():
                print(f"  | {printable(line)}", file=sys.stderr)
            raise click.exceptions.Exit(failure.exit_code) from None


def _failure_of(error: BaseException) -> _Failure:
    match error:
        case click.ClickException():
            return _Failure(error.exit_code, UsageError.cause, error.format_message())
        case ProbeIDError():
            return _Failure(error.exit_code, error.cause, str(error), error.detail)
        case KeyboardInterrupt() | click.Abort():
            return _Failure(INTERRUPTED, "interrupted", "interrupted")
        case OSError():
            return _Failure(ProbeIDError.exit_code, ProbeIDError.cause, str(error))
    import traceback

    reason = f"internal error ({type(error).__name__}); nothing was decided"
    return _Failure(ProbeIDError.exit_code, ProbeIDError.cause, reason, traceback.format_exc())


@contextmanager
def _held_stdout() -> Iterator[TextIO]:
    """Passes on what was printed only at the end, so that half a document can be taken back."""
    with (
        SpooledTemporaryFile(limits.HELD_OUTPUT_BYTES) as file,
        io.TextIOWrapper(file, "utf-8", "backslashreplace") as held,
    ):
        try:
            with redirect_stdout(held):
                yield held
        finally:
            held.seek(0)
            with reporting_failure(as_json=False):  # Its reader may be gone, or its disk full.
                while chunk := file.read(limits.MIB):
                    click.echo(chunk, nl=False)


def _leave_one_document(held: TextIO, failure: _Failure) -> None:
    """A command that had printed the whole of its own has said more than this one can."""
    held.seek(0)
    try:
        json.load(held)
    except ValueError:
        held.seek(0)
        held.truncate()
        document = {"schema": "probeid.error/1", "verdict": "error", **failure._asdict()}
        print(json.dumps(document, indent=2), file=held)
