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


@dataclass(frozen=True)
class Row:
    work: str
    measured: float
    baseline: float
    unit: str = "s"

    def __str__(self) -> str:
        amounts = " | ".join(f"{amount:.4g} {self.unit}" for amount in (self.measured, self.baseline))
        return f"| {self.work} | {amounts} | {self.measured / self.baseline:.2f} |"


def median_seconds(rivals: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    times: list[list[float]] = [[] for _ in rivals]
    for _ in range(rounds):
        for rival, own in zip(rivals, times, strict=True):
            began = time.perf_counter()
            rival()
            own.append(time.perf_counter() - began)
    return list(map(median, times))


def process(
    *command: object, env: Mapping[str, str] = {}, codes: Sequence[int] = (0,)
) -> Callable[[], float]:
    """A function that runs the command to its end, and returns its peak memory in MiB."""

    # An installed package has bytecode. In a checkout, the first run must be allowed to write it.
    variables = {**os.environ, **env, "PYTHONDONTWRITEBYTECODE": ""}

    def run() -> float:
        child = subprocess.Popen(list(map(str, command)), env=variables, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in codes:
            raise subprocess.CalledProcessError(child.returncode, child.args)
        return usage.ru_maxrss / 1024

    return run
