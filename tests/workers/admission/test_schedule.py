from collections import Counter

from probeid.exploration.trace import Trace
from probeid.learning.recorded import RecordedEntry
from probeid.model.calls import Call, Observation
from probeid_workers.admission import schedule
from probeid_workers.admission.pool import ReplayRequest


def drafts(tool, count, seconds, example=False):
    trace = Trace((Call(tool, {}),), (Observation("ok"),), ("real",), (tool,), seconds, example)
    return [RecordedEntry(trace) for _ in range(count)]


def tools(chosen):
    return Counter(draft.trace.tools[0] for draft in chosen)


def test_slow_tools_share_what_quick_ones_leave():
    everything = [*drafts("slow", 50, 1), *drafts("quick", 128, 1 / 64), *drafts("slower", 50, 2)]
    assert tools(schedule.affordable(everything, 22)) == {"quick": 128, "slow": 10, "slower": 5}
    assert tools(schedule.affordable(everything, 500, 8)) == {"quick": 128, "slow": 8, "slower": 4}


def test_with_no_time_each_tool_keeps_two_entries_and_its_examples():
    everything = [*drafts("a", 9, 1), *drafts("a", 3, 1, example=True), *drafts("b", 9, 1)]
    assert tools(schedule.affordable(everything, 0)) == {"a": 5, "b": 2}


def test_what_is_slow_to_learn_from_is_cut_to_the_first_tools_and_steady_entries_stay():
    noisy = [one for tool in "abcdefghij" for one in drafts(tool, 4, 0)]
    everything, costs = [*noisy, *drafts("j", 1, 0), *drafts("steady", 9, 0)], dict.fromkeys(noisy, 1)
    assert schedule.within(everything, costs, 40) == everything
    assert tools(schedule.within(everything, costs, 16)) == dict.fromkeys("abcdefgh", 2) | {"steady": 9}
    assert tools(schedule.within(everything, costs, -5)) == dict.fromkeys("abcdefgh", 1) | {"steady": 9}


def test_repeats_stop_at_the_time_allowed_but_not_under_the_fewest():
    assert len(schedule.repeated(drafts("a", 3, 0.001), 48, fewest=8)) == 48
    assert len(schedule.repeated(drafts("a", 3, 60), 48, fewest=8)) == 8
    assert len(schedule.repeated(drafts("a", 100, 60), 48, fewest=8)) == 100


def test_twin_orders_hold_every_draft_and_open_both_ways():
    everything = [*drafts("a", 40, 0), *drafts("b", 1, 0), *drafts("c", 40, 0)]
    orders = schedule.paired_orders(everything, 3)
    assert {draft for order, _ in orders for draft in order} == set(everything)
    assert ["".join(tools(order[:opening])) for order, opening in orders] == ["abc", "cba", ""]


def test_spreading_keeps_the_required_runs_first():
    runs = list(map(ReplayRequest, drafts("a", 10, 0)))
    passes = schedule.spread(runs, 3, required=4)
    assert {run for one in passes for run in one.runs[: one.required]} == set(runs[:4])
    assert sum(len(one.runs) for one in passes) == 10
