"""From exploration to the entries that are worth learning noise from."""

from collections.abc import Iterable

from probeid import limits
from probeid.learning.recorded import RecordedEntry
from probeid_workers.admission import schedule
from probeid_workers.admission.exploration import Exploration
from probeid_workers.admission.learning import NoiseLearner
from probeid_workers.admission.pool import ServerPool

# Each is a share of the time that is left when the stage begins.
_EXPLORING, _RECORDING, _FINDING_STATE, _EPISODES, _REPLAYING_EPISODES = 0.35, 0.3, 0.5, 0.15, 0.35
_MEASURING, _REPLAYING = 0.3, 0.4
_STARTS = 4  # One after another, in the stages that follow the recording.
_PASSES_PER_ENTRY = 6  # One to record, two to find state, one to measure, and room for those that need more.


def recorded_entries(
    pool: ServerPool, exploration: Exploration, learner: NoiseLearner, budget: schedule.TimeBudget
) -> list[RecordedEntry]:
    """Every entry that was replayed at least twice, each with the cheapest reset that is enough for it."""
    lanes = len(pool.servers)
    pause = 0.0 if pool.can_restart else 1 / limits.REMOTE_REQUESTS_PER_SECOND
    traces = exploration.explore(pool.servers, budget.deadline(_EXPLORING))
    records = [RecordedEntry(trace, overhead=pause * len(trace.calls)) for trace in traces]
    records = budget.affordable(records, budget.left * lanes / _PASSES_PER_ENTRY, budget.per_tool)
    records = learner.record_again(records, budget.deadline(_RECORDING))
    # A bank of some tools is better than none, which is what a little time for each would end in.
    seconds = (budget.left - _STARTS * pool.start_seconds) * lanes * _REPLAYING
    explored, records = len(records), schedule.of_affordable_tools(records, seconds)
    budget.is_short |= len(records) < explored
    stateful, records = learner.find_state(records, budget.deadline(_FINDING_STATE), budget.deadline(1))
    if stateful:
        # A tool that was only ever reached through a stateful one must be recorded again with it.
        lost = {tool for each in records if each.called & stateful for tool in each.trace.tools}
        records = [each for each in records if not each.called & stateful]
        tools = sorted(stateful | (lost - _reached(records)))
        traces = exploration.episodes(pool.servers, tools, budget.deadline(_EPISODES))
        episodes = [RecordedEntry(trace, restart=True, overhead=pool.start_seconds) for trace in traces]
        episodes = learner.record_again(episodes, budget.deadline(_RECORDING))
        learner.replay_episodes(episodes, budget.deadline(_REPLAYING_EPISODES))
        records += episodes
    budget.is_short |= exploration.is_cut_short
    records = [each for each in records if sum(replay.answered for replay in each.replays) >= 2]
    # Now that the pace is known: a smaller bank is better than one whose noise there is no time to measure.
    shared = [each for each in records if not each.restart]
    shared = budget.affordable(shared, budget.left * lanes * _MEASURING / learner.slowness)
    return [*shared, *(each for each in records if each.restart)]


def _reached(records: Iterable[RecordedEntry]) -> set[str]:
    steps = (step for each in records for step in zip(each.trace.calls, each.trace.labels, strict=True))
    return {call.tool for call, label in steps if label == "real"}
