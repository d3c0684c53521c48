"""CPU time of this process's descendants. `getrusage` misses those that end with their sandbox."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SAMPLE_SECONDS = 0.1


@contextmanager
def processor_time() -> Iterator[dict[int, float]]:
    """Seconds by process id. It is sampled, so a process that lives only briefly may be missed."""
    used: dict[int, float] = {}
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


def _descendants(parent: int) -> Iterator[tuple[int, float]]:
    with suppress(OSError):
        for listing in Path(f"/proc/{parent}/task").glob("*/children"):
            for child in map(int, listing.read_text().split()):
                user, system = Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()[11:13]
                yield child, (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
                yield from _descendants(child)
