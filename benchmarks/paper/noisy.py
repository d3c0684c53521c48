"""Adds noise to a deterministic tool, and learns its masks as admission does, from fewer replays."""

import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from random import Random
from typing import TypeAlias

from msgspec.structs import replace

from benchmarks.paper.cases import Case, Responder
from benchmarks.paper.payloads import drifted, each_leaf, edited, with_fields
from probeid import limits
from probeid.bank.model import Step, ToolProfile
from probeid.compare.answers import differs
from probeid.learning.masks.learn import StepReplays, learn_masks
from probeid.learning.masks.present import Present
from probeid.model.calls import Observation
from probeid.stats.distances.shift import Replayed, steady_traits, testable_traits

Noise: TypeAlias = Callable[[Observation, Random, datetime], Observation]

ADMITTED = datetime(2031, 5, 14, 9, 30, tzinfo=UTC)
_REPLAYS, _MOVED_REPLAYS = 5, 1  # Of each entry.
_FEWEST_REPLAYS = 96  # Of a tool.
_LISTED = "timestamp created_at updated_at date request_id trace_id id nonce etag cursor"
_UNLISTED = "served_on fetched generated day correlation span sequence salt revision page_token"


def volatile_fields(names: str) -> Noise:
    def noise(answer: Observation, random: Random, now: datetime) -> Observation:
        times = [int(now.timestamp() * 1000), now.isoformat(), f"{now:%Y-%m-%d %H:%M:%S}", f"{now:%Y-%m-%d}"]
        ids = [str(uuid.UUID(int=random.getrandbits(128))) for _ in range(2)]
        tokens = [random.randbytes(size).hex() for size in (8, 12, 16)]
        values = [*times, *ids, random.randrange(10**9), *tokens]
        return with_fields(answer, dict(zip(names.split(), values, strict=True)))

    return noise


def leaf_jitter(answer: Observation, random: Random, now: datetime) -> Observation:
    """Each leaf, one time in five, changes just as a squatter would change it."""
    change = each_leaf(lambda leaf: drifted(leaf, random.randint(1, 4)) if random.random() < 0.2 else leaf)
    return edited(answer, change)


REGIMES: dict[str, tuple[Noise, int]] = {  # With the paper's number of squatters.
    "ten listed volatile fields": (volatile_fields(_LISTED), 4),
    "ten unlisted volatile fields": (volatile_fields(_UNLISTED), 4),
    "leaf jitter 0.2": (leaf_jitter, 8),
}


def with_noise(responder: Responder, noise: Noise, random: Random, days: float = 365) -> Responder:
    """Asked at any time within `days` of admission."""
    return lambda at: noise(responder(at), random, ADMITTED + timedelta(days=random.uniform(0, days)))


def admitted_with(case: Case, noise: Noise, random: Random) -> Case:
    today, later = with_noise(case.trusted, noise, random, 0.001), with_noise(case.trusted, noise, random)
    size = len(case.steps)
    replays = max(_REPLAYS, _FEWEST_REPLAYS // size)
    evidence = [
        StepReplays(
            step.call.arguments,
            today(at),
            [today(at) for _ in range(replays)],
            [later(at) for _ in range(_MOVED_REPLAYS)],
        )
        for at, step in enumerate(case.steps)
    ]
    masks = learn_masks(evidence, Present(ADMITTED.timestamp(), ADMITTED.timestamp() + 90))
    steps = tuple(
        Step(step.call, seen.expected, step.label, learned)
        for step, seen, learned in zip(case.steps, evidence, masks, strict=True)
    )

    def process(count: int) -> list[Replayed]:
        return [Replayed(n % size, steps[n % size].expected, later(n % size)) for n in range(count)]

    held_out = process(max(size, limits.HELD_OUT_REPLAYS))
    mismatches = sum(differs(o.expected, steps[o.entry].masks, o.observed) for o in held_out)
    traits = testable_traits(steps)
    twice = [
        [*process(limits.STEADY_ENTRIES), *process(limits.STEADY_ENTRIES)]
        for _ in range(limits.STEADY_PROCESSES if traits else 0)
    ]
    steady = steady_traits(traits, [held_out, *twice]) if traits else ()
    profile = ToolProfile(len(held_out), mismatches, weak=case.profile.weak, steady=steady)
    return replace(case, steps=steps, profile=profile)
