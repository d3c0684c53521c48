"""Time and peak memory of `admit` and `verify --full` at ten times the entries, answer size and tools."""

import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.timing import PROBEID, Row, median_seconds, peak_mebibytes, process
from probeid_orchestrator.store import Home, Store

SERVER = Path(__file__).with_name("table_server.py")
BASE = {"entries": 50, "rows": 40, "tools": 20}
UNITS = {"entries in the bank": "", "admit, time": "s", "admit, memory": "MiB"}
UNITS |= {"verify, time": "s", "verify, memory": "MiB"}


def tenfold() -> Iterator[Row]:
    base = _measure(**BASE)
    for grown, words in (("entries", "entries"), ("rows", "answer size"), ("tools", "tools")):
        figures = _measure(**BASE | {grown: 10 * BASE[grown]})
        for (what, unit), more, less in zip(UNITS.items(), figures, base, strict=True):
            yield Row(f"Ten times the {words}: {what}", more, less, unit)


def _measure(entries: int, rows: int, tools: int) -> tuple[float, ...]:
    """In the order of `UNITS`. The bank's size shows that no limit of admission cut the work short."""
    with TemporaryDirectory() as folder:
        store, home = Path(folder, "store"), Path(folder, "home")
        env = {"PROBEID_HOME": str(home), "PROBEID_STORE": str(store)}
        code = Path(folder, "code")  # On its own, or the sandbox would mount this whole project.
        code.mkdir()
        server = [Path(sys.executable).resolve(), "-S", shutil.copy(SERVER, code), str(rows), str(tools)]
        began = time.perf_counter()
        memory = peak_mebibytes(PROBEID, "admit", "tables", f"--probes={entries}", "--", *server, env=env)
        admission = time.perf_counter() - began, memory
        verify = (PROBEID, "verify", "tables", "--full", "--depth=0")
        [seconds] = median_seconds([process(*verify, env=env)], rounds=3)
        verification = seconds, peak_mebibytes(*verify, env=env)
        return len(Store(store, Home(home)).load("tables").bank.recording.entries), *admission, *verification
