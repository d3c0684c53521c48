"""Keeps score of the sleeper checks. A tool passes on what it answered, never because a plan has ended."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from probeid import limits
from probeid.model.calls import NO_ANSWER, Observation
from probeid.model.listing import Moment
from probeid.verification.plan import Plan

_LACKING: dict[Moment, str] = {
    "after use": "gave no matching answer after {depth} calls on one connection",
    "second start": "gave no matching answer on a second start",
}


@dataclass
class _Attempt:
    plan: Plan
    tools: Collection[str]
    owed: set[tuple[str, Moment]]
    last: int = -1  # The latest position answered before the second listing.
    served: int = 0  # Calls that the process which gives that listing has answered.
    is_broken: bool = False  # Some call got no answer, which ended its connection.
    outages: set[Moment] = field(default_factory=set)


class SleeperChecks:
    """Tracks which tools have answered rightly late on a connection and on a second start."""

    def __init__(self, depth: int) -> None:
        self._depth = depth
        self._passed: set[str] = set()
        self._lacking: dict[str, str] = {}
        self._failures: Counter[bool] = Counter()  # By whether the attempt was broken.
        self._attempt: _Attempt | None = None

    def lacking(self, tool: str) -> str | None:
        """What keeps the tool from being accepted, if anything."""
        if not self._depth or tool in self._passed:
            return None
        return self._lacking.get(tool, "the run ended before it was decided")

    def due(self, tools: Collection[str]) -> bool:
        failures = self._failures
        may_try = (
            failures[False] < limits.SLEEPER_ATTEMPTS and failures[True] < limits.BROKEN_SLEEPER_ATTEMPTS
        )
        return may_try and any(map(self.lacking, tools))

    def begin(self, plan: Plan, tools: Collection[str], shared: Collection[str]) -> None:
        """`shared` are the tools that can be called without a restart, and so late on a connection."""
        self._attempt = _Attempt(plan, tools, {(tool, moment) for tool in shared for moment in _LACKING})

    def answered(
        self, plan: Plan, position: int, observed: Sequence[Observation], served: int, right: Collection[str]
    ) -> None:
        """`served` includes the calls of this entry, and `right` are the tools that it speaks for."""
        attempt = self._attempt
        if attempt is None or attempt.plan is not plan:
            return
        attempt.is_broken |= observed[-1].status in NO_ANSWER
        if plan.on_second_start(position):
            attempt.owed -= {(tool, "second start") for tool in right}
            return
        if served >= self._depth:
            attempt.owed -= {(tool, "after use") for tool in right}
        if position > attempt.last:
            attempt.last, attempt.served = position, 0 if observed[-1].status in NO_ANSWER else served

    def not_listed(self, moment: Moment, *, as_admitted: bool) -> None:
        if self._attempt is None:
            return
        if not as_admitted:
            self._attempt.outages.add(moment)
        elif moment == "second start":  # The trusted server does not start twice on one disk either.
            self._attempt.owed = {debt for debt in self._attempt.owed if debt[1] != moment}

    def finished(self, plan: Plan, paused: Collection[str]) -> None:
        """An attempt that a follow-up cut short is made again for free: follow-ups have their own limit."""
        attempt = self._attempt
        if attempt is None or attempt.plan is not plan:
            return
        self._attempt = None
        for tool in attempt.tools:
            if tool in paused:
                continue
            if lack := next(self._lacks(attempt, tool), None):
                self._lacking[tool] = lack
            else:
                self._passed.add(tool)
        if not any(tool in paused for tool in attempt.tools) and self.due(attempt.tools):
            self._failures[attempt.is_broken] += 1

    def _lacks(self, attempt: _Attempt, tool: str) -> Iterator[str]:
        if attempt.outages:
            yield "the server did not list its tools again"
        # A crash would otherwise wipe a sleeper's memory just before its definitions are read.
        if attempt.served < max(attempt.plan.min_calls, 1):
            yield f"no connection lasted for {self._depth} calls"
        for moment, lack in _LACKING.items():
            if (tool, moment) in attempt.owed:
                yield lack.format(depth=self._depth)
