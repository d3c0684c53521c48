"""Drives candidates through their rounds on an executor, a bounded number at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice

from probeid_orchestrator.engine.candidate import Candidate
from probeid_orchestrator.engine.executors.interface import Executor
from probeid_orchestrator.events import Advanced, Listener, ignore
from probeid_workers.messages import Finished


def run_rounds(
    candidates: Iterable[Candidate], executor: Executor, listener: Listener
) -> Iterator[Candidate]:
    """Yields each candidate when its trial is over. The next is taken up only when there is room."""
    waiting = iter(candidates)
    running: dict[str, Candidate] = {}
    dropped: dict[str, frozenset[str] | None] = {}
    active = 0

    def begin_round(candidate: Candidate) -> bool:
        alone = candidate.is_unresolved and not executor.shares_installs
        batches = candidate.next_batches(1 if alone else max(1, executor.capacity // active))
        for batch in batches:
            running[batch.id], dropped[batch.id] = candidate, frozenset()
            executor.submit(batch, candidate.stored.bank.fixture, candidate.subject.secrets)
        return bool(batches)

    def drop_what_is_decided(candidate: Candidate) -> None:
        unwanted = None if candidate.error else candidate.trial.unwanted()
        for batch in candidate.plans:
            if unwanted != dropped[batch]:
                dropped[batch] = unwanted
                executor.cancel(batch, unwanted)

    while True:
        fresh = list(islice(waiting, max(0, executor.capacity - active)))
        active += len(fresh)
        over = [candidate for candidate in fresh if not begin_round(candidate)]
        while running and not over:
            message = executor.receive()
            candidate = running[message.batch]
            candidate.receive(message)
            drop_what_is_decided(candidate)
            if isinstance(message, Finished):
                del running[message.batch], dropped[message.batch]
                if not candidate.plans and not begin_round(candidate):
                    over.append(candidate)
            if listener is not ignore:
                listener(_progress(candidate))
        if not over:
            return
        active -= len(over)
        yield from over


def _progress(candidate: Candidate) -> Advanced:
    plans = candidate.plans.values()
    stage = "probing" if all(plan.droppable for plan in plans) else "confirming"
    done, total = sum(len(plan.answered) for plan in plans), sum(len(plan.entries) for plan in plans)
    return Advanced(candidate.name, stage, done, total)
