"""Feeds gates with entries that are known only by whether they differ."""

from probeid.model.calls import Observation
from probeid.stats.gates.settings import Sample

RIGHT, WRONG = Observation("ok", 1), Observation("ok", 2)
MATCH = Sample(False, False, RIGHT, RIGHT)
MISMATCH = Sample(True, True, RIGHT, WRONG)
ANOTHER_TOOLS_FAULT = Sample(True, False, RIGHT, WRONG)


def feed(gate, samples):
    """Stops at the first decision, as a verification does."""
    for sample in samples:
        if gate.decision != "continue":
            break
        gate.observe(sample)
    return gate


def shuffled(random, size, differing):
    marked = set(random.sample(range(size), differing))
    return (MISMATCH if index in marked else MATCH for index in range(size))


def flaky(random, size, rate):
    return (MISMATCH if random.random() < rate else MATCH for _ in range(size))
