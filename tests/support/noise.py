"""Admits a plain function in place of a server, on a simulated clock, to test what is learned of it."""

import json
from datetime import UTC, datetime, timedelta
from random import Random
from uuid import UUID

from probeid.canonical.form import canonical
from probeid.compare.answers import differences
from probeid.exploration.trace import Trace
from probeid.learning.masks.calendar import clock_offsets
from probeid.learning.masks.present import Present
from probeid.learning.recorded import LearningContext, RecordedEntry, Replay, learn_entries, with_background
from probeid.model.calls import Call, Observation

ADMITTED = datetime(2031, 5, 14, 9, 26, 53, tzinfo=UTC)


def answer(value, **effects):
    if isinstance(value, Observation):
        return value
    text = value if isinstance(value, str) else json.dumps(value)
    return Observation("ok", canonical({"content": [{"type": "text", "text": text}]}), **effects)


def trace(n, observation, tool="tool"):
    return Trace((Call(tool, {"n": n}),), (observation,), ("real",), (tool,), 0.0)


class Learned:
    """`tool(n, random, now)` gives the answer to input `n`."""

    def __init__(self, tool, *, entries=32, seed=0, at=ADMITTED, rules=(), clock_moves=True):
        self.tool, self.random, self.at = tool, Random(seed), at
        offsets = clock_offsets(at.timestamp()) if clock_moves else []
        drafts = [RecordedEntry(trace(n, self.ask(tool, n, 0))) for n in range(entries)]
        for n, draft in enumerate(drafts):
            draft.replays += [Replay((self.ask(tool, n, 20),)) for _ in range(max(3, 48 // entries))]
            draft.replays += [Replay((self.ask(tool, n, ahead),), moved=True) for ahead in offsets]
        present = Present(at.timestamp(), at.timestamp() + 40, clock_moves)
        setting = with_background(LearningContext(present, rules), drafts, ())
        self.entries = list(learn_entries(drafts, setting).values())
        self.steps = [entry.steps[0] for entry in self.entries]

    def ask(self, tool, n, ahead):
        now = self.at + timedelta(seconds=ahead + self.random.uniform(0, 20))
        return answer(tool(n, self.random, now))

    def caught(self, tool=None, runs=64):
        """The share of calls, made over the following year, that depart from the bank."""
        count = 0
        for run in range(runs):
            n = run % len(self.steps)
            seen = self.ask(tool or self.tool, n, self.random.uniform(0, 365 * 86_400))
            count += bool(differences(self.steps[n].expected, self.steps[n].masks, seen))
        return count / runs


def uuid(random):
    return str(UUID(int=random.getrandbits(128), version=4))
