"""Replays what was recorded, until it is known what is state, what is noise and what follows the clock."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random
from statistics import fmean

from probeid import limits
from probeid.bank.model import Entry
from probeid.compare.mismatch import comparable, first_mismatch
from probeid.exploration.trace import Trace
from probeid.learning.masks.calendar import clock_offsets, offsets_around
from probeid.learning.masks.present import Present
from probeid.learning.recorded import LearningContext, RecordedEntry, Replay, learn_entries, with_background
from probeid.learning.state import (
    PairedReplay,
    rarely_order_bound,
    remembering_tools,
    stateful_tools,
    tools_that_notice_repeats,
)
from probeid.model.values import leaves
from probeid_workers.admission import schedule
from probeid_workers.admission.carried_state import tools_with_carried_state
from probeid_workers.admission.late_requests import late_endpoints
from probeid_workers.admission.pool import Pass, ReplayRequest, ReplayResult, ServerPool

_RUNS_PER_ROUND = 32  # Of a noisy tool, however few entries it has.
_RUNS_AROUND_A_SECOND_START = 2
_CALENDAR_SHARE = 0.4  # Of the time for learning, kept back from the rounds.
_LEAST_CALENDAR_SECONDS = 10.0
_ORDERS_ON_ONE_SERVER = 4
_TIMED_ENTRIES, _TIMED_SECONDS = 16, 3.0
_LEARNINGS_PER_REPLAY = 5  # Each stage learns anew, and adds replays.
_CLOCKS_PER_RESTART = 4  # An episode costs a start, so it sees only one in so many of the clocks.


class NoiseLearner:
    """Chooses the replays of an admission, and learns masks from them."""

    def __init__(self, pool: ServerPool, context: LearningContext, random: Random) -> None:
        # What a replay takes, resets and side effects included, over what its calls took.
        self.slowness = 1.0
        self.is_cut_short = False
        self._pool = pool
        self._context = context
        self._random = random
        self._explored: dict[RecordedEntry, Trace] = {}  # What each record was before it was recorded again.
        self._late: set[str] = set()
        self._lanes = len(pool.servers)
        self._offsets = clock_offsets(time.time()) if pool.clock_moves else [0.0]

    def record_again(self, records: Sequence[RecordedEntry], deadline: float) -> list[RecordedEntry]:
        """With the answers of servers that have no hook loaded, as those under verification have none."""
        if self._pool.watch is None or not records:
            return list(records)
        runs = [ReplayRequest(record) for record in schedule.tools_in_turns(records)]
        passes = schedule.spread(
            runs, self._pool.lanes_for(schedule.cost(records)), len(schedule.by_tool(records))
        )
        made = {ran.record: ran for one in self._pool.replay("recording", passes, deadline) for ran in one}
        self.is_cut_short |= len(made) < len(records)
        answered = [made[one] for one in records if one in made and made[one].replay.answered]
        self._explored = {
            ran.record.with_answers(ran.replay.observations, ran.seconds): ran.record.trace
            for ran in answered
        }
        return list(self._explored)

    def find_state(
        self, records: Sequence[RecordedEntry], deadline: float, latest: float
    ) -> tuple[set[str], list[RecordedEntry]]:
        """Replays the records twice in one new order, the second time under moved clocks.

        Returns the tools that hold state, and the records whose noise can be learned by `latest`.
        """
        self._late = late_endpoints(self._pool, records, deadline)
        # Where the two replays must take turns, short orders lose less if time runs out between the two.
        orders = schedule.paired_orders(records, self._lanes // 2 or _ORDERS_ON_ONE_SERVER)
        passes = [
            Pass(schedule.under_clocks(order, offsets), opening)
            for order, opening in orders
            for offsets in ([0.0], self._offsets)
        ]
        made = self._replay("replaying", passes, deadline)
        ran = [each for one in made for each in one]
        expected = schedule.cost(each.record for each in ran)
        self.slowness = max(1.0, sum(each.seconds for each in ran) / expected) if expected else 1.0
        replayed, records = len(records), self._learnable(records, latest)
        self.is_cut_short |= len(records) < replayed
        kept = set(records)
        by_order = [
            [
                PairedReplay(first.record.trace, first.replay, second.replay)
                for first, second in zip(firsts, seconds, strict=False)
                if first.record in kept and first.replay.answered and second.replay.answered
            ]
            for firsts, seconds in zip(made[::2], made[1::2], strict=True)
        ]
        pairs = [pair for order in by_order for pair in order]
        stateful = remembering_tools(self._explored)
        if self._pool.can_restart:
            stateful |= stateful_tools(pairs, self._context_for(records))
            stateful |= tools_that_notice_repeats(by_order)
            others = [one for one in records if not one.called & stateful]
            stateful |= tools_with_carried_state(self._pool, others, deadline)
        unfit = set(map(id, rarely_order_bound(pairs)))
        return stateful, [one for one in records if id(one.trace) not in unfit or one.called & stateful]

    def _learnable(self, records: Sequence[RecordedEntry], latest: float) -> list[RecordedEntry]:
        """Long texts that vary can take far longer to learn from than to get, so a sample is timed."""
        noisy = {one: len(one.replays) for one in records if any(_varying_tools(one))}
        if len(noisy) <= _TIMED_ENTRIES:
            return list(records)
        began, timed = time.monotonic(), 0
        for one in self._random.sample([*noisy], _TIMED_ENTRIES):
            learn_entries([replace(one, replays=one.replays[:1])], self._context)
            now, timed = time.monotonic(), timed + 1
            if now - began > _TIMED_SECONDS:
                break
        each = _LEARNINGS_PER_REPLAY * (now - began) / timed
        return schedule.within(records, {one: each * count for one, count in noisy.items()}, latest - now)

    def replay_episodes(self, records: Sequence[RecordedEntry], deadline: float) -> None:
        runs = [*map(ReplayRequest, records), *schedule.under_clocks(records, self._offsets)]
        ranks = {one: at for group in schedule.by_tool(records).values() for at, one in enumerate(group)}
        runs.sort(key=lambda run: ranks[run.record])
        required = sum(ranks[run.record] == 0 or run.record.trace.example for run in runs)
        self._replay("replaying episodes", schedule.spread(runs, self._lanes, required), deadline)

    def learn(
        self, records: Sequence[RecordedEntry], deadline: float, latest: float
    ) -> dict[RecordedEntry, Entry]:
        """The entries that are kept, with their masks. The calendar may go on until `latest`."""
        self._start_twice(records, deadline)
        self._pass_named_moments(records, deadline)
        unsettled = noisy = {tool for record in records for tool in _varying_tools(record)}
        rounds_end = deadline - _CALENDAR_SHARE * (deadline - time.monotonic())
        for _ in range(limits.LEARNING_ROUNDS):
            if unsettled and time.monotonic() < rounds_end:
                unsettled = self._still_unsettled(records, unsettled, rounds_end)
        unfinished = self._replay_all_seasons(records, noisy, deadline, latest)
        kept = [record for record in records if record not in unfinished]
        return _steady(learn_entries(kept, self._context_for(records)))

    def _start_twice(self, records: Sequence[RecordedEntry], deadline: float) -> None:
        """Does what a verification does to wake sleepers, since an honest server may change with use too."""
        groups = schedule.by_tool(record for record in records if not record.restart).values()
        runs = [ReplayRequest(record) for group in groups for record in group[:_RUNS_AROUND_A_SECOND_START]]
        runs = runs or [ReplayRequest(record) for record in records[:1]]
        passes = [Pass([*runs, *runs], required=2 * len(runs), second_start=len(runs))]
        # Some servers read the clock only as they start.
        passes.append(Pass([ReplayRequest(run.record, self._offsets[-1]) for run in runs]))
        # The tools that an episode switches on are listed only after it.
        for group in schedule.by_tool(record for record in records if record.restart).values():
            longest = ReplayRequest(max(group, key=lambda record: len(record.trace.calls)))
            passes.append(Pass([longest, longest], second_start=1))
        self._replay("starting again", passes, deadline)

    def _pass_named_moments(self, records: Sequence[RecordedEntry], deadline: float) -> None:
        """One such entry may be all of its tool that follows the clock, so a sample would miss it."""
        if not self._pool.clock_moves:
            return
        now = time.time()
        runs = [
            ReplayRequest(record, offset)
            for record in records
            for offset in {one for text in _texts(record) for one in offsets_around(text, now)}
        ]
        self._under_their_clocks(runs, deadline)
        moved = {(tool, run.clock) for run in runs for tool in _varying_tools(run.record)}
        # A tool that follows the clock may read a moment in other texts than we do.
        cheap = (one for one in records if not one.restart)
        others = {ReplayRequest(one, clock) for one in cheap for tool, clock in moved if tool in one.called}
        self._under_their_clocks([*others.difference(runs)], deadline)

    def _under_their_clocks(self, runs: list[ReplayRequest], deadline: float) -> None:
        if runs:
            runs.sort(key=lambda run: run.clock)
            required = len(runs) if schedule.cost(run.record for run in runs) < _LEAST_CALENDAR_SECONDS else 0
            self._replay("moving the clock", schedule.spread(runs, self._lanes, required), deadline)

    def _still_unsettled(
        self, records: Sequence[RecordedEntry], tools: set[str], deadline: float
    ) -> set[str]:
        """Replays those tools once more, and names the ones whose masks so far did not hold."""
        entries = learn_entries([r for r in records if r.called & tools], self._context_for(records))
        # A start is not spent on a call that is only set-up: it learns from the tool's own entries.
        wanted = [one for one in entries if not one.restart or tools.intersection(one.trace.tools)]
        groups = schedule.by_tool(wanted).values()
        runs = [ReplayRequest(one) for group in groups for one in schedule.repeated(group, _RUNS_PER_ROUND)]
        self._random.shuffle(runs)
        runs.sort(key=lambda run: run.record.restart)
        made = self._replay("learning noise", schedule.spread(runs, self._lanes), deadline)
        return tools & {_failing_tool(entries[ran.record], ran.replay) for one in made for ran in one}

    def _replay_all_seasons(
        self, records: Sequence[RecordedEntry], tools: set[str], deadline: float, latest: float
    ) -> set[RecordedEntry]:
        """Replays in every season the tools that a moved clock changes.

        Returns the records that are known to need this, and for which there was no time.
        """
        noisy = [record for record in records if record.called & tools]
        on_time = [replace(r, replays=[one for one in r.replays if not one.moved]) for r in noisy]
        entries = learn_entries(on_time, self._context_for(records)).values()
        moved = {
            record: tools
            & {_failing_tool(entry, one) for one in record.replays if one.moved and one.answered}
            for record, entry in zip(noisy, entries, strict=True)
        }
        seasonal = {tool for failing in moved.values() for tool in failing}
        wanted = sorted((one for one in noisy if one.called & seasonal), key=lambda one: not moved[one])
        seconds = min((deadline - time.monotonic()) * self._lanes, limits.CALENDAR_SECONDS * len(seasonal))
        seconds = max(seconds, _LEAST_CALENDAR_SECONDS) / self.slowness
        runs: list[ReplayRequest] = []
        for restart, offsets in ((False, self._offsets), (True, self._offsets[::_CLOCKS_PER_RESTART])):
            chosen = schedule.affordable([r for r in wanted if r.restart == restart], seconds / len(offsets))
            runs += [ReplayRequest(record, offset) for offset in offsets for record in chosen]
        finished: set[RecordedEntry] = set()
        for block in schedule.in_blocks(schedule.by_tool(run.record for run in runs)):
            own = [run for run in runs if run.record.trace.tools[0] in block]
            made = self._replay("moving the clock", schedule.spread(own, self._lanes), latest)
            if sum(map(len, made)) < len(own):
                self.is_cut_short = True
                break
            finished |= {run.record for run in own}
        unknown = seasonal.difference(*(record.called for record in finished))
        return {record for record in wanted if moved[record] or record.called & unknown} - finished

    def _replay(self, stage: str, passes: Sequence[Pass], deadline: float) -> list[list[ReplayResult]]:
        made = self._pool.replay(stage, passes, deadline)
        for one in made:
            for ran in one:
                ran.record.replays.append(ran.replay)
        return made

    def _context_for(self, records: Sequence[RecordedEntry]) -> LearningContext:
        present = Present(self._context.present.start, time.time(), self._pool.clock_moves)
        return with_background(replace(self._context, present=present), records, self._pool.idle, self._late)


def _texts(record: RecordedEntry) -> Iterator[str]:
    return (one for call in record.trace.calls for _, one in leaves(call.arguments) if isinstance(one, str))


def _varying_tools(record: RecordedEntry) -> Iterator[str]:
    for replay in record.replays:
        steps = zip(record.trace.calls, record.trace.observations, replay.observations, strict=False)
        yield from (call.tool for call, expected, seen in steps if seen != expected)


def _failing_tool(entry: Entry, replay: Replay) -> str | None:
    """The first tool whose answer the masks do not allow."""
    mismatch = first_mismatch(0, entry, comparable(entry, replay.observations, ()))
    return mismatch.tool if mismatch else None


def _steady(entries: dict[RecordedEntry, Entry]) -> dict[RecordedEntry, Entry]:
    """Without the entries that no mask explains. If that is most of a tool's, the tool is flaky."""
    dropped = set()
    for group in schedule.by_tool(entries).values():
        misses = {r: fmean(_failing_tool(entries[r], one) is not None for one in r.replays) for r in group}
        for most_missed in (0, 1 / 2):  # The second drops only those whose recording was itself the flake.
            erratic = [record for record in group if misses[record] > most_missed]
            if 2 * len(erratic) <= len(group):
                dropped |= {record for record in erratic if not record.trace.example}
    return {record: entry for record, entry in entries.items() if record not in dropped}
