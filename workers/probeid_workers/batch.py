"""Runs one batch of probes. Both executors call this and nothing else."""

import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future
from itertools import accumulate

from probeid.canonical.form import plain
from probeid.code.inventory import Inventory
from probeid.errors import CouldNotRunError, ProbeIDError
from probeid.launchers import ContainerRequest, parse
from probeid.model.calls import NO_ANSWER
from probeid.model.launch import Target
from probeid_workers.flights import FlightSender
from probeid_workers.messages import Answered, Batch, Finished, Listed, Message
from probeid_workers.server import ObservedServer


def run_batch(
    batch: Batch,
    server: ObservedServer,
    emit: Callable[[Message], None],
    cancelled: Callable[[], Collection[str] | None],
) -> None:
    """Closes the server, then ends with one `Finished`. `cancelled` gives decided tools, or None to stop."""
    finished = Finished(batch.id)
    try:
        with server:
            if cancelled() is not None:
                BatchRun(batch, server, emit, cancelled).to_the_end()
    except Exception as error:
        if not isinstance(error, ProbeIDError):
            error = CouldNotRunError(f"The worker failed: {type(error).__name__}: {error}")
        message, detail = plain([str(error), error.detail], server.redact)
        finished = Finished(batch.id, error.cause, " ".join(message.split()), detail)
    emit(finished)


def _begin_inventory(target: Target) -> Callable[[], Inventory | None]:
    """Takes it while the server starts. What is returned waits for it."""
    from probeid_workers.install.digests.take import take_inventory  # Not before the server is spawned.

    if isinstance(parse(target.launch.command), ContainerRequest):  # The start may have to pull the image.
        return lambda: take_inventory(target)
    taken: Future[Inventory | None] = Future()

    def take() -> None:
        try:
            taken.set_result(take_inventory(target))
        except Exception as error:
            taken.set_exception(error)

    threading.Thread(target=take, daemon=True).start()  # A pool's thread would hold up an exit.
    return taken.result


class BatchRun:
    """Sends a batch's probes to a server, and emits all that it says."""

    def __init__(
        self,
        batch: Batch,
        server: ObservedServer,
        emit: Callable[[Message], None],
        cancelled: Callable[[], Collection[str] | None],
    ) -> None:
        self._batch = batch
        self._server = server
        self._emit = emit
        self._cancelled = cancelled
        self._silent: set[str] = set()  # Tools that failed to answer: they can add no depth, only delay.
        self._flights = FlightSender(batch, server, emit)

    def to_the_end(self) -> None:
        batch, server = self._batch, self._server
        indexes = range(len(batch.probes))
        inventory = _begin_inventory(server.target) if batch.wants_inventory else lambda: None
        self._emit(Listed(batch.id, "start", *server.start(), inventory()))
        if not self._probe(indexes[: batch.second_start]) or batch.second_start is None:
            return
        if self._cancelled() is None:
            return
        server.await_late_tools()
        self._emit(Listed(batch.id, "after use", *server.relist()))
        server.reset("files")  # Else the last probe's changes would underlie all that follow.
        listing, effects = server.start_again()
        self._emit(Listed(batch.id, "second start", listing, effects))
        if effects.status == "ok":  # Else that failure is the observation, and no tool is to blame.
            self._probe(indexes[batch.second_start :])

    def _probe(self, indexes: range) -> bool:
        """False if the batch was stopped."""
        while indexes:
            cancelled = self._cancelled()
            if cancelled is None:
                return False
            if answered := self._flights.ask(indexes, cancelled):
                indexes = indexes[answered:]
                continue
            is_wanted = not self._batch.probes[indexes[0]].is_decided(cancelled)
            if is_wanted or self._adds_depth(indexes, cancelled):
                self._ask(indexes[0])
            indexes = indexes[1:]
        return True

    def _ask(self, index: int) -> None:
        probe, server = self._batch.probes[index], self._server
        observations = server.run(probe.calls, probe.reset, probe.timeout)
        if observations and observations[-1].status in NO_ANSWER:
            self._silent.add(probe.calls[len(observations) - 1].tool)
        calls_before = max(server.calls_served - len(observations), 0)
        self._emit(Answered(self._batch.id, index, observations, calls_before))

    def _adds_depth(self, ahead: range, cancelled: Collection[str]) -> bool:
        """Whether the first of these must run, as those still wanted would leave the connection short."""
        probes, missing = self._batch.probes, self._batch.min_calls - self._server.calls_served
        if missing <= 0 or any(call.tool in self._silent for call in probes[ahead[0]].calls):
            return False
        wanted = (len(probes[index].calls) for index in ahead if not probes[index].is_decided(cancelled))
        return not any(total >= missing for total in accumulate(wanted))
