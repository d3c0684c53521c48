"""Measures each tool's own noise, once, on replays that teach the masks nothing."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from random import Random
from statistics import fmean, median

from msgspec.structs import replace

from probeid import limits
from probeid.bank.model import Entry, ToolProfile, Trait
from probeid.compare.mismatch import comparable, first_mismatch
from probeid.learning.masks.calendar import BANK_LIFE_SECONDS
from probeid.learning.recorded import RecordedEntry
from probeid.stats.distances.paired import structural
from probeid.stats.distances.shift import Replayed, moving_traits, steady_traits, testable_traits
from probeid.summary.weak import weakness
from probeid_workers.admission import schedule
from probeid_workers.admission.pool import Pass, ReplayRequest, ReplayResult, ServerPool


def measure(
    pool: ServerPool, entries: Mapping[RecordedEntry, Entry], random: Random, deadline: float
) -> dict[str, ToolProfile]:
    """A tool is left out if the budget ends before it has had enough replays."""
    banks = defaultdict(list)
    for record, entry in entries.items():
        for tool in entry.tools:
            banks[tool].append(record)
    passes = pool.replay("measuring", _passes(pool, banks, random), deadline)
    profiles = {}
    for tool, records in banks.items():
        bank = {record: entries[record] for record in records}
        own = [ran for made in passes for ran in made if ran.record in bank]
        if len(own) < limits.FEWEST_HELD_OUT_REPLAYS:
            continue
        profiles[tool] = _profile(tool, own, bank, pool.slowest.get(tool, 0.0))
    measured = {tool: {record: entries[record] for record in banks[tool]} for tool in profiles}
    steady = _find_steady(pool, measured, passes, deadline)
    return {tool: replace(profile, steady=steady.get(tool, ())) for tool, profile in profiles.items()}


def _passes(pool: ServerPool, banks: Mapping[str, Sequence[RecordedEntry]], random: Random) -> list[Pass]:
    planned: Counter[RecordedEntry] = Counter()
    wanted: Counter[RecordedEntry] = Counter()
    order: list[RecordedEntry] = []
    for block in schedule.in_blocks(banks):
        required: Counter[RecordedEntry] = Counter()
        for tool in block:
            shuffled = random.sample(banks[tool], len(banks[tool]))
            runs = schedule.repeated(shuffled, limits.HELD_OUT_REPLAYS, limits.FEWEST_HELD_OUT_REPLAYS)
            # An episode that serves several tools counts for each.
            required |= Counter(runs[: limits.FEWEST_HELD_OUT_REPLAYS])
            wanted |= Counter(runs)
        order += sorted(_shuffled(required - planned, random), key=lambda record: not record.restart)
        planned |= required
    order += sorted(_shuffled(wanted - planned, random), key=lambda record: record.restart)
    # A bank is used on later days, so most of its replays are too.
    later = sorted(random.uniform(0, BANK_LIFE_SECONDS) for _ in range(7)) if pool.clock_moves else []
    runs_in_order = schedule.under_clocks(order, [0.0, *later])
    return schedule.spread(runs_in_order, pool.lanes_for(schedule.cost(order)), planned.total())


def _shuffled(records: Counter[RecordedEntry], random: Random) -> list[RecordedEntry]:
    return random.sample(list(records.elements()), records.total())


def _profile(
    tool: str, made: Sequence[ReplayResult], bank: Mapping[RecordedEntry, Entry], slowest: float
) -> ToolProfile:
    mismatches, distances = 0, []
    for ran in made:
        entry = bank[ran.record]
        observed = comparable(entry, ran.replay.observations, ())
        mismatch = first_mismatch(0, entry, observed)
        mismatches += mismatch is not None and mismatch.spoils(tool)
        last = entry.last_call_of(tool)
        distances.append(structural(entry.steps[last].expected, observed[last]))
    return ToolProfile(
        replays=len(made),
        mismatches=mismatches,
        self_distance=fmean(distances),
        timeout=round(max(limits.LEAST_TIMEOUT_SECONDS, limits.TIMEOUT_FACTOR * slowest), 1),
        seconds=round(median(ran.seconds for ran in made), 5),
        weak=weakness(tool, list(bank.values()), len(made), mismatches),
    )


def _find_steady(
    pool: ServerPool,
    banks: Mapping[str, Mapping[RecordedEntry, Entry]],
    held_out: Sequence[Sequence[ReplayResult]],
    deadline: float,
) -> dict[str, tuple[Trait, ...]]:
    """Each tool's noisy values whose distribution holds still, so that a verification may test it.

    `held_out` has the replays of each process. Live data may move any day, so it takes a sealed server.
    """
    traits = {}
    for tool, bank in banks.items() if pool.clock_moves else ():
        found = testable_traits([s for one in bank.values() for s in one.steps if s.call.tool == tool])
        if found := moving_traits(found, (one for made in held_out for one in _replayed(tool, bank, made))):
            traits[tool] = found
    wanted: Counter[RecordedEntry] = Counter()
    for tool in traits:
        quick = [record for record in banks[tool] if not record.restart][: limits.STEADY_ENTRIES]
        wanted |= Counter(schedule.repeated(quick, limits.STEADY_ENTRIES))
    # A repeat comes a whole round later, as it would in a verification.
    turns = range(max(wanted.values(), default=0))
    runs = [ReplayRequest(record) for turn in turns for record, count in wanted.items() if turn < count]
    passes = [Pass([*runs, *runs]) for _ in range(limits.STEADY_PROCESSES)] if runs else []
    processes = [*held_out, *pool.replay("testing noise", passes, deadline)]
    return {
        tool: steady_traits(found, [_replayed(tool, banks[tool], made) for made in processes])
        for tool, found in traits.items()
    }


def _replayed(tool: str, bank: Mapping[RecordedEntry, Entry], made: Sequence[ReplayResult]) -> list[Replayed]:
    numbers = {record: number for number, record in enumerate(bank)}

    def replayed(ran: ReplayResult) -> Replayed:
        last = bank[ran.record].last_call_of(tool)
        return Replayed(
            numbers[ran.record], ran.record.trace.observations[last], ran.replay.observations[last]
        )

    return [replayed(ran) for ran in made if ran.record in bank and ran.replay.answered]
