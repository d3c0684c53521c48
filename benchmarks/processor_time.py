"""CPU time of this process's descendants. `getrusage` misses those that end with their sandbox."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SAMPLE_SECONDS = 0.1


@contextmanager
def processor_time() -> Iterator[dict[tuple[int, str], float]]:
    """Seconds by process id and start, as ids are reused. A process that ends between samples is missed."""
    used: dict[tuple[int, str], float] = {}
    finished = threading.Event()

    def sample() -> None:
        while not finished.wait(_SAMPLE_SECONDS):
            used.update(_descendants(os.getpid()))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield used
    finally:
        finished.set()
        sampler.join()


def _descendants(parent: int) -> Iterator[tuple[tuple[int, str], float]]:
    with suppress(OSError):
        for listing in Path(f"/proc/{parent}/task").glob("*/children"):
            for child in map(int, listing.read_text().split()):
                fields = Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()
                yield (child, fields[19]), (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
                yield from _descendants(child)
