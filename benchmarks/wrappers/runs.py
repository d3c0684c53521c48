"""Runs `probeid` on a wrapper, and keeps each result so that it is measured once."""

import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct
from msgspec.json import decode, encode

from benchmarks.corpus import CorpusServer, banks
from probeid.model.report import Report
from probeid_sandbox.clock import AHEAD_VARIABLE

FOLDER = banks.RESULTS / "wrappers"
VERDICTS = {0: "accepted", 1: "refused", 3: "inconclusive"}


@dataclass(frozen=True)
class Wrapper:
    """A server with its bank, or with the reason why it has none."""

    server: CorpusServer
    folder: Path  # Of the results. It is emptied when the bank is replaced.
    admitted: banks.Admitted | None
    failure: str = ""


class Verification(Struct, frozen=True):
    """What one `probeid verify` gave."""

    exit_code: int
    stdout: str
    stderr: str

    @property
    def verdict(self) -> str:
        # A crash of Python exits with 1 too, but prints no report.
        return VERDICTS.get(self.exit_code, "error") if self.stdout else "error"

    def report(self) -> Report:
        return decode(self.stdout, type=Report)

    def reason(self) -> str:
        if not self.stdout:
            return self.stderr[-200:]
        (server,) = self.report().servers
        tools = [f"{tool.name}: {tool.reason}" for tool in server.tools if tool.verdict == server.verdict]
        return "; ".join(filter(None, [server.reason, *tools[:1]]))[:200]


def admit(server: CorpusServer, probes: int | None, *, again: bool) -> Wrapper:
    name = f"wrapper-{server.name}" + (f"-{probes}" if probes else "")
    folder = FOLDER / name
    failure = folder / "not-admitted.txt"
    if again := again or not folder.exists():
        progress(f"Admitting {server.name}")
        shutil.rmtree(folder, ignore_errors=True)
    elif failure.exists():
        return Wrapper(server, folder, None, failure.read_text())
    try:
        admitted = banks.admitted(name, server, again=again, options=[f"--probes={probes}"] if probes else [])
    except RuntimeError as error:
        folder.mkdir(parents=True, exist_ok=True)
        failure.write_text(str(error))
        return Wrapper(server, folder, None, str(error))
    folder.mkdir(parents=True, exist_ok=True)
    return Wrapper(server, folder, admitted)


def verify(wrapper: Wrapper, result: Path, launch: Sequence[str], days_ahead: int = 0) -> Verification:
    """Verifies at default settings, unless `result` holds the outcome already."""
    if not result.exists():
        env = {AHEAD_VARIABLE: str(days_ahead * 86_400)} if days_ahead else {}
        done = banks.probeid("verify", wrapper.folder.name, "--json", *launch, env=env)
        verification = Verification(done.returncode, done.stdout, done.stderr)
        result.parent.mkdir(exist_ok=True)
        result.write_bytes(encode(verification))
        progress(f"{result.relative_to(FOLDER)}: {verification.verdict}")
    return decode(result.read_bytes(), type=Verification)


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
