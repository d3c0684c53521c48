"""Numbers keep to their bounds, and to what their names suggest."""

from random import Random

from probeid.exploration.arguments import numbers
from probeid.exploration.knowledge.draft import ValueContext
from probeid.exploration.knowledge.server import ServerKnowledge
from probeid.exploration.knowledge.slot import Tool
from probeid.model.launch import Launch
from tests.support.schemas import drafts


def made(name, source, **schema):
    slot, rng = Tool("tool", {"inputSchema": {"properties": {name: schema}}}).root.field(name), Random(0)
    ctx = ValueContext(slot, (name,), rng, ServerKnowledge({}, Launch()), None, [], [])
    return {numbers.make(ctx, source) for _ in range(50)}


def test_edges_respect_exclusive_bounds_and_steps():
    assert made("n", "edge", type="integer", exclusiveMinimum=0, exclusiveMaximum=10) == {1, 9}
    assert made("n", "edge", type="number", minimum=0.1, maximum=0.9, multipleOf=0.25) == {0.25, 0.75}


def test_a_name_suggests_a_range():
    months = made("start_month", "named", type="integer")
    assert len(months) > 6 and months <= set(range(1, 13))


def test_a_wait_is_always_given_and_nearly_always_short():
    delays = [each["delay"] for each in drafts({"properties": {"delay": {"type": "number"}}}, 100)]
    assert sum(delay <= 0.02 for delay in delays) >= 95
