"""Runs `probeid census` on the sample, and keeps its results and what it cost."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.json import decode, encode

from benchmarks.processor_time import processor_time
from probeid_orchestrator.history.model import ServerRecord


class Sweep(Struct):
    """One sweep, summed over the times that it was resumed."""

    seconds: float = 0.0
    cpu_seconds: float = 0.0
    options: tuple[str, ...] = ()
    servers: list[ServerRecord] | None = None  # None until it has finished.


def kept(file: Path) -> Sweep:
    return decode(file.read_bytes(), type=Sweep) if file.exists() else Sweep()


def sweep(entries: Path, file: Path, options: Sequence[str]) -> None:
    """The store and the keys are beside `file`. An interrupted sweep goes on where it was."""
    result = kept(file)
    if result.servers is not None:
        return
    result.options = tuple(options)
    command = [str(Path(sys.executable).with_name("probeid")), "census", f"--registry={entries}", "--json"]
    command += [f"--store={file.with_name('store')}", *["--resume"] * file.exists(), *options]
    env = os.environ | {"PROBEID_HOME": str(file.with_name("home"))}
    file.write_bytes(encode(result))
    began = time.monotonic()
    with processor_time() as used, subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as census:
        # Ctrl-C stops the census alone, so that the time up to then is kept.
        before = signal.signal(signal.SIGINT, lambda *_: census.send_signal(signal.SIGINT))
        output = census.communicate()[0]
        signal.signal(signal.SIGINT, before)
    result.seconds += time.monotonic() - began
    result.cpu_seconds += sum(used.values())
    result.servers = decode(output, type=Sweep).servers if output else None
    file.write_bytes(encode(result))
    if result.servers is None:
        raise SystemExit("The sweep did not finish. Run this stage again to go on.")
