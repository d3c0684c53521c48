"""Where batches run: in this process, or on Celery workers."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from probeid_orchestrator.engine.executors.interface import PROMPT, Executor, Polling


@contextmanager
def open_executor(broker: str | None = None, polling: Polling = PROMPT) -> Iterator[Executor]:
    executor: Executor
    if broker:
        from probeid_orchestrator.engine.executors.celery import CeleryExecutor

        executor = CeleryExecutor(broker, polling=polling)
    else:
        from probeid_orchestrator.engine.executors.local import LocalExecutor

        executor = LocalExecutor()
    with closing(executor):
        yield executor
