"""How many probes it takes to tell the trusted tool from candidates that lie a margin away."""

import math

from msgspec import Struct

from probeid import limits
from probeid.errors import UsageError
from probeid.stats.gates.settings import check_delta
from probeid.stats.tails import clean_run_length, whole_part

SCHEMA = "probeid.budget/1"
LARGEST_VARIANCE = 0.25  # Of any value between 0 and 1.


class Budget(Struct, frozen=True, kw_only=True):
    """How many probes a margin needs, by each bound."""

    schema: str = SCHEMA
    margin: float
    delta: float
    candidates: int
    entries: int
    variance: float
    hoeffding: int
    bernstein: int
    exact: int


def budget(
    margin: float, delta: float, candidates: int, entries: int, variance: float | None = None
) -> Budget:
    """Without a `variance`, plugs in that of a mismatch that happens on a share `margin` of the probes."""
    _check(margin, delta, candidates, entries, variance)
    if variance is None:
        variance = margin * (1 - margin)
    confidence = math.log(2 * candidates) - math.log(delta)
    differing = min(entries, whole_part(margin * entries) + 1)
    return Budget(
        margin=margin,
        delta=delta,
        candidates=candidates,
        entries=entries,
        variance=variance,
        hoeffding=math.floor(2 / margin**2 * confidence) + 1,
        bernstein=math.floor((8 * variance / margin**2 + 4 / (3 * margin)) * confidence) + 1,
        exact=clean_run_length(entries, differing, delta / candidates),
    )


def _check(margin: float, delta: float, candidates: int, entries: int, variance: float | None) -> None:
    most = limits.BUDGET_COUNT
    if not 1 / most <= margin <= 1:
        raise UsageError(
            f"--margin is a share of the bank: give a number from {1 / most:f} to 1, not {margin}."
        )
    check_delta(delta)
    for flag, count in (("--candidates", candidates), ("--entries", entries)):
        if not 1 <= count <= most:
            raise UsageError(f"{flag} must be from 1 to {most}, not {count}.")
    if variance is not None and not 0 <= variance <= LARGEST_VARIANCE:
        raise UsageError(f"--variance of a distance lies from 0 to {LARGEST_VARIANCE}; {variance} does not.")
