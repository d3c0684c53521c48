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
from probeid.stats.distances.shift import Replayed, steady_traits, testable_traits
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
        profile = _profile(tool, own, bank, pool.slowest.get(tool, 0.0))
        profiles[tool] = replace(profile, steady=_find_steady(pool, tool, bank, passes, deadline))
    return profiles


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
    return schedule.spread(runs_in_order, pool.lanes_for(schedule.cost(order)), required.total())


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
    tool: str,
    bank: Mapping[RecordedEntry, Entry],
    held_out: Sequence[Sequence[ReplayResult]],
    deadline: float,
) -> tuple[Trait, ...]:
    """The noisy values whose distribution holds still, so that a verification may test it.

    `held_out` has the replays of each process. Live data may move any day, so it takes a sealed server.
    """
    traits = testable_traits([step for one in bank.values() for step in one.steps if step.call.tool == tool])
    if not traits or not pool.clock_moves:
        return ()
    quick = [record for record in bank if not record.restart][: limits.STEADY_ENTRIES]
    runs = list(map(ReplayRequest, schedule.repeated(quick, limits.STEADY_ENTRIES))) if quick else []
    passes = [Pass([*runs, *runs]) for _ in range(limits.STEADY_PROCESSES)] if runs else []
    numbers = {record: number for number, record in enumerate(bank)}

    def replayed(ran: ReplayResult) -> Replayed:
        last = bank[ran.record].last_call_of(tool)
        expected = ran.record.trace.observations[last]
        return Replayed(numbers[ran.record], expected, ran.replay.observations[last])

    processes = [*held_out, *pool.replay("testing noise", passes, deadline)]
    whole = [[ran for ran in made if ran.record in bank and ran.replay.answered] for made in processes]
    return steady_traits(traits, [list(map(replayed, made)) for made in whole])
