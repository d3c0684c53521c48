"""Runs an admission beside others. Half its work is Python's, so threads would share one core."""

import os
import subprocess
import sys
import threading
import time
import traceback
from contextlib import suppress

from msgspec import Struct

from probeid.bank import codec
from probeid.bank.model import Recording
from probeid.errors import CouldNotRunError, ProbeIDError, error_for
from probeid.model.launch import Target
from probeid_workers.admission.options import AdmissionOptions

_WIND_DOWN_SECONDS = 2.0


class Admission(Struct, frozen=True):
    """All that an admission is told. A process gets it through a pipe, since it holds secrets."""

    target: Target
    fixture: bytes
    secrets: dict[str, str]
    options: AdmissionOptions


class _Outcome(Struct, frozen=True):
    recording: Recording | None = None
    cause: str = CouldNotRunError.cause  # With the rest, the error if there is no recording.
    message: str = ""
    detail: str = ""

    def result(self) -> Recording | ProbeIDError:
        return self.recording or error_for(self.cause)(self.message, self.detail)


class AdmissionThread:
    """Records a remote server in this process, whose connections share each origin's pace and sign-in."""

    def __init__(self, admission: Admission) -> None:
        self.admission = admission
        self._stop = threading.Event()

    def result(self) -> Recording | ProbeIDError:
        return _record(self.admission, self._stop).result()

    def stop(self) -> None:
        self._stop.set()


class AdmissionProcess:
    """A process that records one server, and ends once its input is closed, however that comes about."""

    def __init__(self, admission: Admission) -> None:
        # -P keeps the working folder off the module path. Ctrl-C is for the parent to act on.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self.admission = admission

    def result(self) -> Recording | ProbeIDError:
        process = self._process
        assert process.stdin is not None and process.stdout is not None
        with suppress(BrokenPipeError, ValueError):  # It has died, or was stopped.
            process.stdin.write(codec.encode(self.admission) + b"\n")
            process.stdin.flush()
        with process.stdout:
            line = process.stdout.readline()
        self.stop()
        code = process.wait()
        try:
            return codec.decode(line, _Outcome).result()
        except codec.DecodeError:
            return CouldNotRunError(
                f"The process that was recording it ended with code {code}, and no result."
            )

    def stop(self) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.close()


def _record(job: Admission, stop: threading.Event) -> _Outcome:
    from probeid_workers.admission.record import record

    try:
        return _Outcome(record(job.target, job.fixture, job.secrets, job.options, lambda _: None, stop))
    except ProbeIDError as error:
        return _Outcome(None, error.cause, str(error), error.detail)
    except Exception as error:  # Its text is left out: it may quote a secret.
        where = "".join(traceback.format_tb(error.__traceback__))
        return _Outcome(message=f"Recording failed with {type(error).__name__}.", detail=where)


def _main() -> None:
    if not (line := sys.stdin.buffer.readline()).endswith(b"\n"):
        return
    job, stop = codec.decode(line, Admission), threading.Event()

    def end_with_input() -> None:
        os.read(0, 1)
        stop.set()
        time.sleep(_WIND_DOWN_SECONDS)
        os._exit(1)

    threading.Thread(target=end_with_input, daemon=True).start()
    outcome = _record(job, stop)
    if not stop.is_set():
        sys.stdout.buffer.write(codec.encode(outcome) + b"\n")
        sys.stdout.flush()


if __name__ == "__main__":
    _main()
