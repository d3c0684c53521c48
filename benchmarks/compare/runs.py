"""Compares one pair of versions at default settings and with no bank, and keeps the result."""

import hashlib
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from msgspec import Struct
from msgspec.json import decode, encode

from benchmarks.compare.updates import Update
from benchmarks.corpus import banks
from benchmarks.corpus.fixtures import write_fixture
from benchmarks.processor_time import processor_time
from probeid.compare.concerns import rank
from probeid.model.comparison import Witness
from probeid.model.report import Report, ServerReport

FOLDER = banks.RESULTS / "compare"


class Result(Struct, frozen=True):
    """What `probeid compare` made of one update."""

    report: ServerReport
    seconds: float
    cpu_seconds: float
    load: float  # The machine's load average as it ended.
    replayed: bool | None = None  # Whether the command of its worst witness showed a difference again.


def kept(update: Update) -> Result | None:
    file = _file(update)
    return decode(file.read_bytes(), type=Result) if file.exists() else None


def measure(update: Update) -> Result:
    """The refusal of a real release is also replayed."""
    old = shlex.join(update.old.command())
    with update.new_command() as new, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_fixture(update.old.name, folder / "fixture")
        options = [f"--env={key}={value}" for key, value in update.old.env.items()]
        options += ["--fixture=fixture"] if any((folder / "fixture").iterdir()) else []
        command = shlex.join(["probeid", "compare", "--json", f"--from={old}", *options, "--", *new])
        began = time.monotonic()
        with processor_time() as used:
            report = _run(command, folder)
        figures = round(time.monotonic() - began, 1), round(sum(used.values()), 1), os.getloadavg()[0]
        replayed = None
        if update.pins and (witness := worst_witness(report)):
            replayed = (
                _run(witness.replay.replace("compare", "compare --json", 1), folder).verdict == "refused"
            )
    result = Result(report, *figures, replayed)
    FOLDER.mkdir(parents=True, exist_ok=True)
    _file(update).write_bytes(encode(result))
    return result


def worst_witness(report: ServerReport) -> Witness | None:
    evidence = (*report.evidence, *(one for tool in report.tools for one in tool.evidence))
    return min(
        (one.witness for one in evidence if one.witness), key=lambda one: rank(one.concern), default=None
    )


def _run(command: str, folder: Path) -> ServerReport:
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PROBEID_STORE": str(folder / "store"),
        "PROBEID_HOME": str(folder / "home"),
    }
    done = subprocess.run(
        ["bash", "-c", command], cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if not done.stdout:
        return ServerReport(name="server", verdict="error", reason=done.stderr[-200:], detail=done.stderr)
    return decode(done.stdout, type=Report).servers[0]


def _file(update: Update) -> Path:
    """An update that is edited is measured anew."""
    return FOLDER / f"{update.name}-{hashlib.sha256(encode(update)).hexdigest()[:10]}.json"
