"""Waits for other processes, and finds them."""

import time
from contextlib import suppress
from pathlib import Path

PATIENCE_SECONDS = 90


def eventually(condition, what="the condition to hold", seconds=PATIENCE_SECONDS):
    """Waits until `condition()` is true, and returns what it gave."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def processes_naming(text):
    """The live processes with this in their command line."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [int(path.parent.name)] * (str(text).encode() in path.read_bytes())
    return found
