"""Load on the machine, for admitting beside."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# It also ends by itself if this process is killed.
_LOOP = "import os, sys\nwhile os.getppid() == int(sys.argv[1]): sum(range(100_000))"


@contextmanager
def busy_loops(count: int) -> Iterator[list[int]]:
    """Yields their process ids."""
    loops = [subprocess.Popen([sys.executable, "-c", _LOOP, str(os.getpid())]) for _ in range(count)]
    try:
        yield [loop.pid for loop in loops]
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()
