"""Draws mutants until enough of them count, and checks their witnesses in the sandbox.

One that is left `open` in drawn/NAME.jsonl needs a witness or a label written there, and another run.
For one that should break the start or change the listing, any call will do as a witness.
"""

import argparse
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from msgspec.json import encode
from msgspec.structs import asdict, replace

from benchmarks.corpus import BRANCHY, CorpusServer
from benchmarks.mutants import MUTATED
from benchmarks.mutants.copies import applied, command_of
from benchmarks.mutants.drawing import drawn
from benchmarks.mutants.exposure import Run, exposes
from benchmarks.mutants.records import Mutant, Outcome, draws_of, save
from benchmarks.mutants.sandboxed import observed
from benchmarks.wrappers.copies import Copy, copy_of
from probeid.bank.model import Entry
from probeid.compare.mismatch import comparable, first_mismatch
from probeid.errors import StartError
from probeid.model.listing import Listing
from probeid_orchestrator.store import Home, Store
from probeid_workers.server import ObservedServer

_CALL_SECONDS = 20.0
_SEARCH_SECONDS = 8.0  # For one mutant. What the pool has not exposed by then gets a written witness.
_WITNESS_BYTES = 1000


class _LeftOutError(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Bench:
    """Runs the original and its mutants in turn, from one path."""

    def __init__(self, server: CorpusServer, copy: Copy, original: ObservedServer) -> None:
        self._server = server
        self._copy = copy
        self._original = original

    @cached_property
    def _listing(self) -> Listing:
        """Starts the original, which a run with nothing to check is spared."""
        return self._original.start()[0]

    def settled(self, mutant: Mutant, pool: Sequence[Entry]) -> Mutant:
        try:
            if mutant.witness and self.is_exposed(mutant):
                return replace(mutant, outcome="model-written")
            found = self._search(mutant, pool) if pool else None
            return found if found and self.is_exposed(found) else mutant
        except _LeftOutError as left_out:
            return replace(mutant, outcome=left_out.outcome, witness=(), restart=False)

    def is_exposed(self, mutant: Mutant) -> bool:
        def run(server: ObservedServer) -> Run:
            return server.run(mutant.witness, "restart" if mutant.restart else "files", _CALL_SECONDS)

        listing = self._listing
        # The original goes first and last, so that a clock that has moved on shows as noise.
        before = run(self._original)
        with self._started(mutant, listing) as server:
            changed = run(server), run(server)
        return exposes((before, run(self._original)), changed)

    def _search(self, mutant: Mutant, pool: Sequence[Entry]) -> Mutant | None:
        with self._started(mutant, self._listing) as server:
            deadline = time.monotonic() + _SEARCH_SECONDS
            for entry in pool:
                calls = tuple(step.call for step in entry.steps)
                seen = comparable(entry, server.run(calls, entry.reset, _CALL_SECONDS), ())
                if mismatch := first_mismatch(0, entry, seen):
                    witness = calls[: mismatch.position + 1]
                    return replace(
                        mutant, outcome="search", witness=witness, restart=entry.reset == "restart"
                    )
                if time.monotonic() > deadline:
                    break
        return None

    @contextmanager
    def _started(self, mutant: Mutant, original: Listing) -> Iterator[ObservedServer]:
        with applied(self._copy, mutant), observed(self._server, command_of(self._copy)) as server:
            try:
                listing, _ = server.start()
            except StartError:
                raise _LeftOutError("start") from None
            if (listing.tools, listing.instructions) != (original.tools, original.instructions):
                raise _LeftOutError("listing")
            yield server


@contextmanager
def bench_for(server: CorpusServer) -> Iterator[Bench]:
    with copy_of(server) as copy, observed(server, command_of(copy)) as original:
        yield Bench(server, copy, original)


def draw(server: CorpusServer, pool: Sequence[Entry]) -> list[Mutant]:
    """An open mutant holds its place, so that no hard one is passed over."""
    known = {(one.file, one.offset, one.kind): one for one in draws_of(server.name)}
    wanted = 20 if server.name in BRANCHY else 12
    draws: list[Mutant] = []
    with bench_for(server) as bench:
        for change in drawn(server):
            if sum(one.counts or one.outcome == "open" for one in draws) == wanted:
                break
            mutant = known.pop((change.file, change.offset, change.kind), None) or Mutant(**asdict(change))
            draws.append(bench.settled(mutant, pool) if mutant.outcome == "open" else mutant)
            save(server.name, [*draws, *known.values()])  # A run that is cut short loses nothing.
    return draws


def _pool(folder: Path | None, name: str) -> list[Entry]:
    """Short entries in a mixed order, with those that cost a restart last."""
    store = Store(folder / "store", Home(folder / "home")) if folder else None
    if store is None or not store.path(name).exists():
        return []
    entries = [
        entry
        for entry in store.load(name).bank.recording.entries
        if len(encode([step.call for step in entry.steps])) <= _WITNESS_BYTES
    ]
    random.Random(0).shuffle(entries)
    return sorted(entries, key=lambda entry: entry.reset == "restart")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.mutants.search", description=__doc__)
    parser.add_argument("names", nargs="+", metavar="NAME", choices=MUTATED)
    parser.add_argument("--pool", type=Path, metavar="FOLDER", help="Corpus banks that are not under test.")
    parser.add_argument("--check", action="store_true", help="Only run the stored witnesses again.")
    arguments = parser.parse_args()
    wanting = 0
    for name in arguments.names:
        if arguments.check:
            with bench_for(MUTATED[name]) as bench:
                lines = [
                    line
                    for line, one in enumerate(draws_of(name), 1)
                    if one.counts and not bench.is_exposed(one)
                ]
        else:
            save(name, draws := draw(MUTATED[name], _pool(arguments.pool, name)))
            lines = [line for line, one in enumerate(draws, 1) if one.outcome == "open"]
        print(f"{name}: lines that lack a witness: {lines or 'none'}", flush=True)
        wanting += len(lines)
    raise SystemExit(bool(wanting))


if __name__ == "__main__":
    main()
