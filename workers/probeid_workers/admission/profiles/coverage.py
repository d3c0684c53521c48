"""The last pass of an admission: the finished entries, run once more to see what code they reach."""

from collections.abc import Collection

from probeid import limits
from probeid.code.coverage.source import Branch, UnmeasurableError
from probeid.errors import CouldNotRunError, StartError
from probeid.learning.recorded import RecordedEntry
from probeid.model.coverage import CodeCoverage
from probeid_workers.admission import schedule
from probeid_workers.admission.code_watch import WatchedServer
from probeid_workers.admission.pool import ServerPool


def measure_coverage(pool: ServerPool, records: Collection[RecordedEntry]) -> CodeCoverage:
    """Raises only if the admission was stopped."""
    if pool.watch is None:
        return CodeCoverage(reason=pool.unwatched[: limits.SHOWN_SENTENCE_CHARACTERS])
    if not records:
        return CodeCoverage(reason="the bank has no entries")
    try:
        return pool.watch.collector.summary(_branches(pool, records) | pool.watch.at_start)
    except UnmeasurableError as error:
        return CodeCoverage(reason=str(error)[: limits.SHOWN_SENTENCE_CHARACTERS])
    except StartError:
        return CodeCoverage(reason="the server did not start again with the collector loaded")
    except CouldNotRunError:
        if pool.is_closed:
            raise
        return CodeCoverage(reason="the sandbox for measuring it failed")


def _branches(pool: ServerPool, records: Collection[RecordedEntry]) -> set[Branch]:
    """An episode began on a new process, so what it ran is known.

    Another entry may have run code only because of calls that the bank lacks, such as a cache's hit.
    """
    run = {branch for record in records if record.restart for branch in record.trace.branches}
    expected, waiting = {branch[:3] for branch in run}, []
    for record in records:
        if new := {branch[:3] for branch in record.trace.branches} - expected:
            expected |= new
            waiting.append(record)

    def replay(server: WatchedServer) -> None:
        while not pool.is_over_budget:
            try:
                record = waiting.pop()
            except IndexError:
                return
            server.run(record.trace.calls, record.reset, pool.timeout_for(record))
            run.update(server.take_branches())

    if waiting:
        pool.with_watch(replay, pool.lanes_for(schedule.cost(waiting)))
    return run
