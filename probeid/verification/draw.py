"""The secret order in which a bank's entries are consumed."""

import random


def secret_order(entries: int, seed: int | None = None) -> tuple[int, ...]:
    """A uniform shuffle. Restricted to one tool's entries it is still uniform, so one order serves all."""
    source = random.SystemRandom() if seed is None else random.Random(seed)
    return tuple(source.sample(range(entries), entries))
