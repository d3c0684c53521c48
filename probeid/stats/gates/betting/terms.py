"""The terms of the default gate's bets. They follow from the bank, so rival candidates share them."""

from functools import lru_cache
from typing import NamedTuple

from probeid.stats.gates.betting import own_noise
from probeid.stats.gates.betting.wealth import Bet
from probeid.stats.gates.settings import BINARY_DISTANCES, GateSettings, Reference
from probeid.stats.tails import clean_run_length, hypergeometric, whole_part

# Graded totals have no next whole number, so "more than" a total means more by this much.
GRADED_STEP = 1e-6


class Terms(NamedTuple):
    """The bets that one tool's gate plays, and their levels."""

    acceptance: Bet
    refusal: Bet
    shift_level: float | None  # None if no trait is tested.
    confirmations: int | None  # As in `Gate`.


@lru_cache(maxsize=1024)
def terms_for(settings: GateSettings, reference: Reference, candidates: int, tools: int) -> Terms:
    """Acceptance errs with a chance of δ/candidates. The ways to refuse share one of δ/tools.

    The shift test takes half, if any trait is steady. The confirmation rule then takes its own risk, at most
    half of what is left. The rest is halved between the bound on an honest pass and the bets against it.
    """
    level = settings.delta / tools
    shift_level = confirmations = None
    if settings.distance == "default":
        if reference.steady:
            level = shift_level = level / 2
        if (repeats := own_noise.repeats_needed(reference.entries, reference.replays, level / 2)) is not None:
            level -= own_noise.repeat_risk(reference.entries, reference.replays, repeats)
            # A held-out mismatch may come from an entry that nearly always varies, and that would repeat.
            confirmations = None if _own_mismatches(settings, reference) else repeats
    acceptance = _acceptance(settings, reference, settings.delta / candidates)
    return Terms(acceptance, _refusal(settings, reference, level), shift_level, confirmations)


def _own_mismatches(settings: GateSettings, reference: Reference) -> int:
    return round(reference.noise(settings.distance) * reference.replays)


def allowed_rate(settings: GateSettings, reference: Reference, level: float) -> tuple[float, float]:
    """The rate of mismatches that may be accepted, and what is left of `level` to test for it."""
    if mismatches := _own_mismatches(settings, reference):
        # Half buys the bound on its rate, so the error is within `level` for a clean or a noisy reference.
        return settings.tolerance + own_noise.least_rate(reference.replays, mismatches, level / 2), level / 2
    return settings.tolerance, level


def _acceptance(settings: GateSettings, reference: Reference, level: float) -> Bet:
    """Against "more of the bank differs than the tolerance and the reference's noise allow"."""
    size, replays, allowed = reference.entries, reference.replays, settings.tolerance
    if settings.distance not in BINARY_DISTANCES:
        least = max(0.0, reference.noise(settings.distance) - own_noise.graded_radius(level / 2, replays))
        return Bet.against(size, (allowed + least) * size + GRADED_STEP, level / 2)
    allowed, level = allowed_rate(settings, reference, level)
    too_many = whole_part(allowed * size) + 1
    if too_many > size or _own_mismatches(settings, reference):
        return Bet.against(size, too_many, level)
    # Stake just enough on a clean run to win at the earliest draw that any valid test could.
    # The rest keeps acceptance within reach after a mismatch.
    spent = hypergeometric(0, size, too_many, clean_run_length(size, too_many, level))
    return Bet.against(size, too_many, level, all_in=min(1.0, spent / level))


def _refusal(settings: GateSettings, reference: Reference, level: float) -> Bet:
    """Against "as much of the bank matches as would for the trusted tool"."""
    size, replays, noise = reference.entries, reference.replays, reference.noise(settings.distance)
    if settings.distance in BINARY_DISTANCES:
        mismatches = _own_mismatches(settings, reference)
        most: float = own_noise.most_mismatches(size, replays, mismatches, level / 2)
    elif noise:
        most = size * (noise + own_noise.graded_radius(level / 4, replays, size))
    else:  # A total distance is at most the number of entries that differ at all.
        most = own_noise.most_mismatches(size, replays, 0, level / 4)
    return Bet.against(size, size - most, level / 2)
