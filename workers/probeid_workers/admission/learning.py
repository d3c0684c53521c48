"""Replays what was recorded, until it is known what is state, what is noise and what follows the clock."""

import time
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from statistics import fmean

from probeid import limits
from probeid.bank.model import Entry
from probeid.compare.mismatch import comparable, first_mismatch
from probeid.learning.masks.calendar import clock_offsets
from probeid.learning.masks.present import Present
from probeid.learning.recorded import LearningContext, RecordedEntry, Replay, learn_entries, with_background
from probeid.learning.state import PairedReplay, stateful_tools
from probeid_workers.admission import schedule
from probeid_workers.admission.pool import Pass, ReplayRequest, ReplayResult, ServerPool

_RUNS_PER_ROUND = 32  # Of a noisy tool, however few entries it has.
_RUNS_AROUND_A_SECOND_START = 2
_CALENDAR_SHARE = 0.4  # Of the time for learning, kept back from the rounds.
_ORDERS_ON_ONE_SERVER = 4
_CLOCKS_PER_RESTART = 4  # An episode costs a start, so it sees only one in so many of the clocks.


class NoiseLearner:
    def __init__(self, crew: ServerPool, setting: LearningContext, random: Random) -> None:
        self.slowness = (
            1.0  # What a replay takes, resets and side effects included, over what its calls took.
        )
        self._crew = crew
        self._setting = setting
        self._random = random
        self._lanes = len(crew.servers)
        self._offsets = clock_offsets(time.time()) if crew.clock_moves else [0.0]

    def find_state(self, drafts: Sequence[RecordedEntry], deadline: float) -> set[str]:
        """Replays the drafts twice in one new order, the second time under moved clocks."""
        # Where twins must take turns, short orders lose less if time runs out between the two.
        orders = schedule.paired_orders(drafts, self._lanes // 2 or _ORDERS_ON_ONE_SERVER, self._random)
        passes = [
            Pass(schedule.under_clocks(order, offsets), opening)
            for order, opening in orders
            for offsets in ([0.0], self._offsets)
        ]
        made = self._replay("replaying", passes, deadline)
        ran = [each for one in made for each in one]
        expected = schedule.cost(each.draft for each in ran)
        self.slowness = max(1.0, sum(each.seconds for each in ran) / expected) if expected else 1.0
        twins = [
            PairedReplay(first.draft.trace, first.replay, second.replay)
            for firsts, seconds in zip(made[::2], made[1::2], strict=True)
            for first, second in zip(firsts, seconds, strict=False)
            if first.replay.answered and second.replay.answered
        ]
        return stateful_tools(twins, self._setting_for(drafts)) if self._crew.can_restart else set()

    def replay_episodes(self, drafts: Sequence[RecordedEntry], deadline: float) -> None:
        runs = [*map(ReplayRequest, drafts), *schedule.under_clocks(drafts, self._offsets)]
        ranks = {draft: at for group in schedule.by_tool(drafts).values() for at, draft in enumerate(group)}
        runs.sort(key=lambda run: ranks[run.draft])
        required = sum(ranks[run.draft] == 0 or run.draft.trace.example for run in runs)
        self._replay("replaying episodes", schedule.spread(runs, self._lanes, required), deadline)

    def learn(self, drafts: Sequence[RecordedEntry], deadline: float) -> dict[RecordedEntry, Entry]:
        """The entries that are worth keeping, with their masks."""
        self._rehearse(drafts, deadline)
        unsettled = noisy = {tool for draft in drafts for tool in _varying_tools(draft)}
        rounds_end = deadline - _CALENDAR_SHARE * (deadline - time.monotonic())
        for _ in range(limits.LEARNING_ROUNDS):
            if unsettled and time.monotonic() < rounds_end:
                unsettled = self._surprises(drafts, unsettled, rounds_end)
        unfinished = self._walk_the_calendar(drafts, noisy, deadline)
        kept = [draft for draft in drafts if draft not in unfinished]
        return _steady(learn_entries(kept, self._setting_for(drafts)))

    def _rehearse(self, drafts: Sequence[RecordedEntry], deadline: float) -> None:
        """Does what a verification does to wake sleepers, since an honest server may change with use too."""
        groups = schedule.by_tool(draft for draft in drafts if not draft.restart).values()
        runs = [ReplayRequest(draft) for group in groups for draft in group[:_RUNS_AROUND_A_SECOND_START]]
        runs = runs or [ReplayRequest(draft) for draft in drafts[:1]]
        passes = [Pass([*runs, *runs], required=len(runs) + 1, second_start=len(runs))]
        # Some servers read the clock only as they start.
        passes.append(Pass([ReplayRequest(run.draft, self._offsets[-1]) for run in runs]))
        # The tools that an episode switches on are listed only after it.
        for group in schedule.by_tool(draft for draft in drafts if draft.restart).values():
            longest = ReplayRequest(max(group, key=lambda draft: len(draft.trace.calls)))
            passes.append(Pass([longest, longest], second_start=1))
        self._replay("starting again", passes, deadline)

    def _surprises(self, drafts: Sequence[RecordedEntry], tools: set[str], deadline: float) -> set[str]:
        """Replays those tools once more, and names the ones whose masks so far did not hold."""
        entries = learn_entries([d for d in drafts if d.called & tools], self._setting_for(drafts))
        # A start is not spent on a call that only sets the scene: it learns from the tool's own entries.
        wanted = [draft for draft in entries if not draft.restart or tools.intersection(draft.trace.tools)]
        groups = schedule.by_tool(wanted).values()
        runs = [
            ReplayRequest(draft) for group in groups for draft in schedule.repeated(group, _RUNS_PER_ROUND)
        ]
        self._random.shuffle(runs)
        runs.sort(key=lambda run: run.draft.restart)
        made = self._replay("learning noise", schedule.spread(runs, self._lanes), deadline)
        return tools & {_culprit(entries[ran.draft], ran.replay) for one in made for ran in one}

    def _walk_the_calendar(
        self, drafts: Sequence[RecordedEntry], tools: set[str], deadline: float
    ) -> set[RecordedEntry]:
        """Replays in every season the tools that a moved clock changes.

        Returns the drafts that are known to need this, and for which there was no time.
        """
        noisy = [draft for draft in drafts if draft.called & tools]
        on_time = [replace(d, replays=[one for one in d.replays if not one.moved]) for d in noisy]
        entries = learn_entries(on_time, self._setting_for(drafts)).values()
        moved = {
            draft: tools & {_culprit(entry, one) for one in draft.replays if one.moved and one.answered}
            for draft, entry in zip(noisy, entries, strict=True)
        }
        seasonal = {tool for culprits in moved.values() for tool in culprits}
        wanted = sorted(
            (draft for draft in noisy if draft.called & seasonal), key=lambda draft: not moved[draft]
        )
        seconds = min((deadline - time.monotonic()) * self._lanes, limits.CALENDAR_SECONDS * len(seasonal))
        seconds = max(seconds, limits.TOOL_PASS_SECONDS) / self.slowness
        runs: list[ReplayRequest] = []
        for restart, offsets in ((False, self._offsets), (True, self._offsets[::_CLOCKS_PER_RESTART])):
            chosen = schedule.affordable([d for d in wanted if d.restart == restart], seconds / len(offsets))
            runs += [ReplayRequest(draft, offset) for offset in offsets for draft in chosen]
        self._replay("moving the clock", schedule.spread(runs, self._lanes, len(runs)), deadline)
        return {draft for draft in wanted if moved[draft]} - {run.draft for run in runs}

    def _replay(self, stage: str, passes: Sequence[Pass], deadline: float) -> list[list[ReplayResult]]:
        made = self._crew.replay(stage, passes, deadline)
        for one in made:
            for ran in one:
                ran.draft.replays.append(ran.replay)
        return made

    def _setting_for(self, drafts: Sequence[RecordedEntry]) -> LearningContext:
        present = Present(self._setting.present.start, time.time(), self._crew.clock_moves)
        return with_background(replace(self._setting, present=present), drafts, self._crew.idle)


def _varying_tools(draft: RecordedEntry) -> set[str]:
    return {
        call.tool
        for replay in draft.replays
        for call, expected, seen in zip(
            draft.trace.calls, draft.trace.observations, replay.observations, strict=False
        )
        if seen != expected
    }


def _culprit(entry: Entry, replay: Replay) -> str | None:
    """The first tool whose answer the masks do not allow."""
    mismatch = first_mismatch(0, entry, comparable(entry, replay.observations, ()))
    return mismatch.tool if mismatch else None


def _steady(entries: dict[RecordedEntry, Entry]) -> dict[RecordedEntry, Entry]:
    """Without the entries that no mask explains. If that is most of a tool's, the tool is flaky."""
    dropped = set()
    for group in schedule.by_tool(entries).values():
        misses = {d: fmean(_culprit(entries[d], replay) is not None for replay in d.replays) for d in group}
        for most_missed in (0, 1 / 2):  # The second drops only those whose recording was itself the flake.
            erratic = [draft for draft in group if misses[draft] > most_missed]
            if 2 * len(erratic) <= len(group):
                dropped |= {draft for draft in erratic if not draft.trace.example}
    return {draft: entry for draft, entry in entries.items() if draft not in dropped}
