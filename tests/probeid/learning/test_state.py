from collections import Counter
from datetime import timedelta
from random import Random

import pytest

from probeid.exploration.trace import Trace
from probeid.learning.masks.present import Present
from probeid.learning.recorded import LearningContext, RecordedEntry, Replay
from probeid.learning.state import (
    PairedReplay,
    rarely_order_bound,
    remembering_tools,
    stateful_tools,
)
from probeid.model.calls import Call, Observation
from tests.support.noise import ADMITTED, answer, trace

CONTEXT = LearningContext(Present(ADMITTED.timestamp(), ADMITTED.timestamp() + 60))


def is_stateful(tool, seed):
    """`tool(n, memory, random, now)` is run by three processes, two of them in the same order."""
    random = Random(seed)

    def process(order, ahead):
        memory = Counter()
        return {n: answer(tool(n, memory, random, ADMITTED + timedelta(ahead))) for n in order}

    order = random.sample(range(48), 48)
    recorded, first, second = process(range(48), 0), process(order, 0), process(order, 200)
    twins = [
        PairedReplay(trace(n, recorded[n]), Replay((first[n],)), Replay((second[n],), True)) for n in order
    ]
    return stateful_tools(twins, CONTEXT) == {"tool"}


def count(memory, key):
    memory[key] += 1
    return memory[key]


@pytest.mark.parametrize(
    "tool",
    [
        lambda n, memory, r, now: count(memory, "calls"),
        lambda n, memory, r, now: {"id": r.getrandbits(60), "new": count(memory, n % 40) == 1},
        lambda n, memory, r, now: f"Call {count(memory, 'calls')} in week {now.isocalendar().week}",
    ],
    ids=["counter", "rare state beside noise", "state beside the clock"],
)
def test_state_is_found(tool):
    assert all(is_stateful(tool, seed) for seed in range(5))


@pytest.mark.parametrize(
    "tool",
    [
        lambda n, memory, r, now: n,
        lambda n, memory, r, now: r.randint(1, 2),
        lambda n, memory, r, now: f"{n} {r.getrandbits(64):x} {now:%A}",
        lambda n, memory, r, now: "Busy, try again" if r.random() < 0.1 else f"Item {n}",
    ],
    ids=["steady", "coin", "id and clock", "flaky"],
)
def test_noise_is_seldom_taken_for_state(tool):
    assert sum(is_stateful(tool, seed) for seed in range(20)) <= 2  # It costs restarts, and no safety.


def test_a_tool_with_state_does_not_hide_one_that_is_called_after_it():
    tools = ("total", "echo", "history")

    def answers(n, earlier_calls):
        return answer(earlier_calls), answer(n), answer(f"{earlier_calls} calls so far")

    runs = []
    for n in range(12):
        calls = tuple(Call(tool, {"n": n}) for tool in tools)
        replay = Replay(answers(n, 11 - n))
        runs.append(PairedReplay(Trace(calls, answers(n, n), ("real",) * 3, tools, 0.0), replay, replay))
    assert stateful_tools(runs, CONTEXT) == {"total", "history"}


@pytest.mark.parametrize(("bound", "dropped"), [({7}, 1), (set(range(24)), 0)])
def test_an_answer_that_rested_on_another_entry_is_dropped_if_it_is_rare(bound, dropped):
    replays = [Replay((answer(-n if n in bound else n),)) for n in range(48)]
    runs = [PairedReplay(trace(n, answer(n)), replay, replay) for n, replay in enumerate(replays)]
    assert rarely_order_bound(runs) == [runs[7].trace] * dropped


@pytest.mark.parametrize(
    ("lost", "comes_back", "expected"),
    [(0, False, set()), (2, False, set()), (3, False, {"tool"}), (20, False, {"tool"}), (15, True, set())],
)
def test_a_tool_whose_real_answers_no_new_process_gives_had_used_its_memory(lost, comes_back, expected):
    explored = {}
    for n in range(20):
        recorded = Observation("error", "no such name") if n < lost else answer(n)
        replays = [Replay((recorded,)), Replay((answer(n) if comes_back else recorded,))]
        explored[RecordedEntry(trace(n, recorded), replays=replays)] = trace(n, answer(n))
    assert remembering_tools(explored) == expected


@pytest.mark.parametrize(
    ("entries", "steady", "expected"),
    [
        (["- ++ ++"], 9, set()),
        (["- ++ -+"], 9, set()),
        (["+ -- ++"], 9, set()),
        (["- xx xx"], 9, set()),
        (["- ++ ++", "+ -- ++"], 8, set()),
        (["-" + " ++" * 16], 0, set()),
        (["- ++ ++"] * 6, 58, set()),
        (["- ++ ++"] * 8, 2, {"tool"}),
        (["+ -- ++"] * 3, 7, {"tool"}),
        (["- ++"], 0, {"tool"}),
        (["+ --"], 1, {"tool"}),
        (["- ++ ++", *["- -- --"] * 9], 0, {"tool"}),
        (["+ !! !!"], 9, {"tool"}),
    ],
)
def test_a_rare_failure_is_chance_and_a_usual_one_is_state(entries, steady, expected):
    """An entry is its recording, then its pairs of replays. `-` and `x` are errors, `+` and `!` answers."""
    errors = {"-": Observation("error", "busy"), "x": Observation("error", "no such item")}
    runs = []
    for n, entry in enumerate([*entries, *["+ ++ ++"] * steady]):
        seen = errors | {"+": answer(n), "!": answer("another answer")}
        recorded, *pairs = entry.split()
        made = trace(n, seen[recorded])
        runs += [PairedReplay(made, *(Replay((seen[sign],)) for sign in pair)) for pair in pairs]
    assert stateful_tools(runs, CONTEXT) == expected
