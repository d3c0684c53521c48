"""The product's own `verify` and `select`, with cached answers in place of servers."""

from collections import deque
from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from benchmarks.paper import CACHE
from benchmarks.paper.cases import Case, Responder
from probeid.bank.model import Bank, Entry, Recording
from probeid.model.calls import Call, Observation
from probeid.model.launch import Launch
from probeid.model.listing import Listing
from probeid.model.report import ToolReport
from probeid.stats.gates.settings import GateSettings
from probeid.verification.plan import secret_order
from probeid_orchestrator.engine.candidate import Candidate
from probeid_orchestrator.engine.check import CheckOptions, Subject
from probeid_orchestrator.engine.rounds import run_rounds
from probeid_orchestrator.events import ignore
from probeid_orchestrator.operations import selection
from probeid_orchestrator.store import Home, Store, StoredBank
from probeid_workers.messages import Answered, Batch, Finished, Listed, Message

DEFAULTS = GateSettings()


class CachedExecutor:
    """Makes each call only once the last has been scored, so none is in flight when a batch is cancelled."""

    capacity = 1

    def __init__(self, listing: Listing, pool: Mapping[str, Responder]) -> None:
        self._listing = listing
        self._pool = pool
        self._running: deque[Iterator[Message]] = deque()
        self._cancelled: dict[str, Collection[str] | None] = {}

    def submit(self, batch: Batch, fixture: bytes, secrets: Mapping[str, str]) -> None:
        self._running.append(self._run(batch))

    def receive(self) -> Message:
        message = next(self._running[0])
        if isinstance(message, Finished):
            self._running.popleft()
        return message

    def cancel(self, batch: str, tools: Collection[str] | None = None) -> None:
        self._cancelled[batch] = tools

    def _run(self, batch: Batch) -> Iterator[Message]:
        yield Listed(batch.id, "start", self._listing, Observation("ok"))
        respond = self._pool[batch.target.name]
        for position, probe in enumerate(batch.probes):
            if self._cancelled.get(batch.id, ()) is None:  # With one tool, a cancellation is always whole.
                break
            yield Answered(batch.id, position, (respond(probe.calls[0].arguments["entry"]),), position)
        yield Finished(batch.id)


class Product:
    def __init__(self, case: Case) -> None:
        tool, now = case.tool, datetime.now(UTC)
        steps = (replace(step, call=Call(tool, {"entry": at})) for at, step in enumerate(case.steps))
        entries = tuple(Entry((step,), (tool,)) for step in steps)
        self._listing = Listing({tool: case.definition}, "handshake")
        recording = Recording(self._listing, entries, {tool: case.profile})
        bank = Bank(case.server, "", 1, now, now, Launch(("trusted",)), recording, b"")
        self._stored = StoredBank(bank, "", "", Path())
        self._case = case

    def verify(
        self, responder: Responder, seed: int, gate: GateSettings = DEFAULTS, depth: int = 0
    ) -> ToolReport:
        order = secret_order(len(self._case.steps), self._seed(seed))
        candidate = Candidate(_subject("only"), self._stored, order, CheckOptions(gate, depth=depth))
        executor = CachedExecutor(self._listing, {"only": responder})
        (finished,) = run_rounds([candidate], executor, ignore)
        return finished.report().tools[0]

    def select(self, pool: Mapping[str, Responder], seed: int) -> str | None:
        """At the default δ and tolerance. Cached answers have no sleepers to wake, so the depth is 0."""
        options = CheckOptions(tools=(self._case.tool,), depth=0, seed=self._seed(seed))
        store = Store(CACHE / "unused", Home(CACHE / "unused"))
        executor = CachedExecutor(self._listing, pool)
        return selection.select(self._stored, list(map(_subject, pool)), store, options, executor).selected

    def _seed(self, seed: int) -> int:
        return self._case.random("order", seed).getrandbits(64)


def _subject(name: str) -> Subject:
    return Subject(name, Launch((name,)))
