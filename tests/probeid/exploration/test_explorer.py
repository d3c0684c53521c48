"""Whole explorations of Python functions."""

from tests.support.exploring import definition, explore


def test_two_admissions_share_few_inputs():
    tools = {"echo": (definition(message=""), lambda message: f"Echo: {message}")}
    first, second = ({str(trace.calls) for trace in explore(tools, 256, seed)[0]} for seed in (1, 2))
    assert len(first) == 256
    assert len(first & second) < 256 * 0.05


def test_exploration_is_decided_by_its_seed():
    tools = {"echo": (definition(message="", n={"type": "number"}), lambda message, n: f"{message} {n}")}
    assert explore(tools, seed=5) == explore(tools, seed=5)
