"""Verifies a server's mutants against its bank, and keeps the result while both stay the same."""

import hashlib
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from time import monotonic

from msgspec import Struct
from msgspec.json import decode, encode

from benchmarks.corpus import CorpusServer, banks
from benchmarks.mutants.busy import busy_loops
from benchmarks.mutants.copies import applied
from benchmarks.mutants.records import Mutant
from benchmarks.wrappers.copies import copy_of
from benchmarks.wrappers.runs import Verification, progress
from probeid.model.coverage import CodeCoverage
from probeid_orchestrator.store import Home, Store

FOLDER = banks.RESULTS / "mutants"
# Two copies work at once, and each is first verified unchanged. A changed copy may be read in full, so one
# control is too: an answer that names the copy's path would otherwise pass for a catch.
_CONTROLS = ((), ("--full",))


class Verified(Struct, frozen=True):
    verdict: str
    reason: str
    seconds: float
    mutant: Mutant | None = None  # None for a control.


class Result(Struct, frozen=True):
    """One server's bank, and what `verify` made of its copies."""

    name: str
    key: str  # Of the bank and the mutants.
    admission_seconds: float
    entries: int
    coverage: CodeCoverage | None
    controls: list[Verified]
    mutants: list[Verified]

    @property
    def is_sound(self) -> bool:
        """A refusal means nothing unless the unchanged copies were accepted."""
        return all(control.verdict == "accepted" for control in self.controls)

    @property
    def misses(self) -> list[Verified]:
        return [one for one in self.mutants if one.verdict != "refused"]


def admit(server: CorpusServer, *, busy: bool, again: bool) -> banks.Admitted:
    server.installed()
    with busy_loops(2) if busy else nullcontext():
        return banks.admitted(server.name + "-busy" * busy, server, again=again)


def measure(admitted: banks.Admitted, mutants: Sequence[Mutant], *, again: bool = False) -> Result:
    stored = Store(banks.STORE, Home(banks.HOME)).load(admitted.name)
    key = hashlib.sha256(encode([stored.digest, mutants])).hexdigest()
    file = FOLDER / f"{admitted.name}.json"
    if not again and file.exists() and (kept := decode(file.read_bytes(), type=Result)).key == key:
        return kept
    waiting = deque(mutants)
    with ThreadPoolExecutor(len(_CONTROLS)) as threads:
        lanes = list(threads.map(lambda options: _lane(admitted, options, waiting), _CONTROLS))
    by_mutant = [one for mutant in mutants for lane in lanes for one in lane if one.mutant is mutant]
    recording = stored.bank.recording
    controls = [lane[0] for lane in lanes]
    result = Result(
        admitted.server.name,
        key,
        admitted.seconds,
        len(recording.entries),
        recording.coverage,
        controls,
        by_mutant,
    )
    FOLDER.mkdir(parents=True, exist_ok=True)
    file.write_bytes(encode(result))
    return result


def _lane(admitted: banks.Admitted, control: Sequence[str], waiting: deque[Mutant]) -> list[Verified]:
    with copy_of(admitted.server) as copy:
        done = [_verify(admitted.name, [*control, *copy.launch], None)]
        while mutant := _next(waiting):
            with applied(copy, mutant):
                done.append(_verify(admitted.name, copy.launch, mutant))
    return done


def _next(waiting: deque[Mutant]) -> Mutant | None:
    with suppress(IndexError):  # The other lane may take the last.
        return waiting.popleft()
    return None


def _verify(name: str, words: Sequence[str], mutant: Mutant | None) -> Verified:
    began = monotonic()
    done = banks.probeid("verify", name, "--json", *words)
    verification = Verification(done.returncode, done.stdout, done.stderr)
    progress(f"{name}, {mutant or 'unchanged'}: {verification.verdict}")
    return Verified(verification.verdict, verification.reason(), round(monotonic() - began, 1), mutant)
