"""The code coverage of banks that hold none, measured as an admission would measure it."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import monotonic

from benchmarks.mutants.tables import covered, median_coverage
from benchmarks.wrappers.markdown import table
from benchmarks.wrappers.runs import progress
from probeid import limits
from probeid.bank import fixture
from probeid.bank.model import Bank, Entry
from probeid.exploration.trace import Trace
from probeid.learning.recorded import RecordedEntry
from probeid.model.coverage import CodeCoverage
from probeid.model.launch import Target
from probeid_orchestrator.store import Home, Store
from probeid_workers.admission.code_watch import WatchedServer
from probeid_workers.admission.options import AdmissionOptions
from probeid_workers.admission.pool import ServerPool
from probeid_workers.admission.profiles.coverage import measure_coverage


def coverage_table(folder: Path, names: Sequence[str]) -> Iterator[str]:
    """`folder` holds a `store` and a `home`, as the `corpus-banks` of another checkout does."""
    store = Store(folder / "store", Home(folder / "home"))
    rows, coverages = [], []
    for name in names:
        bank = store.load(name).bank
        timing = folder / "timings" / f"{name}.json"
        seconds = json.loads(timing.read_text())[0] if timing.exists() else "-"
        coverages.append(coverage := coverage_of(bank))
        rows.append((name, seconds, len(bank.recording.entries), covered(coverage)))
        progress(f"{name}: {covered(coverage)}")
    yield from table(("Server", "Admission (s)", "Entries", "Coverage"), rows)
    yield f"\n{median_coverage(coverages)}"


def coverage_of(bank: Bank) -> CodeCoverage:
    recording = bank.recording
    target = Target(
        bank.name,
        bank.launch,
        fixture.digest(bank.fixture),
        upstream=recording.upstream,
        fixed_folders=recording.fixed_folders,
        watch=recording.watch,
    )
    with ServerPool(target, bank.fixture, {}, AdmissionOptions(), lambda _: None, lambda _: None) as pool:
        pool.start()
        watched = [server for server in pool.servers if isinstance(server, WatchedServer)]

        def run(lane: int) -> list[RecordedEntry]:
            return [_recorded(watched[lane], entry) for entry in recording.entries[lane :: len(watched)]]

        with ThreadPoolExecutor() as threads:
            records = [record for lane in threads.map(run, range(len(watched))) for record in lane]
        return measure_coverage(pool, records)


def _recorded(server: WatchedServer, entry: Entry) -> RecordedEntry:
    """An admission notes what each entry runs as it explores. These are run once to learn that."""
    calls = tuple(step.call for step in entry.steps)
    began = monotonic()
    seen = server.run(calls, entry.reset, limits.CALL_SECONDS)
    labels = tuple(step.label for step in entry.steps)
    trace = Trace(calls, seen, labels, entry.tools, monotonic() - began, branches=server.take_branches())
    return RecordedEntry(trace, entry.reset == "restart")
