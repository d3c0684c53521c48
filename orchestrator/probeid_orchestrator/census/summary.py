"""A sweep's verdict over all its servers, and what that promises."""

from probeid import limits
from probeid.stats.gates.gate import percent
from probeid.stats.gates.guarantees import guarantee
from probeid_orchestrator.census.settings import Settings
from probeid_orchestrator.history.database import History
from probeid_orchestrator.history.model import Outcome, SweepSummary
from probeid_orchestrator.reports.text import count

_WORST_FIRST: tuple[Outcome, ...] = ("refused", "error", "inconclusive", "accepted", "recorded")


def summarise(history: History, run: int, settings: Settings) -> SweepSummary:
    tally, unchecked = history.tally(run, "verdict"), history.unchecked(run)
    verdicts = {*tally, "error"} if unchecked else set(tally)
    # A sweep that could check nothing has not passed, unless there was nothing to check.
    otherwise: Outcome = "inconclusive" if tally else "accepted"
    gate, rate = settings.check.gate, settings.false_discovery_rate
    promise = f"{guarantee(gate, 1)} On average, at most {percent(rate)} of a sweep's refusals are false."
    if short_draws := history.tally(run, "short_draws > 0")[1]:
        promise += (
            f" For the {count(short_draws, 'server')} whose unchanged code got a short draw, the share is"
            f" {percent(limits.SHORT_DRAW_TOLERANCE)} and not {percent(gate.tolerance)}, and neither"
            " sleepers nor answers to other clients were looked for."
        )
    return SweepSummary(
        verdict=next((verdict for verdict in _WORST_FIRST if verdict in verdicts), otherwise),
        run=run,
        counts=dict(tally),
        guarantee=promise,
        delta=gate.delta,
        fdr=rate,
        seeded=settings.check.seed is not None,
        causes=dict(history.tally(run, "cause").most_common()),
        short_draws=short_draws,
        unchecked=unchecked,
    )
