"""Times rivals in turns, so that a busy moment costs them alike."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

PROBEID = str(Path(sys.executable).with_name("probeid"))
_PRINT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Row:
    work: str
    measured: float
    baseline: float
    unit: str = "s"

    def __str__(self) -> str:
        amounts = " | ".join(f"{amount:,.5g} {self.unit}" for amount in (self.measured, self.baseline))
        return f"| {self.work} | {amounts} | {self.measured / self.baseline:.2f} |"


def median_seconds(rivals: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    times: list[list[float]] = [[] for _ in rivals]
    for _ in range(rounds):
        for rival, own in zip(rivals, times, strict=True):
            began = time.perf_counter()
            rival()
            own.append(time.perf_counter() - began)
    return list(map(median, times))


def process(*command: object, env: Mapping[str, str] = {}, codes: Sequence[int] = (0,)) -> Callable[[], str]:
    """A function that runs the command to its end, and returns its output."""
    # An installed package has bytecode. In a checkout, the first run must be allowed to write it.
    variables = {**os.environ, **env, "PYTHONDONTWRITEBYTECODE": ""}

    def run() -> str:
        done = subprocess.run(list(map(str, command)), env=variables, stdout=subprocess.PIPE, text=True)
        if done.returncode not in codes:
            raise subprocess.CalledProcessError(done.returncode, done.args)
        return done.stdout

    return run


def peak_mebibytes(*command: object, env: Mapping[str, str]) -> float:
    """Through a small process: a child's peak is never under that of the process which started it."""
    return int(process(sys.executable, "-S", "-c", _PRINT_PEAK, *command, env=env)()) / 1024
