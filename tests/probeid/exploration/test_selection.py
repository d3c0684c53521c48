"""Each grade and kind of answer holds a share of the entries."""

from collections import Counter
from dataclasses import replace
from random import Random

from probeid.exploration.selection import BankSize, GradedTrace, choose
from probeid.exploration.trace import Trace
from probeid.model.calls import Call
from tests.support.exploring import answer, definition, explore, real_arguments


def test_errors_and_invalid_calls_keep_a_small_share():
    def judge(n):
        if n < 0:
            raise ValueError("negative")
        return n * 2

    traces, _ = explore({"judge": (definition(n={"type": "number"}), judge)}, size=128)
    labels = Counter(trace.labels[0] for trace in traces)
    assert len(traces) == 128
    assert 7 <= labels["error"] <= 16
    assert 7 <= labels["invalid"] <= 8
    assert {trace.labels[0] for trace in traces[:24]} == {"real", "error", "invalid"}


def test_each_kind_of_answer_gets_its_turn():
    def judge(text, mode):
        return {"rare": text} if mode == 0 else {"common": text}

    traces, _ = explore({"judge": (definition(text="", mode={"enum": list(range(20))}), judge)}, size=128)
    modes = [each["mode"] for each in real_arguments(traces, "judge")]
    assert modes.count(0) / len(modes) > 3 / 20


def graded(number, grade="real", seconds=0.01):
    trace = Trace((Call("tool", {"n": number}),), (answer(number),), (grade,), ("tool",), seconds)
    return GradedTrace(trace, grade, "kind", number)


def chosen(kept, size):
    return choose(kept, BankSize(size, size), set(), Random(0))


def test_a_slow_entry_is_left_out_unless_all_are_slow():
    quick, slow = [graded(n) for n in range(5)], [graded(n, seconds=3) for n in (5, 6)]
    assert [trace.seconds for trace in chosen(quick + slow, 32)] == [0.01] * 5
    assert len(chosen(slow, 32)) == 2


def test_a_tool_that_only_fails_gets_fewer_entries():
    assert len(chosen([graded(n, "error") for n in range(200)], 128)) == 48


def test_entries_that_show_something_new_come_first_and_may_pass_the_least_size():
    common = [replace(graded(n), features=frozenset("a")) for n in range(100)]
    rare = [replace(graded(100 + n, "error"), features=frozenset([n])) for n in range(20)]
    covered = {19}
    traces = choose(common + rare, BankSize(8, 64), covered, Random(0))
    assert {trace.calls[0].arguments["n"] for trace in traces[1:20]} == set(range(100, 119))
    assert covered == {"a", *range(20)}
    assert len(traces) < 30
