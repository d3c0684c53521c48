"""Finds the noisy values whose distribution holds still, so that a verification may test it."""

from collections.abc import Mapping, Sequence

from probeid import limits
from probeid.bank.model import Entry, Trait
from probeid.learning.recorded import RecordedEntry
from probeid.stats.distances.shift import Replayed, steady_traits, testable_traits
from probeid_workers.admission import schedule
from probeid_workers.admission.pool import Pass, ReplayRequest, ReplayResult, ServerPool


def find_steady(
    pool: ServerPool,
    tool: str,
    bank: Mapping[RecordedEntry, Entry],
    held_out: Sequence[Sequence[ReplayResult]],
    deadline: float,
) -> tuple[Trait, ...]:
    """`held_out` has the replays of each process. Live data may move any day, so it takes a sealed server."""
    traits = testable_traits(
        [step for entry in bank.values() for step in entry.steps if step.call.tool == tool]
    )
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
