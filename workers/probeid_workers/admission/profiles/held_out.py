"""Measures each tool's own noise, once, on replays that teach the masks nothing."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from random import Random
from statistics import fmean, median

from msgspec.structs import replace

from probeid import limits
from probeid.bank.model import Entry, ToolProfile
from probeid.compare.mismatch import comparable, first_mismatch
from probeid.learning.masks.calendar import BANK_LIFE_SECONDS
from probeid.learning.recorded import RecordedEntry
from probeid.stats.distances.paired import structural
from probeid.summary.weak import weakness
from probeid_workers.admission import schedule
from probeid_workers.admission.pool import Pass, ReplayResult, ServerPool
from probeid_workers.admission.profiles.steadiness import find_steady


def measure(
    pool: ServerPool, entries: Mapping[RecordedEntry, Entry], random: Random, deadline: float
) -> dict[str, ToolProfile]:
    banks = defaultdict(list)
    for record, entry in entries.items():
        for tool in entry.tools:
            banks[tool].append(record)
    passes = pool.replay("measuring", _passes(pool, banks, random), deadline)
    made = [ran for one in passes for ran in one]
    return {
        tool: replace(
            _profile(tool, [ran for ran in made if tool in ran.record.trace.tools], entries, bank, pool),
            steady=find_steady(pool, tool, {record: entries[record] for record in bank}, passes, deadline),
        )
        for tool, bank in banks.items()
    }


def _passes(pool: ServerPool, banks: Mapping[str, Sequence[RecordedEntry]], random: Random) -> list[Pass]:
    required: Counter[RecordedEntry] = Counter()
    wanted: Counter[RecordedEntry] = Counter()
    for bank in banks.values():  # An episode that serves several tools counts for each.
        shuffled = random.sample(bank, len(bank))
        runs = schedule.repeated(shuffled, limits.HELD_OUT_REPLAYS, limits.FEWEST_HELD_OUT_REPLAYS)
        required |= Counter(runs[: limits.FEWEST_HELD_OUT_REPLAYS])
        wanted |= Counter(runs)
    order: list[RecordedEntry] = []
    for part in (required, wanted - required):
        records = random.sample(list(part.elements()), part.total())
        order += sorted(records, key=lambda record: record.restart != (part is required))
    # A bank is used on later days, so most of its replays are too.
    later = sorted(random.uniform(0, BANK_LIFE_SECONDS) for _ in range(7)) if pool.clock_moves else []
    runs_in_order = schedule.under_clocks(order, [0.0, *later])
    return schedule.spread(runs_in_order, len(pool.servers), required.total())


def _profile(
    tool: str,
    made: Sequence[ReplayResult],
    entries: Mapping[RecordedEntry, Entry],
    bank: Sequence[RecordedEntry],
    pool: ServerPool,
) -> ToolProfile:
    mismatches, distances = 0, []
    for ran in made:
        entry = entries[ran.record]
        observed = comparable(entry, ran.replay.observations, ())
        mismatch = first_mismatch(0, entry, observed)
        mismatches += mismatch is not None and mismatch.spoils(tool)
        last = entry.last_call_of(tool)
        distances.append(structural(entry.steps[last].expected, observed[last]))
    slowest = pool.slowest.get(tool, 0.0)
    return ToolProfile(
        replays=len(made),
        mismatches=mismatches,
        self_distance=fmean(distances),
        timeout=round(max(limits.LEAST_TIMEOUT_SECONDS, limits.TIMEOUT_FACTOR * slowest), 1),
        seconds=round(median(ran.seconds for ran in made), 5),
        weak=weakness(tool, [entries[record] for record in bank], len(made), mismatches),
    )
