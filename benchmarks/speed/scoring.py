"""Scoring and deciding alone: nine candidates, eight of them drifted, on twelve probes of each tool."""

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import median

import msgspec

from benchmarks.corpus import SERVERS, banks
from benchmarks.paper.payloads import drifted, each_leaf, edited
from benchmarks.speed.timing import Row, median_seconds
from probeid.bank.model import Entry
from probeid.compare.mismatch import first_mismatch
from probeid.model.calls import Observation
from probeid.stats.distances.paired import structural
from probeid.stats.gates.betting import own_noise, wealth
from probeid.stats.gates.betting.terms import terms_for
from probeid.stats.gates.factory import make_gate
from probeid.stats.gates.settings import GateSettings, Reference, Sample
from probeid.stats.tails import clean_run_length

PROBES = 12
SQUATTERS = 8
Answers = Sequence[Sequence[Observation]]


def against_structural() -> Iterator[Row]:
    times = []
    for entries in _tools():
        answers = [_answers(entries, size) for size in (0, *(1 + at % 4 for at in range(SQUATTERS)))]
        rivals = [partial(decide, entries, answers) for decide in (_ours_at_first, _ours, _plain)]
        times.append([1000 * each for each in median_seconds(rivals, rounds=15)])
    first, ours, plain = zip(*times, strict=True)
    work = "Scoring and deciding, against the structural distance on every pair"
    yield Row(f"{work}: median of {len(times)} tools", median(ours), median(plain), "ms")
    yield Row(f"{work}: their sum", sum(ours), sum(plain), "ms")
    yield Row(f"{work}: median, with the gate's caches empty", median(first), median(plain), "ms")


def _tools() -> Iterator[list[Entry]]:
    for name in SERVERS:
        recording = banks.admitted(name).bank().recording
        single = [
            each for each in recording.entries if len(each.steps) == 1 and each.steps[0].label == "real"
        ]
        for tool in recording.listing.tools:
            if len(entries := [each for each in single if tool in each.tools]) >= PROBES:
                yield entries[:PROBES]


def _answers(entries: Sequence[Entry], drift: int) -> list[Observation]:
    """Decoded afresh, as from the wire: comparing an object with itself would cost nothing."""
    answers = [entry.steps[0].expected for entry in entries]
    if drift:
        answers = [edited(answer, each_leaf(partial(drifted, size=drift))) for answer in answers]
    return msgspec.convert(msgspec.json.decode(msgspec.json.encode(answers)), list[Observation])


def _plain(entries: Sequence[Entry], candidates: Answers) -> int:
    totals = [
        sum(structural(entry.steps[0].expected, seen) for entry, seen in zip(entries, answers, strict=True))
        for answers in candidates
    ]
    return totals.index(min(totals))


def _ours_at_first(entries: Sequence[Entry], candidates: Answers) -> list[str]:
    """As the first decision of a process, which also works out the terms of the bets."""
    for cached in (terms_for, clean_run_length, own_noise.most_mismatches, wealth._settled):
        cached.cache_clear()
    return _ours(entries, candidates)


def _ours(entries: Sequence[Entry], candidates: Answers) -> list[str]:
    """As the reducer does: a gate for each candidate, which is set aside at its first mismatch."""
    settings, decisions = GateSettings(), []
    for answers in candidates:
        gate = make_gate(settings, Reference(256, 256), candidates=len(candidates))
        for index, (entry, seen) in enumerate(zip(entries, answers, strict=True)):
            differs = first_mismatch(index, entry, [seen]) is not None
            gate.observe(Sample(differs, differs, entry.steps[0].expected, seen))
            if differs:
                break
        decisions.append(gate.decision)
    return decisions
