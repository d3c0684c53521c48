"""Bounds the share of false findings in a sweep, by e-BH (Wang and Ramdas).

A gate refuses an honest server with a chance of at most its level, so 1/level for a refusal and 0 otherwise
is an e-value. So is the mean of two such, however they depend on each other. A sweep tests each server at δ,
and those it refuses once more at a level so strict that a second refusal is a discovery by itself.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from probeid.stats.tails import ROUNDING
from probeid_orchestrator.history.changes import is_new_drift
from probeid_orchestrator.history.database import History
from probeid_orchestrator.history.model import ServerRecord
from probeid_orchestrator.reports.text import count


@dataclass(frozen=True)
class Levels:
    """The error levels of a sweep's two tests, and the e-values that they give."""

    delta: float
    rate: float  # The most that the expected share of false discoveries may be.
    servers: int  # No fewer than will be tested.

    @property
    def strict(self) -> float | None:
        """The second test's level, or None in a sweep so small that δ is strict enough."""
        return None if self.delta * self.servers <= self.rate else self.rate / (2 * self.servers)

    def e_value(self, refused_again: bool) -> float:
        """For a server that was refused at δ."""
        if self.strict is None:
            return 1 / self.delta
        return (1 / self.delta + refused_again / self.strict) / 2


def threshold(e_values: Iterable[float], tested: int, rate: float) -> float:
    """The least e-value that is a discovery. Zeros may be left out of `e_values`."""
    ranked = enumerate(sorted(e_values, reverse=True), 1)
    passing = [value for rank, value in ranked if value * rank * rate >= tested * (1 - ROUNDING)]
    return passing[-1] if passing else float("inf")


def servers_tested(history: History, run: int) -> int:
    verdicts = history.tally(run, "verdict")
    return verdicts["accepted"] + verdicts["refused"] + verdicts["inconclusive"]


def settle_refusals(history: History, run: int, rate: float, *, alert: bool) -> None:
    """Ends the run all at once or not at all, so that a resumed sweep finds the refusals as they were."""
    with history.transaction():
        tested = servers_tested(history, run) + len(history.unchecked(run))  # `--resume` may yet test these.
        e_values = {
            record.name: math.inf if record.e_value is None else record.e_value
            for record in history.of_run(run, "refused")
        }
        least = threshold(e_values.values(), tested, rate)
        for name, e_value in e_values.items():
            record = history.find(run, name)
            if e_value < least:
                history.add(_undecided(record, tested))
            elif not record.new_drift and is_new_drift(record, history.last_decided(name, run)):
                history.add(replace(record, new_drift=True), alert_due=alert)
        history.finish(run)


def _undecided(record: ServerRecord, tested: int) -> ServerRecord:
    reason = f"refused once, which among {count(tested, 'server')} could be chance: {record.reason}"
    tools = (
        replace(tool, verdict="inconclusive") if tool.verdict == "refused" else tool for tool in record.tools
    )
    return replace(record, verdict="inconclusive", reason=reason, concern=None, tools=tuple(tools))
